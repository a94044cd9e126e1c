//! Transfer extension as in Ishai, Kilian, Nissim and Petrank (Crypto 2003), at 16 bytes a transfer.
//!
//! Base transfer `j` gives the receiver two streams, and the sender the one that bit `j` of `Δ` picks. The
//! receiver sends their sum with its choice bits. Read by rows, the first streams are then the receiver's
//! transfers, and the sender's corrected streams its keys. Column 0 is the choice bits themselves, and is not
//! sent.

use bytemuck::cast_slice_mut;
use rand::Rng;
use zeroize::Zeroizing;

use crate::lanes::{Octet, TransposeSquares};
use crate::{Engine, Prg};

/// The number of base transfers.
pub const BASE_TRANSFERS: usize = 128;
/// The unit in which transfers are made.
pub(super) const TILE: usize = 512;

/// Returns the receiver's next `count` transfers, and its corrections.
pub(super) fn receive(
    streams: &mut [[Prg; 2]],
    choices: &mut Prg,
    count: usize,
) -> (Zeroizing<Vec<u128>>, Vec<u64>) {
    let length = count / 64;
    let (mut columns, mut corrections) =
        (Zeroizing::new(vec![0u64; 2 * count]), vec![0u64; 2 * count - length]);
    let (bits, others) = columns.split_at_mut(length);
    choices.fill_bytes(cast_slice_mut(bits));
    let pairs = others.chunks_mut(length).zip(corrections.chunks_mut(length));
    for ((column, correction), [first, second]) in pairs.zip(&mut streams[1..]) {
        first.fill_bytes(cast_slice_mut(column));
        second.fill_bytes(cast_slice_mut(correction));
        for ((correction, word), bits) in correction.iter_mut().zip(&*column).zip(&*bits) {
            *correction ^= word ^ bits;
        }
    }
    (rows(&columns), corrections)
}

/// Returns the sender's keys for the transfers that these corrections make.
pub(super) fn send(streams: &mut [Prg], delta: u128, corrections: &[u64]) -> Zeroizing<Vec<u128>> {
    let length = corrections.len() / (BASE_TRANSFERS - 1);
    let mut columns = Zeroizing::new(vec![0u64; corrections.len() + length]);
    let pairs = columns[length..].chunks_mut(length).zip(corrections.chunks(length));
    for ((column, correction), (bit, stream)) in pairs.zip(streams.iter_mut().enumerate().skip(1)) {
        stream.fill_bytes(cast_slice_mut(column));
        let is_set = std::hint::black_box((delta >> bit) as u64 & 1).wrapping_neg();
        for (word, correction) in column.iter_mut().zip(correction) {
            *word ^= correction & is_set;
        }
    }
    rows(&columns)
}

/// Reads 128 columns by rows, in an order of their own.
fn rows(columns: &[u64]) -> Zeroizing<Vec<u128>> {
    let (engine, length) = (Engine::current(), columns.len() / BASE_TRANSFERS);
    let mut rows = Zeroizing::new(Vec::with_capacity(64 * length));
    let mut halves = Zeroizing::new([[Octet::default(); 64]; 2]);
    for first in (0..length).step_by(8) {
        for (octet, column) in halves.as_flattened_mut().iter_mut().zip(columns.chunks(length)) {
            octet.0.copy_from_slice(&column[first..first + 8]);
        }
        for half in &mut *halves {
            engine.run(TransposeSquares(half));
        }
        for (low, high) in halves[0].iter().zip(&halves[1]) {
            rows.extend(
                low.0.iter().zip(high.0).map(|(&low, high)| u128::from(high) << 64 | u128::from(low)),
            );
        }
    }
    rows
}

//! An oblivious pseudorandom function from oblivious transfer: the semi-honest protocol of Pinkas,
//! Rosulek, Trieu and Yanai ("PSI from PaXoS", Eurocrypt 2020).
//!
//! The receiver solves for a store `D` with `Decode(D, x) = H₁(x)` at each of its ids. Transfer
//! extension gives it a matrix `R`, and the sender a secret `s` and `Q = R ⊕ (C(D) ∧ s)`, where `C`
//! is a linear code, applied to each slot. Decoding is linear too, so
//!
//! ```text
//! F(y) = H₂(y, Decode(Q, y) ⊕ (C(H₁(y)) ∧ s)) = H₂(y, Decode(R, y) ⊕ (C(Decode(D, y) ⊕ H₁(y)) ∧ s))
//! ```
//!
//! At the receiver's ids that is `H₂(y, Decode(R, y))`. At any other, the codeword is not zero but
//! with probability 2^−85, so the receiver would have to guess 128 bits of `s`.

mod code;
mod matrix;
mod parameters;
mod row;
mod store;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{bytes_of, cast};
use rayon::prelude::*;
use zeroize::Zeroizing;

use matrix::{Columns, TILE};
pub use parameters::{MAX_IDS, Parameters};
pub use row::{Row, TRANSFERS};
use row::{and, xor};
use store::Probes;

use crate::base_ot::{self, Offer};
use crate::ecdh::Point;
use crate::lanes::Octet;
use crate::{Hash, Id, Prg};

/// The side that learns `F` at its own ids.
pub struct Receiver {
    probes: Probes,
    store: Zeroizing<Vec<u128>>,
    rows: Zeroizing<Vec<Octet>>,
}

/// The side that can work out `F` at any id.
pub struct Sender {
    probes: Probes,
    secret: Zeroizing<Octet>,
    rows: Zeroizing<Vec<Octet>>,
    columns: Columns,
}

/// The rows that one thread takes at a time: 64 AES blocks of each column.
const STRIP: usize = 16 * TILE;

impl Receiver {
    /// Solves for the store. Returns `None` if none fits the ids, which has probability under 2^−53.
    pub fn new(parameters: Parameters, ids: &[Id]) -> Option<Self> {
        assert!(ids.len() <= MAX_IDS);
        let probes = Probes::new(parameters, ids);
        Some(Self { store: probes.solve()?, probes, rows: parameters.matrix() })
    }

    /// Makes the corrections for the next of [`Parameters::chunks`], under the [`keys`].
    pub fn corrections(&mut self, [zeros, ones]: &[Columns; 2], chunk: Range<usize>) -> Vec<Row> {
        let engine = self.probes.parameters.engine;
        let mut corrections = vec![[0; 8]; chunk.len()];
        self.rows.resize(chunk.end, Octet::default());
        let strips = self.rows[chunk.clone()].par_chunks_mut(STRIP).zip(corrections.par_chunks_mut(STRIP));
        strips.enumerate().for_each(|(strip, (rows, corrections))| {
            let first = chunk.start + strip * STRIP;
            let mut others = Zeroizing::new(vec![Octet::default(); rows.len()]);
            zeros.rows(engine, first, rows);
            ones.rows(engine, first, &mut others);
            for (index, correction) in corrections.iter_mut().enumerate() {
                *correction = xor(xor(rows[index], others[index]), code::word(self.store[first + index])).0;
            }
        });
        corrections
    }

    /// Evaluates `F` at each of its ids, once all corrections are made.
    pub fn outputs(self) -> Vec<u128> {
        let hash = self.probes.parameters.hash;
        self.probes.decode(&self.rows, |id, _, row| output(hash, id, row))
    }
}

impl Sender {
    /// Makes a sender and its answer to the receiver's offer. Returns `None` if the offer is not in the
    /// group.
    pub fn new(
        parameters: Parameters,
        offer: &Point,
        ids: &[Id],
        rng: &mut Prg,
    ) -> Option<(Self, Vec<Point>)> {
        let secret = Zeroizing::new(Octet(cast(rng.bytes::<64>())));
        let (keys, choices) = base_ot::choose(parameters.hash, offer, &secret.0, rng)?;
        let columns = Columns::new(keys.iter().map(|key| &**key));
        Some((
            Self { probes: Probes::new(parameters, ids), secret, rows: parameters.matrix(), columns },
            choices,
        ))
    }

    /// Takes in the next of [`Parameters::chunks`].
    pub fn correct(&mut self, corrections: &[Row]) {
        let (engine, start) = (self.probes.parameters.engine, self.rows.len());
        self.rows.resize(start + corrections.len(), Octet::default());
        let strips = self.rows[start..].par_chunks_mut(STRIP).zip(corrections.par_chunks(STRIP));
        strips.enumerate().for_each(|(strip, (rows, corrections))| {
            self.columns.rows(engine, start + strip * STRIP, rows);
            for (row, &correction) in rows.iter_mut().zip(corrections) {
                *row = xor(*row, and(Octet(correction), *self.secret));
            }
        });
    }

    /// Evaluates `F` at each of its ids, once all corrections are in.
    pub fn outputs(self) -> Vec<u128> {
        let hash = self.probes.parameters.hash;
        self.probes.decode(&self.rows, |id, value, row| {
            output(hash, id, xor(row, and(code::word(value), *self.secret)))
        })
    }
}

/// Derives the receiver's keys from the sender's choices. Returns `None` if one is not in the group.
pub fn keys(offer: Offer, hash: Hash, choices: &[Point]) -> Option<[Columns; 2]> {
    assert_eq!(choices.len(), TRANSFERS);
    let pairs = offer.keys(hash, choices)?;
    Some([0, 1].map(|bit| Columns::new(pairs.iter().map(|pair| &*pair[bit]))))
}

fn output(hash: Hash, id: &Id, row: Octet) -> u128 {
    u128::from_le_bytes(hash.short("ot tag", &[id, bytes_of(&row)]))
}

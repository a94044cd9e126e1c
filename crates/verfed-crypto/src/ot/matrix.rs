//! A matrix of bits whose 512 columns are AES key streams, read by rows.

use aes::Aes256Enc;
use aes::cipher::KeyInit;
use bytemuck::cast_slice_mut;
use zeroize::Zeroizing;

use super::row::TRANSFERS;
use crate::Engine;
use crate::lanes::{Kernel, Lanes, Octet, transpose_squares};
use crate::prg::keystream;

/// The rows in one square tile, the unit in which rows are made.
pub(super) const TILE: usize = TRANSFERS;

/// One key of each base transfer.
pub struct Columns(Vec<Aes256Enc>);

impl Columns {
    pub(super) fn new<'a>(keys: impl Iterator<Item = &'a [u8; 32]>) -> Self {
        Self(keys.map(|key| Aes256Enc::new(key.into())).collect())
    }

    /// Fills `rows` from row `first` on. Both are whole tiles.
    pub(super) fn rows(&self, engine: Engine, first: usize, rows: &mut [Octet]) {
        let mut streams = Zeroizing::new(vec![Octet::default(); rows.len()]);
        for (cipher, stream) in self.0.iter().zip(streams.chunks_mut(rows.len() / TILE)) {
            keystream(cipher, &mut (first as u64 / 128), cast_slice_mut(stream));
        }
        engine.run(Transpose { streams: &streams, rows });
    }
}

struct Transpose<'a> {
    /// The key streams, column after column.
    streams: &'a [Octet],
    rows: &'a mut [Octet],
}

impl Kernel for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let tiles = self.rows.len() / TILE;
        let mut squares = [[L::splat(0); 64]; 8];
        for (tile, rows) in self.rows.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            // Lane `l` of square `g` is columns `64g…` of rows `64l…`.
            for (group, square) in squares.iter_mut().enumerate() {
                for (column, words) in square.iter_mut().enumerate() {
                    *words = L::load(&self.streams[(64 * group + column) * tiles + tile]);
                }
                transpose_squares(square);
            }
            for row in 0..64 {
                let mut words = [L::splat(0); 8];
                for (word, square) in words.iter_mut().zip(&squares) {
                    *word = square[row];
                }
                for (lane, whole) in L::transpose(words).iter().enumerate() {
                    rows[64 * lane + row] = whole.store();
                }
            }
        }
    }
}

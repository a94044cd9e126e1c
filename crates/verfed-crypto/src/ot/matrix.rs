//! A matrix of bits whose 512 columns are AES key streams, read by rows.

use aes::Aes256Enc;
use aes::cipher::KeyInit;
use bytemuck::cast_slice_mut;
use zeroize::Zeroizing;

use super::row::TRANSFERS;
use crate::Engine;
use crate::lanes::{Kernel, Lanes, Octet};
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
                swap_blocks::<L, 32>(square);
                swap_blocks::<L, 16>(square);
                swap_blocks::<L, 8>(square);
                swap_blocks::<L, 4>(square);
                swap_blocks::<L, 2>(square);
                swap_blocks::<L, 1>(square);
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

/// Swaps the blocks of `SIZE` bits that are off the diagonal: one step of Eklundh's transposition.
#[inline(always)]
fn swap_blocks<L: Lanes, const SIZE: usize>(square: &mut [L; 64]) {
    let low_blocks = L::splat(u64::MAX / ((1 << SIZE) + 1));
    for pair in 0..32 {
        let upper = pair / SIZE * 2 * SIZE + pair % SIZE;
        let difference = square[upper].shift_right(SIZE as u32).xor(square[upper + SIZE]).and(low_blocks);
        square[upper] = square[upper].xor(difference.shift_left(SIZE as u32));
        square[upper + SIZE] = square[upper + SIZE].xor(difference);
    }
}

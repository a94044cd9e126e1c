//! Transposing squares of 64 × 64 bits, one in each lane.

use super::{Kernel, Lanes, Octet};

/// The kernel that transposes the square in each lane of 64 octets, in place.
pub(crate) struct TransposeSquares<'a>(pub &'a mut [Octet; 64]);

impl Kernel for TransposeSquares<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let mut square = [L::splat(0); 64];
        for (row, octet) in square.iter_mut().zip(&*self.0) {
            *row = L::load(octet);
        }
        transpose_squares(&mut square);
        for (octet, row) in self.0.iter_mut().zip(square) {
            *octet = row.store();
        }
    }
}

/// Makes bit `i` of word `j` bit `j` of word `i`, in each lane.
#[inline(always)]
pub(crate) fn transpose_squares<L: Lanes>(square: &mut [L; 64]) {
    swap_blocks::<L, 32>(square);
    swap_blocks::<L, 16>(square);
    swap_blocks::<L, 8>(square);
    swap_blocks::<L, 4>(square);
    swap_blocks::<L, 2>(square);
    swap_blocks::<L, 1>(square);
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

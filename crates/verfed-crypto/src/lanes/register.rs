//! Vector registers narrower than an octet.

use super::{Lanes, Limbs, Octet};

/// [`WIDTH`](Self::WIDTH) words, which the `float_` operations read as doubles and round to nearest.
/// Integer addition and subtraction wrap. No operation branches on a value.
pub(crate) trait Register: Copy {
    /// A [`Group`](super::group::Group) of [`PARTS`](Self::PARTS) of these registers.
    type Lanes: Lanes;
    /// The limbs in which this engine multiplies long integers.
    type Limbs: Limbs;

    const WIDTH: usize;
    /// The registers that an octet fills.
    const PARTS: usize = 8 / Self::WIDTH;

    fn splat(word: u64) -> Self;
    fn load(octet: &Octet, part: usize) -> Self;
    fn store(self, octet: &mut Octet, part: usize);
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;

    /// Takes `[0, 2·bound)` to `[0, bound)`, for `bound < 2^62`.
    fn reduce(self, bound: Self) -> Self;

    /// Transposes [`WIDTH`](Self::WIDTH) registers in place.
    fn transpose(square: &mut [Self]);

    fn float_add(self, other: Self) -> Self;
    fn float_sub(self, other: Self) -> Self;
    fn float_mul(self, other: Self) -> Self;
    fn float_div(self, other: Self) -> Self;

    /// Computes `self + a·b`, rounded once.
    fn float_add_product(self, a: Self, b: Self) -> Self;

    /// Computes `self − a·b`, rounded once.
    fn float_sub_product(self, a: Self, b: Self) -> Self;
}

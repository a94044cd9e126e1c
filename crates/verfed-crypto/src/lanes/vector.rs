//! The operations on a vector of eight words that every engine provides.

use super::{Limbs, Octet};

/// A mask for the 52 bits that IFMA multiplies.
pub(crate) const LOW_52: u64 = (1 << 52) - 1;

/// Eight words in registers. Addition and subtraction wrap. No operation branches on a value.
///
/// A modulus `p` is one of the lattice's primes. Engines may give different representatives modulo it.
/// Under a prime of fewer than 50 bits, a factor must be below 2^50, and a residue below `2p`.
pub(crate) trait Lanes: Copy {
    /// The limbs in which this engine multiplies long integers.
    type Limbs: Limbs;

    /// Whether the radix `R` of [`mul_residues`](Self::mul_residues) is 2^52. If not, it is 1.
    const MONTGOMERY: bool = true;

    fn splat(word: u64) -> Self;
    fn load(octet: &Octet) -> Self;
    fn store(self) -> Octet;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;

    /// Takes `[0, 2·bound)` to `[0, bound)`, for `bound < 2^62`.
    fn reduce(self, bound: Self) -> Self;

    /// Computes `self·w mod p` in `[0, 2p)`, for `self < 2^52`, `w < p < 2^50`, `quotient = ⌊w·2^52/p⌋`.
    fn mul_shoup(self, w: Self, quotient: Self, p: Self) -> Self;

    /// Computes `self·other/R mod p` in `(0, 2p)`, for `self < 4p`, `other < 2^50`, `p·inverse ≡ 1 mod 2^52`.
    fn mul_residues(self, other: Self, p: Self, inverse: Self) -> Self;

    fn transpose(rows: [Self; 8]) -> [Self; 8];
}

//! Eight 64-bit lanes: AVX-512 with or without IFMA, AVX2, NEON, and a portable twin.
//!
//! Arithmetic is written as a [`Kernel`] over [`Lanes`], and compiled for each engine.
//! [`Engine::run`] is the only place that chooses, and this module holds all `unsafe` code.

// Other processors have only the portable engine, which needs no `Register`.
#![cfg_attr(not(any(target_arch = "x86_64", target_feature = "neon")), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512;
mod engine;
mod floats;
mod limbs;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[allow(unsafe_code)]
mod neon;
mod portable;
mod register;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

pub use engine::Engine;
pub(crate) use floats::FloatModulus;
pub(crate) use limbs::{Limbs, MAX_TILE};
pub(crate) use register::Register;

/// Eight words in memory, filling one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Octet(pub [u64; 8]);

impl zeroize::DefaultIsZeroes for Octet {}

/// Work to compile for each engine.
///
/// `run`, and all it calls, must be `#[inline(always)]` and free of closures: only code that is
/// inlined into the dispatch point may use the processor's wide instructions.
pub(crate) trait Kernel: Sized {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;

    /// The same on an engine with narrow registers, for a kernel that has a faster form there.
    #[inline(always)]
    fn run_in_registers<R: Register>(self) -> Self::Output {
        self.run::<R::Lanes>()
    }
}

pub(crate) const LOW_52: u64 = (1 << 52) - 1;

/// Eight words in registers. Addition and subtraction wrap. No operation branches on a value.
///
/// A modulus `p` is one of the lattice's primes. Engines may give different representatives modulo it.
pub(crate) trait Lanes: Copy {
    /// How this engine multiplies long integers.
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

    /// `self·w mod p` in `[0, 2p)`, for `self < 2^52`, `w < p < 2^50`, `quotient = ⌊w·2^52/p⌋`.
    fn mul_shoup(self, w: Self, quotient: Self, p: Self) -> Self;

    /// `self·other/R mod p` in `(0, 2p)`, for `self < 4p`, `other < 2^50`, `p·inverse ≡ 1 mod 2^52`.
    fn mul_residues(self, other: Self, p: Self, inverse: Self) -> Self;

    fn transpose(rows: [Self; 8]) -> [Self; 8];
}

//! The lanes on Arm's NEON: two words a register.
//!
//! This module is compiled only for targets on which every processor has NEON.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::group::Group;
use super::portable::Scalar;
use super::{Kernel, Octet, Register};

pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run_in_registers::<Pair>()
}

#[derive(Clone, Copy)]
struct Pair(uint64x2_t);

/// Evaluates intrinsics that work on registers alone, and give integers or doubles.
macro_rules! pair {
    ($intrinsics:expr) => {
        // SAFETY: the target has NEON (see the module's header), and no memory is touched.
        Self(cast(unsafe { $intrinsics }))
    };
}

impl Pair {
    #[inline(always)]
    fn doubles(self) -> float64x2_t {
        cast(self.0)
    }
}

impl Register for Pair {
    type Lanes = Group<Self, 4>;
    // A register gives only two products of 26-bit limbs, which is less work than one scalar product.
    type Limbs = Scalar;

    const WIDTH: usize = 2;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        pair!(vdupq_n_u64(word))
    }

    #[inline(always)]
    fn load(octet: &Octet, part: usize) -> Self {
        Self(bytemuck::cast_ref::<_, [uint64x2_t; 4]>(octet)[part])
    }

    #[inline(always)]
    fn store(self, octet: &mut Octet, part: usize) {
        bytemuck::cast_mut::<_, [uint64x2_t; 4]>(octet)[part] = self.0;
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        pair!(vaddq_u64(self.0, other.0))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        pair!(vsubq_u64(self.0, other.0))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        pair!(vandq_u64(self.0, other.0))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        pair!(vorrq_u64(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        pair!(veorq_u64(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        pair!(vshlq_u64(self.0, vdupq_n_s64(bits.into())))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        pair!(vshlq_u64(self.0, vdupq_n_s64(-i64::from(bits))))
    }

    #[inline(always)]
    fn reduce(self, bound: Self) -> Self {
        self.sub(bound.and(pair!(vcgeq_u64(self.0, bound.0))))
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let (upper, lower) = (square[0].0, square[1].0);
        square[0] = pair!(vzip1q_u64(upper, lower));
        square[1] = pair!(vzip2q_u64(upper, lower));
    }

    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        pair!(vaddq_f64(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        pair!(vsubq_f64(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_div(self, other: Self) -> Self {
        pair!(vdivq_f64(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_mul(self, other: Self) -> Self {
        pair!(vmulq_f64(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_add_product(self, a: Self, b: Self) -> Self {
        pair!(vfmaq_f64(self.doubles(), a.doubles(), b.doubles()))
    }

    #[inline(always)]
    fn float_sub_product(self, a: Self, b: Self) -> Self {
        pair!(vfmsq_f64(self.doubles(), a.doubles(), b.doubles()))
    }
}

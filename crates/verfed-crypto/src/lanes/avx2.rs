//! The lanes on AVX2 with FMA: four words a register.
//!
//! `Quad` is private and is named only in `run_avx2`, which only a [`Detected`] can reach. So its
//! methods run only on a processor that has their instructions.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::group::Group;
use super::{Kernel, Limbs, Octet, Register};

/// Proof that this processor has every feature that `run_avx2` enables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Detected(());

impl Detected {
    pub(super) fn new() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: `self` exists only if `new` found the features.
        unsafe { run_avx2(kernel) }
    }
}

#[target_feature(enable = "avx2,fma")]
fn run_avx2<K: Kernel>(kernel: K) -> K::Output {
    kernel.run_in_registers::<Quad>()
}

/// Makes the compiler finish a sum here. Left alone, it does a tile's products first and spills them all.
#[inline]
#[target_feature(enable = "avx2")]
fn settled(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

#[derive(Clone, Copy)]
struct Quad(__m256i);

/// Evaluates intrinsics that work on registers alone, and give integers or doubles.
macro_rules! quad {
    ($intrinsics:expr) => {
        // SAFETY: the features are present (see the module's header), and no memory is touched.
        Self(cast(unsafe { $intrinsics }))
    };
}

impl Quad {
    #[inline(always)]
    fn doubles(self) -> __m256d {
        cast(self.0)
    }

    /// Multiplies the low 32 bits of each word.
    #[inline(always)]
    fn mul_32(self, other: Self) -> Self {
        quad!(_mm256_mul_epu32(self.0, other.0))
    }
}

impl Register for Quad {
    type Lanes = Group<Self, 2>;
    type Limbs = Self;

    const WIDTH: usize = 4;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        quad!(_mm256_set1_epi64x(word as i64))
    }

    #[inline(always)]
    fn load(octet: &Octet, part: usize) -> Self {
        Self(bytemuck::cast_ref::<_, [__m256i; 2]>(octet)[part])
    }

    #[inline(always)]
    fn store(self, octet: &mut Octet, part: usize) {
        bytemuck::cast_mut::<_, [__m256i; 2]>(octet)[part] = self.0;
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        quad!(_mm256_add_epi64(self.0, other.0))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        quad!(_mm256_sub_epi64(self.0, other.0))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        quad!(_mm256_and_si256(self.0, other.0))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        quad!(_mm256_or_si256(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        quad!(_mm256_xor_si256(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        quad!(_mm256_sllv_epi64(self.0, Self::splat(bits.into()).0))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        quad!(_mm256_srlv_epi64(self.0, Self::splat(bits.into()).0))
    }

    #[inline(always)]
    fn reduce(self, bound: Self) -> Self {
        // The blend looks only at the sign of the difference.
        let difference = self.sub(bound).doubles();
        quad!(_mm256_blendv_pd(difference, self.doubles(), difference))
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        for i in [0, 2] {
            let (upper, lower) = (square[i].0, square[i + 1].0);
            square[i] = quad!(_mm256_unpacklo_epi64(upper, lower));
            square[i + 1] = quad!(_mm256_unpackhi_epi64(upper, lower));
        }
        for i in [0, 1] {
            let (upper, lower) = (square[i].0, square[i + 2].0);
            square[i] = quad!(_mm256_permute2x128_si256::<0x20>(upper, lower));
            square[i + 2] = quad!(_mm256_permute2x128_si256::<0x31>(upper, lower));
        }
    }

    #[inline(always)]
    fn float_add(self, other: Self) -> Self {
        quad!(_mm256_add_pd(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_sub(self, other: Self) -> Self {
        quad!(_mm256_sub_pd(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_div(self, other: Self) -> Self {
        quad!(_mm256_div_pd(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_mul(self, other: Self) -> Self {
        quad!(_mm256_mul_pd(self.doubles(), other.doubles()))
    }

    #[inline(always)]
    fn float_add_product(self, a: Self, b: Self) -> Self {
        quad!(_mm256_fmadd_pd(a.doubles(), b.doubles(), self.doubles()))
    }

    #[inline(always)]
    fn float_sub_product(self, a: Self, b: Self) -> Self {
        quad!(_mm256_fnmadd_pd(a.doubles(), b.doubles(), self.doubles()))
    }
}

/// Four long integers at a time. Limbs of 26 bits let a column of products add up without carries.
impl Limbs for Quad {
    type Limb = __m256i;

    const LANES: usize = 4;
    const BITS: usize = 26;
    // Nine sums, five limbs of one factor, a limb of the other and a product are the sixteen registers.
    const TILE: usize = 5;
    const TILE_IN_REGISTERS: bool = true;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0)
    }

    #[inline(always)]
    fn widen(limb: &__m256i) -> Self {
        Self(*limb)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.add(other)
    }

    #[inline(always)]
    fn low(self) -> __m256i {
        self.and(Self::splat((1 << Self::BITS) - 1)).0
    }

    #[inline(always)]
    fn carry(self) -> Self {
        self.shift_right(Self::BITS as u32)
    }

    #[inline(always)]
    fn low_product(self, factor: &__m256i) -> __m256i {
        self.mul_32(Self(*factor)).low()
    }

    #[inline(always)]
    fn add_product([low, high]: [Self; 2], a: &__m256i, b: &__m256i) -> [Self; 2] {
        [quad!(settled(low.add(Self(*a).mul_32(Self(*b))).0)), high]
    }

    #[inline(always)]
    fn carry_when_cleared(self, a: &__m256i, b: &__m256i) -> Self {
        self.add(Self(*a).mul_32(Self(*b))).carry()
    }

    #[inline(always)]
    fn look_up(table: &[Octet], indices: &Octet, out: &mut [Octet]) {
        // Limbs fit in half a word, so two entries share a register, and one permutation picks from both.
        let (table, out): (&[__m256i], &mut [__m256i]) = (cast_slice(table), cast_slice_mut(out));
        let (indices, stride) = (Self::load(indices, 0), out.len());
        let lane = indices.and(Self::splat(3)).shift_left(1);
        let (wanted, half) = (indices.shift_right(3), lane.or(indices.shift_right(2).and(Self::splat(1))));
        for (part, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut found = [Self::zero(); 8];
            for (number, pair) in (0..).zip(table.chunks_exact(2 * stride)) {
                let here: Self = quad!(_mm256_cmpeq_epi64(wanted.0, Self::splat(number).0));
                let (even, odd) = (&pair[8 * part..][..8], &pair[stride + 8 * part..][..8]);
                for limb in 0..8 {
                    let both = Self(even[limb]).or(Self(odd[limb]).shift_left(32));
                    let picked: Self = quad!(_mm256_permutevar8x32_epi32(both.0, half.0));
                    found[limb] = found[limb].or(picked.and(here));
                }
            }
            for (out, found) in out.iter_mut().zip(found) {
                *out = found.low();
            }
        }
    }
}

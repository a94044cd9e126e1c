//! The lanes on AVX-512, with IFMA's 52-bit products or with the same from other instructions.
//!
//! `Wide` is private and is named only in `run_ifma` and `run_plain`, which only a [`Detected`] can
//! reach. So its methods run only on a processor that has their instructions.

use std::arch::x86_64::*;

use super::{Kernel, LOW_52, Lanes, Limbs, Octet};

/// Proof that this processor has every feature that `run_plain` enables, and with `ifma` those of `run_ifma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Detected {
    ifma: bool,
}

impl Detected {
    /// Lists the variants that this processor has, the faster first.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let present = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq");
        let ifma = is_x86_feature_detected!("avx512ifma") && is_x86_feature_detected!("avx512vpopcntdq");
        (present && ifma)
            .then_some(Self { ifma: true })
            .into_iter()
            .chain(present.then_some(Self { ifma: false }))
    }

    pub(super) fn name(self) -> &'static str {
        if self.ifma { "avx512-ifma" } else { "avx512" }
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: `self` exists only if `all` found the features.
        unsafe { if self.ifma { run_ifma(kernel) } else { run_plain(kernel) } }
    }
}

#[target_feature(enable = "avx512f,avx512dq,avx512ifma,avx512vpopcntdq")]
fn run_ifma<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Wide<true>>()
}

#[target_feature(enable = "avx512f,avx512dq")]
fn run_plain<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Wide<false>>()
}

/// Makes the compiler finish a sum here. Left alone, it does a tile's products first and spills them all.
#[inline]
#[target_feature(enable = "avx512f")]
fn settled(mut sum: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(zmm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

#[derive(Clone, Copy)]
struct Wide<const IFMA: bool>(__m512i);

/// Evaluates intrinsics that work on registers alone.
macro_rules! wide {
    ($intrinsics:expr) => {
        // SAFETY: the features are present (see the module's header), and no memory is touched.
        Self(unsafe { $intrinsics })
    };
}

impl<const IFMA: bool> Wide<IFMA> {
    /// Adds the low 52 bits of `a·b`.
    #[inline(always)]
    fn add_low(self, a: Self, b: Self) -> Self {
        if IFMA {
            return wide!(_mm512_madd52lo_epu64(self.0, a.0, b.0));
        }
        self.add(wide!(_mm512_mullo_epi64(a.0, b.0)).and(Self::splat(LOW_52)))
    }

    /// Adds the high 52 bits of the product of the low 52 bits of `a` and of `b`.
    #[inline(always)]
    fn add_high(self, a: Self, b: Self) -> Self {
        if IFMA {
            return wide!(_mm512_madd52hi_epu64(self.0, a.0, b.0));
        }
        self.add(a.and(Self::splat(LOW_52)).halves(b.and(Self::splat(LOW_52)))[1])
    }

    /// Computes the low and the high 52 bits of `self·other`, for factors below 2^52, from two floating-point
    /// products (Emmart, Zheng and Weems, ARITH 2018). No value is subnormal, so the time is constant.
    #[inline(always)]
    fn halves(self, other: Self) -> [Self; 2] {
        const LOW: f64 = (1u64 << 52) as f64;
        const HIGH: f64 = LOW * LOW;
        const TRUNCATE: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
        // SAFETY: as in `wide`.
        let [low, high] = unsafe {
            // Each offset fixes the exponent so that the mantissa is the wanted half.
            let (a, b) = (_mm512_cvtepu64_pd(self.0), _mm512_cvtepu64_pd(other.0));
            let high = _mm512_fmadd_round_pd::<TRUNCATE>(a, b, _mm512_set1_pd(HIGH));
            let low = _mm512_fmadd_pd(a, b, _mm512_sub_pd(_mm512_set1_pd(HIGH + LOW), high));
            [Self(_mm512_castpd_si512(low)), Self(_mm512_castpd_si512(high))]
        };
        [low.sub(Self::splat(LOW.to_bits())), high.sub(Self::splat(HIGH.to_bits()))]
    }

    /// Separates the even and the odd 128-bit quarters of `self` and `other`.
    #[inline(always)]
    fn deal_quarters(self, other: Self) -> (Self, Self) {
        (
            wide!(_mm512_shuffle_i64x2::<0b10_00_10_00>(self.0, other.0)),
            wide!(_mm512_shuffle_i64x2::<0b11_01_11_01>(self.0, other.0)),
        )
    }
}

impl<const IFMA: bool> Lanes for Wide<IFMA> {
    type Limbs = Self;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        wide!(_mm512_set1_epi64(word as i64))
    }

    #[inline(always)]
    fn load(octet: &Octet) -> Self {
        // SAFETY: both types are 64 bytes, and every bit pattern is valid for both.
        Self(unsafe { std::mem::transmute::<Octet, __m512i>(*octet) })
    }

    #[inline(always)]
    fn store(self) -> Octet {
        // SAFETY: as in `load`.
        unsafe { std::mem::transmute::<__m512i, Octet>(self.0) }
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        wide!(_mm512_add_epi64(self.0, other.0))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        wide!(_mm512_sub_epi64(self.0, other.0))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        wide!(_mm512_and_si512(self.0, other.0))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        wide!(_mm512_or_si512(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        wide!(_mm512_xor_si512(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        wide!(_mm512_sllv_epi64(self.0, Self::splat(bits.into()).0))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        wide!(_mm512_srlv_epi64(self.0, Self::splat(bits.into()).0))
    }

    #[inline(always)]
    fn reduce(self, bound: Self) -> Self {
        wide!(_mm512_min_epu64(self.0, self.sub(bound).0))
    }

    #[inline(always)]
    fn mul_shoup(self, w: Self, quotient: Self, p: Self) -> Self {
        let zero = Self::splat(0);
        let multiple = zero.add_high(self, quotient);
        let difference = zero.add_low(self, w).add_low(multiple, zero.sub(p));
        difference.and(Self::splat(LOW_52))
    }

    #[inline(always)]
    fn mul_residues(self, other: Self, p: Self, inverse: Self) -> Self {
        let zero = Self::splat(0);
        let multiple = zero.add_low(zero.add_low(self, other), inverse);
        p.add_high(self, other).sub(zero.add_high(multiple, p))
    }

    #[inline(always)]
    fn transpose(mut rows: [Self; 8]) -> [Self; 8] {
        for i in [0, 2, 4, 6] {
            let (upper, lower) = (rows[i].0, rows[i + 1].0);
            rows[i] = wide!(_mm512_unpacklo_epi64(upper, lower));
            rows[i + 1] = wide!(_mm512_unpackhi_epi64(upper, lower));
        }
        for i in [0, 1, 4, 5] {
            (rows[i], rows[i + 2]) = rows[i].deal_quarters(rows[i + 2]);
        }
        for i in [0, 1, 2, 3] {
            (rows[i], rows[i + 4]) = rows[i].deal_quarters(rows[i + 4]);
        }
        rows
    }
}

impl<const IFMA: bool> Limbs for Wide<IFMA> {
    type Limb = Octet;

    const LANES: usize = 8;
    const BITS: usize = 52;
    // Without IFMA a product needs more registers and more code, so a smaller tile is faster.
    const TILE: usize = if IFMA { 10 } else { 5 };
    const TILE_IN_REGISTERS: bool = true;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0)
    }

    #[inline(always)]
    fn widen(limb: &Octet) -> Self {
        Self::load(limb)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.add(other)
    }

    #[inline(always)]
    fn low(self) -> Octet {
        self.and(Self::splat(LOW_52)).store()
    }

    #[inline(always)]
    fn carry(self) -> Self {
        self.shift_right(52)
    }

    #[inline(always)]
    fn low_product(self, factor: &Octet) -> Octet {
        Self::zero().add_low(self, Self::load(factor)).store()
    }

    #[inline(always)]
    fn add_product([low, high]: [Self; 2], a: &Octet, b: &Octet) -> [Self; 2] {
        let (a, b) = (Self::load(a), Self::load(b));
        if IFMA {
            return [low.add_low(a, b), high.add_high(a, b)];
        }
        let halves = a.halves(b);
        [wide!(settled(low.add(halves[0]).0)), high.add(halves[1])]
    }

    #[inline(always)]
    fn carry_when_cleared(self, a: &Octet, b: &Octet) -> Self {
        // The low half of `a·b` only rounds `self` up, so there is no need to wait for it.
        self.add(Self::splat(LOW_52)).carry().add_high(Self::load(a), Self::load(b))
    }

    #[inline(always)]
    fn look_up(table: &[Octet], indices: &Octet, out: &mut [Octet]) {
        let (indices, stride) = (Self::load(indices), out.len());
        let (wanted, entries) = (indices.shift_right(3), table.len() / stride);
        for (part, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut found = [Self::zero(); 8];
            for entry in 0..entries {
                let number = Self::splat(entry as u64);
                for (found, limb) in found.iter_mut().zip(&table[entry * stride + 8 * part..][..8]) {
                    let limb = Self::load(limb);
                    *found = wide!({
                        let here = _mm512_cmpeq_epi64_mask(wanted.0, number.0);
                        _mm512_mask_permutexvar_epi64(found.0, here, indices.0, limb.0)
                    });
                }
            }
            for (out, found) in out.iter_mut().zip(found) {
                *out = found.store();
            }
        }
    }
}

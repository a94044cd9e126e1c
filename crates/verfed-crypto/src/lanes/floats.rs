//! Exact arithmetic modulo a prime of up to 50 bits on doubles, for processors whose vector units multiply
//! doubles but not 52-bit integers.
//!
//! A residue is any signed integer of its class, and each operation states how large it may be. Every
//! value is an integer or lies near `1/p`, so none is subnormal and the time is constant.

use super::Register;

/// The start of the range, up to twice this, in which doubles are the integers, and the low 52 bits count
/// them.
const INTEGERS: f64 = (1u64 << 52) as f64;

/// The middle of that range. Adding it rounds any magnitude up to 2^51 to the nearest integer.
const ROUNDER: f64 = 1.5 * INTEGERS;

/// A prime `p` that is either within 2^21 below 2^50, or below 2^42.
///
/// So near 2^50, the double nearest to `1/p` has a relative error below 2^−57, which the slack in each bound
/// takes in. A smaller prime has that slack as long as it multiplies only values below 2^50.
#[derive(Clone, Copy)]
pub(crate) struct FloatModulus<R> {
    p: R,
    reciprocal: R,
}

impl<R: Register> FloatModulus<R> {
    /// Prepares a prime that is given as an integer in every lane.
    #[inline(always)]
    pub fn new(p: R) -> Self {
        let p = p.or(splat(INTEGERS)).float_sub(splat(INTEGERS));
        Self { p, reciprocal: splat::<R>(1.0).float_div(p) }
    }

    /// Converts to the double `word − multiple·p`, for `word < 2^52` and `multiple ≤ 2`.
    #[inline(always)]
    pub fn float(self, word: R, multiple: u8) -> R {
        word.or(splat(INTEGERS)).float_sub(self.offset(multiple))
    }

    /// Converts to the word `value + multiple·p`, which must lie in `[0, 2^52)`.
    #[inline(always)]
    pub fn word(self, value: R, multiple: u8) -> R {
        value.float_add(self.offset(multiple)).xor(splat(INTEGERS))
    }

    /// Subtracts the nearest multiple of `p`, for `|value| < 2^51·p`. The result's magnitude is below
    /// `0.51p`, and below `p/2` if `|value| ≤ 8p`.
    #[inline(always)]
    pub fn reduce(self, value: R) -> R {
        value.float_sub_product(self.quotient(value), self.p)
    }

    /// Computes `a·b mod p`, for `|a·b| = k·p²` below `2^51·p`. Its magnitude is at most `(1/2 + k/7.5)·p`,
    /// and below `3p/4`.
    #[inline(always)]
    pub fn multiply(self, a: R, b: R) -> R {
        // `high` is off by `excess`, at most 2^−53 of itself and at most 2^47, and so is the quotient
        // that it gives. Both differences are integers below 2^53, so neither is rounded.
        let high = a.float_mul(b);
        let excess = high.float_sub_product(a, b);
        self.reduce(high).float_sub(excess)
    }

    /// Finds the integer nearest to `value/p`, which must be at most 2^51.
    #[inline(always)]
    fn quotient(self, value: R) -> R {
        splat::<R>(ROUNDER).float_add_product(value, self.reciprocal).float_sub(splat(ROUNDER))
    }

    #[inline(always)]
    fn offset(self, multiple: u8) -> R {
        splat::<R>(INTEGERS).float_add_product(self.p, splat(multiple.into()))
    }
}

#[inline(always)]
fn splat<R: Register>(value: f64) -> R {
    R::splat(value.to_bits())
}

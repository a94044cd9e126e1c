//! The lanes on any processor: eight independent scalar chains, which keep its multiplier busy.

use super::{LOW_52, Lanes, Limbs, Octet};

#[derive(Clone, Copy)]
pub(super) struct Portable([u64; 8]);

/// One long integer at a time. Limbs of 58 bits let a column of products add up without carries.
#[derive(Clone, Copy)]
pub(super) struct Scalar(u128);

macro_rules! each_lane {
    ($lane:ident => $value:expr) => {{
        let mut words = [0; 8];
        for ($lane, word) in words.iter_mut().enumerate() {
            *word = $value;
        }
        Portable(words)
    }};
}

/// Computes `⌊a·b/2^52⌋` for `b < 2^52`: moving `b` up makes it the high word of one multiplication.
#[inline(always)]
fn mul_high(a: u64, b: u64) -> u64 {
    ((u128::from(a) * u128::from(b << 12)) >> 64) as u64
}

impl Lanes for Portable {
    type Limbs = Scalar;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self([word; 8])
    }

    #[inline(always)]
    fn load(octet: &Octet) -> Self {
        Self(octet.0)
    }

    #[inline(always)]
    fn store(self) -> Octet {
        Octet(self.0)
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        each_lane!(i => self.0[i].wrapping_add(other.0[i]))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        each_lane!(i => self.0[i].wrapping_sub(other.0[i]))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        each_lane!(i => self.0[i] & other.0[i])
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        each_lane!(i => self.0[i] | other.0[i])
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        each_lane!(i => self.0[i] ^ other.0[i])
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        each_lane!(i => self.0[i] << bits)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        each_lane!(i => self.0[i] >> bits)
    }

    #[inline(always)]
    fn reduce(self, bound: Self) -> Self {
        each_lane!(i => {
            let (word, bound) = (self.0[i], bound.0[i]);
            std::hint::select_unpredictable(word < bound, word, word.wrapping_sub(bound))
        })
    }

    #[inline(always)]
    fn mul_shoup(self, w: Self, quotient: Self, p: Self) -> Self {
        each_lane!(i => {
            let multiple = mul_high(self.0[i], quotient.0[i]).wrapping_mul(p.0[i]);
            self.0[i].wrapping_mul(w.0[i]).wrapping_sub(multiple)
        })
    }

    #[inline(always)]
    fn mul_residues(self, other: Self, p: Self, inverse: Self) -> Self {
        each_lane!(i => {
            let product = u128::from(self.0[i]) * u128::from(other.0[i] << 12);
            let multiple = ((product as u64) >> 12).wrapping_mul(inverse.0[i]) & LOW_52;
            (product >> 64) as u64 + p.0[i] - mul_high(multiple, p.0[i])
        })
    }

    #[inline(always)]
    fn transpose(rows: [Self; 8]) -> [Self; 8] {
        let mut columns = rows;
        for (j, column) in columns.iter_mut().enumerate() {
            *column = each_lane!(i => rows[i].0[j]);
        }
        columns
    }
}

impl Limbs for Scalar {
    type Limb = u64;

    const LANES: usize = 1;
    const BITS: usize = 58;
    const TILE: usize = 9;
    const TILE_IN_REGISTERS: bool = false;

    #[inline(always)]
    fn zero() -> Self {
        Self(0)
    }

    #[inline(always)]
    fn widen(limb: &u64) -> Self {
        Self(u128::from(*limb))
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn low(self) -> u64 {
        self.0 as u64 & ((1 << Self::BITS) - 1)
    }

    #[inline(always)]
    fn carry(self) -> Self {
        Self(self.0 >> Self::BITS)
    }

    #[inline(always)]
    fn low_product(self, factor: &u64) -> u64 {
        Self::widen(&(self.0 as u64).wrapping_mul(*factor)).low()
    }

    #[inline(always)]
    fn add_product([low, high]: [Self; 2], a: &u64, b: &u64) -> [Self; 2] {
        [Self(low.0 + u128::from(*a) * u128::from(*b)), high]
    }

    #[inline(always)]
    fn carry_when_cleared(self, a: &u64, b: &u64) -> Self {
        Self::add_product([self, self], a, b)[0].carry()
    }

    #[inline(always)]
    fn look_up(table: &[Octet], indices: &Octet, out: &mut [Octet]) {
        let mut masks = [[0; 2]; 64];
        for (number, mask) in (0..).zip(&mut masks) {
            // The compiler would turn a mask that it can see through into a branch.
            *mask = [std::hint::black_box(u64::from(number == indices.0[0]).wrapping_neg()); 2];
        }
        let stride = out.len();
        for (part, out) in out.iter_mut().enumerate() {
            let mut found = Portable::splat(0);
            for (entry, mask) in table.chunks_exact(stride).zip(&masks) {
                found = found.or(each_lane!(i => entry[part].0[i] & mask[i % 2]));
            }
            *out = found.store();
        }
    }
}

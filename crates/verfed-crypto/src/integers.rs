//! The innermost loops over the entries of a product. They are in this crate because it is optimised in tests
//! too.

use crate::bits::Bits;

/// Rounds to the nearest integer, for magnitudes below 2^51.
#[inline(always)]
pub fn fixed(value: f64) -> i64 {
    // Adding 1.5·2^52 leaves the integer in the low bits; unlike `round`, that vectorises everywhere.
    const SHIFT: f64 = (3u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

/// Writes each value times `scale`, rounded.
pub fn scale_into(values: &[f64], scale: f64, out: &mut [i64]) {
    for (slot, value) in out.iter_mut().zip(values) {
        *slot = fixed(scale * value);
    }
}

/// Computes the inner product, modulo 2^64, of shares with values that are scaled and rounded.
pub fn scaled_dot(values: &[f64], scale: f64, shares: &[u64]) -> u64 {
    let term = |(value, share): (&f64, &u64)| share.wrapping_mul(fixed(scale * value) as u64);
    values.iter().zip(shares).map(term).fold(0, u64::wrapping_add)
}

/// Computes the inner product modulo 2^64.
pub fn dot(a: &[i64], b: &[i64]) -> i64 {
    a.iter().zip(b).fold(0, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)))
}

pub fn squared_norm(values: &[i64]) -> f64 {
    values.iter().map(|&value| (value as f64).powi(2)).sum()
}

/// Writes 1 where the code is `bin`, and 0 elsewhere.
pub fn indicate(codes: &[u8], bin: u8, out: &mut [i64]) {
    out.iter_mut().zip(codes).for_each(|(slot, &code)| *slot = i64::from(code == bin));
}

/// Negates the values whose bit is set, modulo 2^64.
pub fn negate_where(values: &mut [u64], bits: &Bits) {
    for (values, word) in values.chunks_mut(64).zip(bits.words()) {
        for (index, value) in values.iter_mut().enumerate() {
            let is_set = (word >> index & 1).wrapping_neg();
            *value = (*value ^ is_set).wrapping_sub(is_set);
        }
    }
}

/// Adds the terms whose bit is set to their values, modulo 2^64.
pub fn add_where(values: &mut [u64], terms: &[u64], bits: &Bits) {
    for ((values, terms), word) in values.chunks_mut(64).zip(terms.chunks(64)).zip(bits.words()) {
        for (index, (value, term)) in values.iter_mut().zip(terms).enumerate() {
            *value = value.wrapping_add(term & (word >> index & 1).wrapping_neg());
        }
    }
}

/// Adds each product to its sum, modulo 2^64.
pub fn add_products(sums: &mut [u64], a: &[i64], b: &[i64]) {
    for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
        *sum = sum.wrapping_add_signed(a.wrapping_mul(*b));
    }
}

/// Adds up the values that have each code below `count`, modulo 2^64.
pub fn histogram(values: &[u64], codes: &[u8], count: usize) -> Vec<u64> {
    let mut sums = [0u64; 256];
    for (value, &code) in values.iter().zip(codes) {
        sums[usize::from(code)] = sums[usize::from(code)].wrapping_add(*value);
    }
    sums[..count].into()
}

/// Writes 1 where the code is marked, and 0 elsewhere.
pub fn indicate_any(codes: &[u8], marked: &[bool], out: &mut [i64]) {
    for (slot, &code) in out.iter_mut().zip(codes) {
        *slot = marked[usize::from(code)].into();
    }
}

/// Adds up the marked ones among vectors of one length, modulo 2^64.
pub fn sum_marked(vectors: &[Vec<u64>], marked: &[bool]) -> Vec<u64> {
    let mut sums = vec![0u64; vectors[0].len()];
    for (vector, _) in vectors.iter().zip(marked).filter(|pair| *pair.1) {
        for (sum, value) in sums.iter_mut().zip(vector) {
            *sum = sum.wrapping_add(*value);
        }
    }
    sums
}

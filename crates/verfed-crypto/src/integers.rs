//! The innermost loops over the entries of a cross product. Here they are optimised in tests too.

/// Rounds to the nearest integer, for magnitudes below 2^51.
#[inline(always)]
pub fn fixed(value: f64) -> i64 {
    // Adding 1.5·2^52 leaves the integer in the low bits; unlike `round`, that vectorises everywhere.
    const SHIFT: f64 = (3u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

/// Multiplies each value into its run of `width` terms. The first run is `first_width` long.
pub fn spread(values: &[f64], terms: &[f64], width: usize, first_width: usize, out: &mut [i64]) {
    let scale = |(out, terms): (&mut [i64], &[f64]), value: f64| {
        out.iter_mut().zip(terms).for_each(|(slot, term)| *slot = fixed(value * term));
    };
    let (first, rest) = out.split_at_mut(first_width.min(out.len()));
    scale((first, terms), values[0]);
    rest.chunks_mut(width)
        .zip(terms[first_width..].chunks(width))
        .zip(&values[1..])
        .for_each(|(run, &value)| scale(run, value));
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

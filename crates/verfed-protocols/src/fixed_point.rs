//! Real numbers on the wire, in as few bytes as their range and precision need.

/// A signed fixed-point format. It wraps at its width, so that masked values still add up.
#[derive(Clone, Copy)]
pub struct FixedPoint {
    scale: f64,
    limit: f64,
    bytes: usize,
}

impl FixedPoint {
    /// Chooses a format for sums of `terms` values, each clipped to `±limit`.
    pub fn new(fraction_bits: u32, limit: f64, terms: usize) -> Self {
        let scale = 2f64.powi(fraction_bits as i32);
        let bits = ((limit * scale).ceil() * terms as f64).log2() as usize + 2;
        assert!(bits <= 64);
        Self { scale, limit, bytes: bits.div_ceil(8) }
    }

    pub fn scale(self) -> f64 {
        self.scale
    }

    pub fn limit(self) -> f64 {
        self.limit
    }

    /// Returns the size of `count` values on the wire.
    pub fn bytes(self, count: usize) -> usize {
        count * self.bytes
    }

    /// Clips the values, and rounds them to integers of this format.
    pub fn quantise(self, values: &[f64]) -> Vec<i64> {
        values
            .iter()
            .map(|value| (value.clamp(-self.limit, self.limit) * self.scale).round() as i64)
            .collect()
    }

    /// Converts an integer to the number that it stands for. Only its low bytes count, as only they are sent.
    pub fn real(self, integer: i64) -> f64 {
        let unused = 64 - 8 * self.bytes;
        (integer << unused >> unused) as f64 / self.scale
    }

    pub fn write(self, integers: &[i64]) -> Vec<u8> {
        integers.iter().flat_map(|integer| integer.to_le_bytes().into_iter().take(self.bytes)).collect()
    }

    pub fn read(self, bytes: &[u8]) -> impl Iterator<Item = i64> {
        bytes
            .chunks_exact(self.bytes)
            .map(|bytes| bytes.iter().rfold(0, |integer, &byte| integer << 8 | i64::from(byte)))
    }
}

/// Adds each term to its total modulo 2^64, so that masks cancel.
pub fn accumulate(totals: &mut [i64], terms: impl IntoIterator<Item = i64>) {
    for (total, term) in totals.iter_mut().zip(terms) {
        *total = total.wrapping_add(term);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_masked_sum_survives_the_wire(
            bits in 1..40u32,
            values in prop::collection::vec(-100.0..100.0f64, 1..9),
            mask: i64,
        ) {
            let format = FixedPoint::new(bits, 64.0, values.len());
            let mut integers = format.quantise(&values);
            integers[0] = integers[0].wrapping_add(mask);
            let sum = format.read(&format.write(&integers)).fold(mask.wrapping_neg(), i64::wrapping_add);
            let expected: f64 = values.iter().map(|value| value.clamp(-64.0, 64.0)).sum();
            let allowed = values.len() as f64 * 0.51 / 2f64.powi(bits as i32);
            prop_assert!((format.real(sum) - expected).abs() <= allowed);
        }
    }
}

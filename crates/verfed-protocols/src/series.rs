//! The sigmoid as a short Fourier series, whose every term splits between two parties.
//!
//! For `|z| ≤ L`, with period `P = 2(L + ln(1/τ))`, `ω = 2πk/P` for odd `k`, and
//! `c = (4π/P)/sinh(πω)`, to within about `τ`:
//!
//! ```text
//! σ(z) = 1/2 + Σ c·sin ωz,   and   sin ω(a + b) = sin ωa·cos ωb + cos ωa·sin ωb
//! ```

use std::f64::consts::{PI, TAU};

use verfed_core::Roster;
use verfed_crypto::waves::odd_harmonics;

/// The `τ` that the optimum is found with, unless a class is rare or scores have long tails.
pub(crate) const FINEST: f64 = 1e-3;

/// The fractional bits of a score's shares modulo 2^64.
pub(crate) const SCORE_BITS: u32 = 44;

/// The golden ratio's fraction of a turn. Its multiples are spread evenly, so that rows with equal values do
/// not round alike.
pub(crate) const DITHER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The series for one bound and tolerance.
#[derive(Clone)]
pub(crate) struct Series {
    /// `2^(64 − SCORE_BITS)/P`. It is an integer, so that shares of a score give shares of its phase.
    frequency: u64,
    /// `√c` for each harmonic, since each party has a factor of it.
    amplitudes: Vec<f64>,
}

/// Returns the largest part of a score, such that the feature parties' sum fits its fixed point.
pub(crate) fn largest_score(roster: &Roster) -> f64 {
    ((1 << (62 - SCORE_BITS)) / roster.feature_parties().len()) as f64
}

/// Converts a score, of magnitude below 2^19, to its fixed point.
pub(crate) fn fixed_score(score: f64) -> u64 {
    (score * (1u64 << SCORE_BITS) as f64) as i64 as u64
}

impl Series {
    /// Builds the series for scores within `±bound`, exact to about `tolerance`.
    pub fn new(bound: f64, tolerance: f64) -> Self {
        let range = f64::from(1 << (64 - SCORE_BITS));
        let frequency = (range / (2.0 * (bound - tolerance.ln()))) as u64;
        let period = range / frequency as f64;
        let highest = (2.0 / (PI * tolerance)).ln() / PI;
        let harmonics = ((highest * period / TAU + 1.0) / 2.0).ceil() as usize;
        let coefficient =
            |index: usize| 2.0 * TAU / period / (PI * TAU * (2 * index + 1) as f64 / period).sinh();
        Self { frequency, amplitudes: (0..harmonics).map(|index| coefficient(index).sqrt()).collect() }
    }

    /// Returns the number of factors that each party has for a row.
    pub fn terms(&self) -> usize {
        2 * self.amplitudes.len()
    }

    /// Converts a score in fixed point, or a share of one, to a fraction of the period in units of 2^−64.
    pub fn phase(&self, score: u64) -> u64 {
        score.wrapping_mul(self.frequency)
    }

    /// Computes one party's factors for these phases, term after term. Their inner product with the other
    /// party's is the series.
    pub fn factors(&self, phases: &[u64], is_first: bool) -> Vec<f64> {
        odd_harmonics(phases, &self.amplitudes, is_first)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_data::algebra::dot;
    use verfed_data::objective::sigmoid;
    use verfed_testing::seeded;

    use super::*;

    #[test]
    fn has_as_many_terms_as_the_formula_gives() {
        assert_eq!([8.0, 16.0, 40.0].map(|bound| Series::new(bound, FINEST).terms()), [12, 16, 32]);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn follows_the_sigmoid_from_any_two_shares(
            bound in 4.0..64.0, at in -1.0..=1.0, share: u64, digits in 2..8,
        ) {
            let tolerance = 0.1f64.powi(digits);
            let (series, score) = (Series::new(bound, tolerance), bound * at);
            let [a, b] = [share, fixed_score(score).wrapping_sub(share)].map(|share| [series.phase(share)]);
            let probability = 0.5 + dot(&series.factors(&a, true), &series.factors(&b, false));
            prop_assert!((probability - sigmoid(score)).abs() < 2.0 * tolerance, "{probability}");
        }
    }
}

//! The sigmoid as a short Fourier series, whose every term splits between two parties.
//!
//! For `|z| ≤ L`, with period `P = 2(L + ln(1/τ))`, `ω = 2πk/P` for odd `k`, and
//! `c = (4π/P)/sinh(πω)`, to within about `τ`:
//!
//! ```text
//! σ(z)        = 1/2 + Σ c·sin ωz
//! softplus(z) = ln 2 + z/2 + Σ (c/ω)(1 − cos ωz)
//! ```

use std::f64::consts::{PI, TAU};

/// The `τ` that the optimum is found with, unless a class is rare.
pub(crate) const FINEST: f64 = 1e-3;

/// The sine and the cosine of one multiple of an angle.
pub(crate) type Wave = [f64; 2];

/// The coefficients of both series, for one bound and tolerance.
#[derive(Clone)]
pub(crate) struct Series {
    period: f64,
    /// `c` for each harmonic.
    pub sigmoid: Vec<f64>,
    /// `c/ω` for each harmonic.
    pub softplus: Vec<f64>,
    /// The constant term `Σ c/ω`. It includes harmonics that are left out, so that a loss does not shift with
    /// `τ`.
    pub constant: f64,
}

impl Series {
    /// Builds the series for scores within `±bound`, exact to about `tolerance`.
    pub fn new(bound: f64, tolerance: f64) -> Self {
        let period = 2.0 * (bound - tolerance.ln());
        let highest = (2.0 / (PI * tolerance)).ln() / PI;
        let harmonics = ((highest * period / TAU + 1.0) / 2.0).ceil() as usize;
        let frequencies = (0..).map(|index| TAU * f64::from(2 * index + 1) / period);
        let coefficient = |frequency: f64| 2.0 * TAU / period / (PI * frequency).sinh();
        let terms = frequencies.map(|omega| (coefficient(omega), coefficient(omega) / omega));
        let (sigmoid, softplus) = terms.clone().take(harmonics).unzip();
        Self { period, sigmoid, softplus, constant: terms.take(4 * harmonics).map(|term| term.1).sum() }
    }

    pub fn harmonics(&self) -> usize {
        self.sigmoid.len()
    }

    /// Returns the lowest frequency.
    pub fn fundamental(&self) -> f64 {
        TAU / self.period
    }

    /// Converts a score to a fraction of the period, in units of 2^−64, so that phases add by wrapping.
    pub fn phase(&self, score: f64) -> u64 {
        (score / self.period * 2f64.powi(64)) as i64 as u64
    }

    /// Writes `(sin kθ, cos kθ)` for each odd `k`, each from the last by a rotation.
    pub fn waves(&self, phase: u64, out: &mut [Wave]) {
        let (mut sine, mut cosine) = (phase as i64 as f64 * (TAU / 2f64.powi(64))).sin_cos();
        let (turn_sine, turn_cosine) = (2.0 * sine * cosine, cosine * cosine - sine * sine);
        for wave in out {
            *wave = [sine, cosine];
            (sine, cosine) =
                (sine * turn_cosine + cosine * turn_sine, cosine * turn_cosine - sine * turn_sine);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_data::objective::{sigmoid, softplus};
    use verfed_testing::seeded;

    use super::*;

    #[test]
    fn has_as_many_terms_as_the_formula_gives() {
        assert_eq!([8.0, 16.0, 40.0].map(|bound| 2 * Series::new(bound, FINEST).harmonics()), [12, 16, 32]);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn follows_the_sigmoid_and_the_softplus_from_any_two_shares(
            bound in 4.0..128.0, at in -1.0..=1.0, share: u64,
        ) {
            let (series, score) = (Series::new(bound, FINEST), bound * at);
            let [mut a, mut b] = [(); 2].map(|()| vec![[0.0; 2]; series.harmonics()]);
            series.waves(share, &mut a);
            series.waves(series.phase(score).wrapping_sub(share), &mut b);
            let (mut probability, mut loss) = (0.5, 2f64.ln() + score / 2.0 + series.constant);
            for (k, ([sin_a, cos_a], [sin_b, cos_b])) in a.iter().zip(&b).enumerate() {
                probability += series.sigmoid[k] * (sin_a * cos_b + cos_a * sin_b);
                loss += series.softplus[k] * (sin_a * sin_b - cos_a * cos_b);
            }
            prop_assert!((probability - sigmoid(score)).abs() < 2e-3, "{probability}");
            prop_assert!((loss - softplus(score)).abs() < 2e-3, "{loss}");
        }
    }
}

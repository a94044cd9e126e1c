//! Discrete Gaussian noise, by libprio's exact sampler (Canonne, Kamath and Steinke, NeurIPS 2020).

use prio::dp::Rational;
use prio::dp::distributions::DiscreteGaussian;
use rand::distr::Distribution;

use crate::Prg;

/// Draws integers with probability in proportion to `exp(−x²/2σ²)`. `sigma` is far below 2^63.
pub fn noise(sigma: u64, rng: &mut Prg) -> impl Iterator<Item = i64> {
    let sampler = Rational::from_unsigned(sigma, 1)
        .and_then(DiscreteGaussian::new)
        .expect("the denominator is not zero");
    std::iter::repeat_with(move || sampler.sample(rng).try_into().expect("the noise is within a few σ"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAWS: usize = 4000;

    /// Computes Pearson's statistic, for draws that fall into cells of these probabilities.
    fn chi_squared(sigma: u64, cell: impl Fn(i64) -> usize, probabilities: &[f64]) -> f64 {
        let mut counts = vec![0.0; probabilities.len()];
        for value in noise(sigma, &mut Prg::from_seed(&[7; 32])).take(DRAWS) {
            counts[cell(value)] += 1.0;
        }
        counts
            .iter()
            .zip(probabilities)
            .map(|(count, p)| (count - p * DRAWS as f64).powi(2) / (p * DRAWS as f64))
            .sum()
    }

    #[test]
    fn small_and_large_noise_pass_a_test_of_fit() {
        // The 99.9% points of χ² are 18.5 for four degrees of freedom, and 20.5 for five.
        let small = chi_squared(
            1,
            |value| (value.clamp(-2, 2) + 2) as usize,
            &[0.05856, 0.24197, 0.39894, 0.24197, 0.05856],
        );
        let (sigma, normal) = (13_000_000, [0.02275, 0.13591, 0.34134, 0.34134, 0.13591, 0.02275]);
        let large =
            chi_squared(sigma as u64, |value| (value.div_euclid(sigma).clamp(-3, 2) + 3) as usize, &normal);
        assert!(small < 18.5 && large < 20.5, "{small}, {large}");
    }
}

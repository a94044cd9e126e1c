//! Objectives: a row's loss as a function of its score, with the loss's gradient, curvature and link.
//!
//! Open trees and the textbook protocols use nothing else of an objective. The sealed protocols work on
//! shares, so each objective needs its own treatment there.

use verfed_core::{Correction, Epsilon, PrivacySettings};

use crate::target::Target;

/// The loss that a fit minimises.
#[derive(Clone, Copy)]
pub enum Objective {
    /// The log loss of labels that are taken as true.
    Logistic,
    /// The log loss of labels that were flipped at this ε, which leaves `σ(z)` the probability of the
    /// true label.
    ///
    /// A flipped label is 1 with probability `p + (1 − 2p)·σ(z)`. With `s = ±1` for the label, minus the
    /// logarithm of that is `softplus(z) − softplus(z + sε)` and a constant.
    FlippedLogistic(Epsilon),
    /// Half the squared error.
    Linear,
    /// Half the Poisson deviance, for a score that is the logarithm of the mean.
    Poisson,
    /// Half the Tweedie deviance of this power, likewise. A power of 2 gives the gamma deviance.
    Tweedie(f64),
    /// Proportional hazards. Given a baseline hazard it is Poisson's, with the cumulative hazard as the
    /// exposure.
    Survival,
}

/// XGBoost's `max_delta_step` for counts, which limits a leaf and damps its curvature.
const POISSON_STEP: f64 = 0.7;
/// The limit on a leaf under Tweedie's loss. At the power 1.5 none is larger anyway.
const TWEEDIE_STEP: f64 = 2.0;

impl Objective {
    /// Chooses the objective for binary labels that are released under these settings.
    pub fn logistic(privacy: &PrivacySettings) -> Self {
        privacy.corrected_by(Correction::Likelihood).map_or(Self::Logistic, Self::FlippedLogistic)
    }

    #[inline]
    pub fn loss(self, score: f64, outcome: f64) -> f64 {
        match self {
            Self::Logistic => softplus(score) - outcome * score,
            Self::FlippedLogistic(epsilon) => {
                let label = outcome > 0.0;
                softplus(score) - (softplus(score + shift(epsilon, label)) - offset(epsilon, label))
            }
            Self::Linear => (score - outcome).powi(2) / 2.0,
            Self::Poisson | Self::Survival if outcome == 0.0 => score.exp(),
            Self::Poisson | Self::Survival => score.exp() - outcome * (1.0 + score - outcome.ln()),
            Self::Tweedie(2.0) => outcome * (-score).exp() + score - outcome.ln() - 1.0,
            Self::Tweedie(power) => {
                let (below, above) = (power - 1.0, 2.0 - power);
                (above * score).exp() / above + outcome * (-below * score).exp() / below
                    - outcome.powf(above) / (below * above)
            }
        }
    }

    /// Returns the slope of the loss in the score, which is also called the residual.
    #[inline]
    pub fn gradient(self, score: f64, outcome: f64) -> f64 {
        match self {
            Self::Logistic => sigmoid(score) - outcome,
            Self::FlippedLogistic(epsilon) => sigmoid(score) - sigmoid(score + shift(epsilon, outcome > 0.0)),
            Self::Linear => score - outcome,
            Self::Poisson | Self::Survival => score.exp() - outcome,
            Self::Tweedie(power) => (score.exp() - outcome) * ((1.0 - power) * score).exp(),
        }
    }

    /// Returns the expected second derivative of the loss, or Fisher information. Unlike the second
    /// derivative of the flipped loss, it is never negative.
    #[inline]
    pub fn curvature(self, score: f64) -> f64 {
        let slope = || sigmoid(score) * sigmoid(-score);
        match self {
            Self::Logistic => slope(),
            Self::FlippedLogistic(epsilon) => {
                let seen = epsilon.flip_rate() + epsilon.signal() * sigmoid(score);
                (epsilon.signal() * slope()).powi(2) / (seen * (1.0 - seen))
            }
            Self::Linear => 1.0,
            Self::Poisson | Self::Survival => score.exp(),
            Self::Tweedie(power) => ((2.0 - power) * score).exp(),
        }
    }

    /// Returns the curvature that trees divide by, which is XGBoost's.
    #[inline]
    pub fn tree_curvature(self, score: f64, outcome: f64) -> f64 {
        let Some([of_mean, of_outcome]) = self.tree_curvature_factors() else { return self.curvature(score) };
        self.curvature(score) * (of_mean + of_outcome * outcome * (-score).exp())
    }

    /// Returns, under a logarithmic link, what that curvature has of `μ^(2−p)` and of `y·μ^(1−p)`.
    pub fn tree_curvature_factors(self) -> Option<[f64; 2]> {
        self.power()
            .map(|power| if power == 1.0 { [POISSON_STEP.exp(), 0.0] } else { [2.0 - power, power - 1.0] })
    }

    /// Returns the limit on a leaf's value before the learning rate. Under a logarithmic link Newton's step
    /// can overshoot far.
    pub fn largest_step(self) -> f64 {
        self.power().map_or(f64::INFINITY, |power| if power == 1.0 { POISSON_STEP } else { TWEEDIE_STEP })
    }

    /// Returns the power of the mean that the variance follows, if the link is a logarithm.
    pub fn power(self) -> Option<f64> {
        match self {
            Self::Poisson | Self::Survival => Some(1.0),
            Self::Tweedie(power) => Some(power),
            Self::Logistic | Self::FlippedLogistic(_) | Self::Linear => None,
        }
    }

    pub fn is_logistic(self) -> bool {
        matches!(self, Self::Logistic | Self::FlippedLogistic(_))
    }

    /// Returns the curvature at a score of zero, in closed form. A linear fit is whitened by it.
    pub fn initial_curvature(self) -> f64 {
        if self.is_logistic() { self.information() / 4.0 } else { 1.0 }
    }

    /// Returns the one score that best fits all rows. Trees start from it.
    pub fn base_score(self, target: &Target) -> f64 {
        if let Some(power) = self.power() {
            let outcomes = target.mean(|row| target.value(row) * target.exposure(row).powf(1.0 - power));
            return (outcomes.max(f64::MIN_POSITIVE)
                / target.mean(|row| target.exposure(row).powf(2.0 - power)))
            .ln();
        }
        let (mean, rows) = (target.mean(|row| target.value(row)), target.rows() as f64);
        // The rate is kept this far from 0 and 1. It is uncertain by that much, and a fit that started
        // further out would hardly move.
        let margin = match self {
            Self::Logistic => 0.5 / rows,
            Self::FlippedLogistic(epsilon) => 0.5 / (epsilon.signal() * rows.sqrt()),
            _ => return mean,
        };
        let rate = 0.5 + (mean - 0.5) / self.signal();
        let rate = rate.clamp(margin.min(0.5), 1.0 - margin.min(0.5));
        (rate / (1.0 - rate)).ln()
    }

    /// Returns the share of a difference in outcome that survives label privacy.
    pub fn signal(self) -> f64 {
        if let Self::FlippedLogistic(epsilon) = self { epsilon.signal() } else { 1.0 }
    }

    /// Returns how far from a score the gradient also takes the sigmoid.
    pub fn largest_shift(self) -> f64 {
        if let Self::FlippedLogistic(epsilon) = self { epsilon.get() } else { 0.0 }
    }

    /// Returns how many true outcomes one row is worth, at a score of zero.
    pub fn information(self) -> f64 {
        self.signal().powi(2)
    }

    /// Applies one of the functions above to a row's score and outcome, with its exposure and its weight.
    #[inline]
    pub fn at_row(
        self,
        function: impl Fn(Self, f64, f64) -> f64,
        score: f64,
        target: &Target,
        row: usize,
    ) -> f64 {
        target.weight(row) * function(self, score + target.offset(row), target.value(row))
    }

    /// Computes the gradient at each of these rows, and their total loss. `scores` has one for each of
    /// `rows`.
    pub fn residuals(self, scores: &[f64], target: &Target, rows: &[usize]) -> (Vec<f64>, f64) {
        let pairs = || scores.iter().zip(rows);
        let residuals =
            pairs().map(|(&score, &row)| self.at_row(Self::gradient, score, target, row)).collect();
        (residuals, pairs().map(|(&score, &row)| self.at_row(Self::loss, score, target, row)).sum())
    }
}

/// Undoes the flipping in a probability that was fitted to flipped labels: `(q − p)/(1 − 2p)`.
pub fn calibrated(probability: f64, epsilon: Epsilon) -> f64 {
    // Short of 0 and 1, where one mistake would cost an infinite log loss.
    const MARGIN: f64 = 1e-3;
    ((probability - epsilon.flip_rate()) / epsilon.signal()).clamp(MARGIN, 1.0 - MARGIN)
}

/// Returns how far a flipped label shifts the score in its loss: `sε`.
#[inline]
pub fn shift(epsilon: Epsilon, label: bool) -> f64 {
    if label { epsilon.get() } else { -epsilon.get() }
}

/// Returns the constant in a flipped label's loss: `−ln p` for a 1, and `−ln(1 − p)` for a 0.
pub fn offset(epsilon: Epsilon, label: bool) -> f64 {
    softplus(shift(epsilon, label))
}

#[inline]
pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// Computes `ln(1 + exp(score))` without overflow.
#[inline]
pub fn softplus(score: f64) -> f64 {
    score.max(0.0) + (-score.abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    #[test]
    fn calibration_inverts_the_flipping() {
        // A true 0.9 is seen as 0.269 + 0.462 × 0.9.
        assert!((calibrated(0.6848, Epsilon::ONE) - 0.9).abs() < 1e-3);
        assert_eq!([calibrated(0.1, Epsilon::ONE), calibrated(0.9, Epsilon::ONE)], [0.001, 0.999]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_loss_is_zero_at_the_outcome_and_has_the_gradient_as_its_slope(
            score in -3.0..3.0f64,
            outcome in 0.1..9.0f64,
            power in 1.01..1.99f64,
        ) {
            for objective in [Objective::Poisson, Objective::Tweedie(power), Objective::Tweedie(2.0), Objective::Linear] {
                let slope = (objective.loss(score + 1e-5, outcome) - objective.loss(score - 1e-5, outcome)) / 2e-5;
                prop_assert!((objective.gradient(score, outcome) - slope).abs() < 1e-5);
                let best = if objective.power().is_some() { outcome.ln() } else { outcome };
                prop_assert!(objective.loss(best, outcome).abs() < 1e-9);
            }
        }

        #[test]
        fn the_flipped_loss_is_the_log_of_the_chance_of_the_label(
            score in -9.0..9.0f64,
            epsilon in 0.1..5.0f64,
            label: bool,
        ) {
            let p = 1.0 / (1.0 + epsilon.exp());
            let loss = |score: f64| {
                let one = p + (1.0 - 2.0 * p) / (1.0 + (-score).exp());
                -(if label { one } else { 1.0 - one }).ln()
            };
            let objective = Objective::FlippedLogistic(epsilon.try_into().unwrap());
            let (residuals, got) = objective.residuals(&[score], &Target::binary(vec![label]), &[0]);
            prop_assert!((got - loss(score)).abs() < 1e-9);
            prop_assert!((residuals[0] - (loss(score + 1e-5) - loss(score - 1e-5)) / 2e-5).abs() < 1e-7);

            // The information is the variance of the slope.
            let chance = (-got).exp();
            let other = objective.gradient(score, (!label).into());
            let variance = chance * residuals[0].powi(2) + (1.0 - chance) * other.powi(2);
            prop_assert!((objective.curvature(score) - variance).abs() < 1e-9);
        }
    }
}

//! What a party brings to a linear fit, and what it gets from it.

use faer::Mat;
use verfed_core::{Progress, Result};
use verfed_crypto::Secret;
use verfed_data::objective::Objective;

use super::hazard::PIECES;
use super::settings::Settings;
use crate::interaction::Interaction;
use crate::units::Units;
use crate::widths::Widths;

/// What one party brings to training.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: &'a Settings,
    /// The objective, which must be the one for the ε of the labels.
    pub objective: Objective,
    pub units: Units,
    pub widths: &'a Widths,
    /// This party's encoded columns, centred and of norm `√rows`.
    pub columns: &'a Mat<f64>,
    /// The feature that each column belongs to, for errors.
    pub names: &'a [&'a str],
    /// The interactions that this party has a factor of. Their weights are in the label party's block.
    pub interactions: &'a [Interaction],
    /// This party's noisy `Xᵀy`, if that stands in for the labels. Its rows are then clipped.
    pub label_sums: Option<&'a [f64]>,
    /// The source of the batches and of the noise on residuals.
    pub secret: &'a Secret,
    /// A function that is called before each pass of L-BFGS with its number of rows, so that a guard can stop
    /// the fit.
    pub before_pass: &'a dyn Fn(&mut Progress, usize) -> Result<()>,
}

impl Task<'_> {
    /// Returns how many weights the label party has for its intercept or its baseline hazard.
    pub(super) fn baseline_width(&self) -> usize {
        if matches!(self.objective, Objective::Survival) { PIECES } else { self.settings.intercept.into() }
    }

    /// Returns whether the labels are two classes without weights, whose residuals are at most 1.
    pub(super) fn is_plain(&self) -> bool {
        self.objective.is_logistic() && self.units.weight_bits().is_none()
    }
}

/// One party's part of a fitted model.
pub struct Fit {
    pub weights: Vec<f64>,
    /// The intercept, which is zero at a feature party.
    pub intercept: f64,
    /// The logarithm of the baseline hazard of each piece, at a survival model's label party.
    pub hazards: Vec<f64>,
    /// The weight of each of the task's interactions.
    pub interaction_weights: Vec<f64>,
    /// The objective after each pass of L-BFGS, or over each epoch of SGD.
    pub losses: Vec<f64>,
    /// Whether L-BFGS converged. `None` for SGD, which runs its epochs without a test.
    pub converged: Option<bool>,
}

impl Fit {
    /// Converts a fit on a normalised target to one on the target as it was given.
    pub(super) fn restored(self, centre: f64, units: Units) -> Self {
        Self {
            intercept: self.intercept + centre,
            losses: self.losses.iter().map(|loss| loss * units.loss()).collect(),
            ..self
        }
    }
}

//! A feature party's way to infer labels that are numbers, from the sums in its first gradient.
//!
//! It is told their mean and their scale. It projects the sums on its columns, and for labels that cannot be
//! negative also finds the most even ones that have those sums. Where only one set of labels has them, as
//! when nearly all are zero, that tends to it.

use faer::ColRef;
use verfed_core::Result;
use verfed_data::objective::Objective;
use verfed_data::target::Target;
use verfed_protocols::linear::scores_from_sums;
use verfed_protocols::units::Units;

use super::findings::FeatureSide;
use crate::outcome::{Finding, Inference, Scenario, Status};

/// Scores the better guess by the share of the labels' variance that it explains, beside the party's own part
/// of the final model.
pub(super) fn finding(
    scenario: Scenario,
    side: &FeatureSide,
    objective: Objective,
    truth: &Target,
) -> Result<Finding> {
    let (columns, rows) = (side.columns, truth.rows());
    let empty = Finding::new(scenario, side.name, Inference::LabelsFromSums, rows, 0.0);
    let Some(sums) = &side.view.label_sums else { return Ok(empty) };
    let (labels, units) =
        (Vec::from_iter((0..rows).map(|row| truth.value(row))), Units::of(truth, objective, true));
    let mean = truth.mean(|row| labels[row]);
    // The sums that labels over their mean would have.
    let scale = units.loss() / units.score() / mean.powf(2.0 - objective.power().unwrap_or(1.0));
    let guess = |scale: f64, objective| {
        scores_from_sums(columns, sums.iter().map(|sum| scale * sum).chain([0.0]).collect(), objective)
    };
    let mut found = explained(&guess(1.0, Objective::Linear)?, &labels);
    if labels.iter().all(|&label| label >= 0.0) {
        found = found.max(explained(
            &Vec::from_iter(guess(scale, Objective::Poisson)?.into_iter().map(f64::exp)),
            &labels,
        ));
    }
    let anyway =
        explained(&Vec::from_iter((columns * ColRef::from_slice(side.weights)).iter().copied()), &labels);
    Ok(Finding {
        status: Status::Measured,
        found: Some(found),
        explained: Some(found),
        anyway: Some(anyway),
        ..empty
    })
}

/// Computes the square of the correlation.
fn explained(guess: &[f64], truth: &[f64]) -> f64 {
    let [guess, truth] = [guess, truth].map(|values| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        faer::Col::from_iter(values.iter().map(|value| value - mean))
    });
    let share = (guess.transpose() * &truth).powi(2) / (guess.squared_norm_l2() * truth.squared_norm_l2());
    if share.is_finite() { share } else { 0.0 }
}

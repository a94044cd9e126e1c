//! The rules that say when exact sums give away labels that are numbers, or that have weights.
//!
//! A few sums tell little about many rows that each vary. There are three exceptions: labels that are nearly
//! all one value can be solved for, a row that is far from the rest shows in the sums, and weights that
//! follow the labels make each pass a new set of equations.

use verfed_core::format::{count, grouped};
use verfed_data::objective::Objective;
use verfed_data::target::{Outcomes, Target, effective_rows};

use super::guard::Exposure;
use super::sum_rules::{self, Classes, MIN_LABEL_BITS, entropy};
use crate::job::Risk;

/// The bits of entropy that the labels need for each column's sum, counting only which rows differ from the
/// commonest label.
const BITS_A_COLUMN: f64 = 20.0;
/// The share of the weights' variance that the labels must explain for the weights to stand for them.
const WEIGHTS_EXPLAINED: f64 = 0.5;

/// What decides how much the sums of a fit tell of its labels.
#[derive(Clone, Copy)]
pub(super) struct LabelUnknowns {
    rows: usize,
    shape: Shape,
    /// The largest square of a row's first residual, over the sum of the others.
    outlier: f64,
    pub weights_follow_labels: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Classes(Classes),
    Numbers {
        /// The rows whose label is not the commonest.
        differing: usize,
        /// The share of the rows that uneven weights leave, by Kish's effective sample size.
        effective_share: f64,
    },
}

impl LabelUnknowns {
    /// Measures a target. Of its classes, one in `2^design_effect_bits` rows counts.
    pub fn of(target: &Target, objective: Objective, design_effect_bits: u32) -> Self {
        let rows = target.rows();
        let shape = Classes::of_target(target).map_or_else(
            || Shape::of_numbers(target),
            |classes| Shape::Classes(classes.thinned(design_effect_bits)),
        );
        let squares: Vec<_> = if matches!(target.outcomes, Outcomes::Classes { .. }) {
            (0..rows).map(|row| target.weight(row).powi(2)).collect()
        } else {
            let start = objective.base_score(target);
            (0..rows).map(|row| objective.at_row(Objective::gradient, start, target, row).powi(2)).collect()
        };
        let largest = squares.iter().copied().fold(0.0, f64::max);
        Self {
            rows,
            shape,
            outlier: largest / (squares.iter().sum::<f64>() - largest),
            weights_follow_labels: target
                .weights
                .as_ref()
                .is_some_and(|weights| explained(weights, &target.strata()) > WEIGHTS_EXPLAINED),
        }
    }

    /// Finds the exposure if `learner` gets so many `sums` over the labels, and one for each of so many
    /// `bins`.
    pub fn of_sums(self, learner: &str, sums: usize, bins: usize) -> Option<Exposure> {
        let (differing, effective_share) = match self.shape {
            Shape::Classes(classes) => return sum_rules::labels(learner, classes, sums, bins),
            Shape::Numbers { differing, effective_share } => (differing.min(self.rows / 2), effective_share),
        };
        let bits = effective_share * entropy([differing, self.rows - differing]);
        (sums > 0 && bits < MIN_LABEL_BITS + BITS_A_COLUMN * sums as f64).then(|| {
            let few = (differing < self.rows / 2).then(|| {
                format!(", only {} of them with another label than the commonest", grouped(differing))
            });
            Exposure {
                risk: Risk::LabelsFromSums,
                shown: format!(
                    "{}{}, and could work out labels from them",
                    self.describe(learner, sums),
                    few.unwrap_or_default()
                ),
                remedies: "Add rows, use fewer columns".into(),
            }
        })
    }

    /// Finds the exposure of the row that stands out most. It is exposed if the sums over `columns` columns
    /// would match its values better than they match any other row's by chance.
    pub fn of_outlier(self, learner: &str, columns: usize) -> Option<Exposure> {
        (self.outlier * columns as f64 > 2.0 * (self.rows as f64).ln()).then(|| Exposure {
            risk: Risk::LabelsFromSums,
            shown: format!(
                "{}, and one label or weight is so far from the rest that those would point at its row",
                self.describe(learner, columns)
            ),
            remedies: "Cap the largest labels and weights, add rows, use fewer columns".into(),
        })
    }

    fn describe(self, learner: &str, sums: usize) -> String {
        format!(
            "{learner} would learn {} over {}",
            count(sums, "exact sum"),
            count(self.rows, "training row")
        )
    }
}

impl Shape {
    fn of_numbers(target: &Target) -> Self {
        let rows = target.rows();
        let mut sorted: Vec<_> = (0..rows).map(|row| target.value(row)).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let commonest = sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0);
        let effective = effective_rows((0..rows).map(|row| target.weight(row)));
        Self::Numbers { differing: rows - commonest, effective_share: effective / rows as f64 }
    }
}

/// Computes the share of the variance of `values` that lies between the rows' groups.
fn explained(values: &[f64], groups: &[u8]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let mut totals = [(0.0, 0.0); 256];
    for (value, &group) in values.iter().zip(groups) {
        let (sum, rows) = &mut totals[usize::from(group)];
        (*sum, *rows) = (*sum + value - mean, *rows + 1.0);
    }
    let between: f64 = totals.iter().map(|&(sum, rows): &(f64, f64)| sum * sum / rows.max(1.0)).sum();
    let in_all: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    // Equal weights differ from their mean only by rounding.
    between / (in_all + 1e-12 * mean * mean * values.len() as f64)
}

//! The rules that say when exact sums give away labels that are numbers.
//!
//! A few sums tell little about many rows that each vary. But they can be solved for labels that are nearly all one value, and one
//! label that is far from the rest points at its own row.

use verfed_core::format::{count, grouped};
use verfed_data::target::{Outcomes, Target};

use super::guard::Exposure;
use super::sum_rules::{MIN_LABEL_BITS, entropy};
use crate::job::Risk;

/// The bits that it must take to say which rows differ from the commonest label, for each column's sum.
const BITS_A_COLUMN: f64 = 20.0;

/// What decides how much sums tell of some labels.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    rows: usize,
    /// The rows whose label is not the commonest.
    differing: usize,
    /// The share of the rows that uneven weights leave, by Kish's effective sample size.
    effective_share: f64,
    /// The largest weighted square of a label's distance from the mean, over the sum of the others.
    outlier: f64,
}

impl Numbers {
    /// Measures a target, if its labels are numbers.
    pub fn of(target: &Target) -> Option<Self> {
        let Outcomes::Numbers(labels) = &target.outcomes else { return None };
        let (rows, mut sorted) = (labels.len(), labels.clone());
        sorted.sort_unstable_by(f64::total_cmp);
        let commonest = sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).max()?;
        let mean = target.mean(|row| labels[row]);
        let squares = || (0..rows).map(|row| (target.weight(row) * (labels[row] - mean)).powi(2));
        let (largest, total_weight) =
            (squares().fold(0.0, f64::max), (0..rows).map(|row| target.weight(row)).sum::<f64>());
        Some(Self {
            rows,
            differing: rows - commonest,
            effective_share: total_weight / rows as f64 / target.mean(|row| target.weight(row)),
            outlier: largest / (squares().sum::<f64>() - largest),
        })
    }

    /// Finds the exposure if `learner` gets a sum over the labels for each of so many columns.
    pub fn exposure(self, learner: &str, columns: usize) -> Option<Exposure> {
        let differing = self.differing.min(self.rows / 2);
        let bits = self.effective_share * entropy([differing, self.rows - differing]);
        let sums = format!(
            "{learner} would learn {} over {}",
            count(columns, "exact sum"),
            count(self.rows, "training row")
        );
        let (shown, remedies) = if columns == 0 {
            return None;
        } else if bits < MIN_LABEL_BITS + BITS_A_COLUMN * columns as f64 {
            let few = (differing < self.rows / 2).then(|| {
                format!(", only {} of them with another label than the commonest", grouped(differing))
            });
            (
                format!("{sums}{}, and could work out labels from them", few.unwrap_or_default()),
                "Add rows, use fewer columns",
            )
        } else if self.outlier * columns as f64 > 2.0 * (self.rows as f64).ln() {
            // That row's columns then lie nearer to the sums than chance puts any other's.
            (
                format!("{sums}, and one label is so far from the rest that those would point at its row"),
                "Cap the largest labels, add rows, use fewer columns",
            )
        } else {
            return None;
        };
        Some(Exposure { risk: Risk::LabelsFromSums, shown, remedies: remedies.into() })
    }
}

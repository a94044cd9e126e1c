//! What one model's AUC gains over another's on the same rows, and how far that could be chance.
//!
//! The interval is that of DeLong, DeLong and Clarke-Pearson (Biometrics, 1988).

use std::fmt::{self, Display};

use serde::Serialize;

use crate::target::Target;

/// The 97.5% point of the normal distribution.
pub(crate) const Z: f64 = 1.959_963_984_540_054;

/// The joint model's AUC less the label party's own, with its paired 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gain {
    pub auc: f64,
    pub low: f64,
    pub high: f64,
}

impl Gain {
    /// Compares two models' scores of the same rows. Both classes must be present. With a single row of
    /// either, the interval is the whole range from −1 to 1.
    #[doc(hidden)]
    pub fn of(joint: &[f64], alone: &[f64], labels: &Target) -> Self {
        let [(_, negative_variance), (auc, positive_variance)] = [false, true].map(|class| {
            let [joint, alone] = [joint, alone].map(|scores| placements(scores, labels, class));
            let differences: Vec<_> = joint.iter().zip(alone).map(|(joint, alone)| joint - alone).collect();
            let rows = (0..labels.rows()).filter(|&row| labels.classes()[row] == class);
            mean_and_its_variance(&differences, &Vec::from_iter(rows.map(|row| labels.weight(row))))
        });
        let margin = Z * (negative_variance + positive_variance).sqrt();
        Self { auc, low: (auc - margin).max(-1.0), high: (auc + margin).min(1.0) }
    }

    /// Tells whether the difference is more than chance.
    pub fn excludes_zero(&self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }

    #[doc(hidden)]
    pub fn verdict(&self) -> &'static str {
        verdict(self.low, self.high)
    }
}

/// Says what a gain with this interval amounts to.
pub(crate) fn verdict(low: f64, high: f64) -> &'static str {
    if low > 0.0 {
        "a gain"
    } else if high < 0.0 {
        "a loss"
    } else {
        "no gain"
    }
}

impl Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { auc, low, high } = self;
        write!(f, "{}: AUC {auc:+.4}, with a 95% interval from {low:+.4} to {high:+.4}", self.verdict())
    }
}

/// Returns, for each row of the class, the share of the other class that scores below it. Ties count half.
fn placements(scores: &[f64], labels: &Target, class: bool) -> Vec<f64> {
    let of = |class| (0..scores.len()).filter(move |&row| labels.classes()[row] == class);
    let mut others: Vec<_> = of(!class).map(|row| (scores[row], labels.weight(row))).collect();
    others.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut totals = vec![0.0];
    for (index, other) in others.iter().enumerate() {
        totals.push(totals[index] + other.1);
    }
    let placement = |row: usize| {
        let below = others.partition_point(|other| other.0 < scores[row]);
        let not_above = others.partition_point(|other| other.0 <= scores[row]);
        (totals[below] + totals[not_above]) / (2.0 * totals[others.len()])
    };
    of(class).map(placement).collect()
}

/// Computes a weighted mean and its variance. Each row counts as one draw, however much it weighs.
fn mean_and_its_variance(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let (count, total) = (values.len() as f64, weights.iter().sum::<f64>());
    let mean = values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>() / total;
    let squares: f64 =
        values.iter().zip(weights).map(|(value, weight)| ((value - mean) * weight / total).powi(2)).sum();
    (mean, if values.len() > 1 { squares * count / (count - 1.0) } else { f64::INFINITY })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_interval_that_r_gives() {
        // The expected values are from `roc.test` in pROC 1.19.1.
        let labels: Vec<_> = (0..60).map(|row| row % 3 == 0).collect();
        let scores = |step: usize, lift: usize| -> Vec<f64> {
            (0..60).map(|row| (row * step % 17 + lift * usize::from(labels[row])) as f64).collect()
        };
        let Gain { auc, low, high } = Gain::of(&scores(5, 6), &scores(7, 2), &Target::binary(labels.clone()));
        for (got, expected) in [(auc, 0.240625), (low, 0.046_830_503_7), (high, 0.434_419_496_3)] {
            assert!((got - expected).abs() < 1e-9, "{auc} {low} {high}");
        }
    }

    #[test]
    fn a_single_positive_or_the_same_ranking_shows_no_gain() {
        let lucky = Gain::of(&[0.9, 0.1, 0.2], &[0.1, 0.5, 0.6], &Target::binary(vec![true, false, false]));
        assert_eq!((lucky.auc, lucky.low, lucky.verdict()), (1.0, -1.0, "no gain"));
        let same = Gain::of(
            &[0.9, 0.1, 0.2, 0.3],
            &[0.8, 0.2, 0.3, 0.4],
            &Target::binary(vec![true, false, true, false]),
        );
        assert_eq!((same.low, same.high, same.verdict()), (0.0, 0.0, "no gain"));
    }
}

//! What one model's AUC gains over another's on the same rows, and how far that could be chance.
//!
//! The interval is that of DeLong, DeLong and Clarke-Pearson (Biometrics, 1988).

use std::fmt::{self, Display};

use serde::Serialize;

/// The 97.5% point of the normal distribution.
const Z: f64 = 1.959_963_984_540_054;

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
    pub fn of(joint: &[f64], alone: &[f64], labels: &[bool]) -> Self {
        let [(_, negative_variance), (auc, positive_variance)] = [false, true].map(|class| {
            let [joint, alone] = [joint, alone].map(|scores| placements(scores, labels, class));
            let differences: Vec<_> = joint.iter().zip(alone).map(|(joint, alone)| joint - alone).collect();
            mean_and_its_variance(&differences)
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
        if !self.excludes_zero() {
            "no gain"
        } else if self.auc > 0.0 {
            "a gain"
        } else {
            "a loss"
        }
    }
}

impl Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { auc, low, high } = self;
        write!(f, "{}: AUC {auc:+.4}, with a 95% interval from {low:+.4} to {high:+.4}", self.verdict())
    }
}

/// Returns, for each row of the class, the share of the other class that scores below it. Ties count half.
fn placements(scores: &[f64], labels: &[bool], class: bool) -> Vec<f64> {
    let of = |class| scores.iter().zip(labels).filter(move |row| *row.1 == class).map(|row| *row.0);
    let mut others: Vec<_> = of(!class).collect();
    others.sort_unstable_by(f64::total_cmp);
    let placement = |score: f64| {
        let below = others.partition_point(|&other| other < score);
        let not_above = others.partition_point(|&other| other <= score);
        (below + not_above) as f64 / (2 * others.len()) as f64
    };
    of(class).map(placement).collect()
}

fn mean_and_its_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, if values.len() > 1 { squares / (count - 1.0) / count } else { f64::INFINITY })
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
        let Gain { auc, low, high } = Gain::of(&scores(5, 6), &scores(7, 2), &labels);
        for (got, expected) in [(auc, 0.240625), (low, 0.046_830_503_7), (high, 0.434_419_496_3)] {
            assert!((got - expected).abs() < 1e-9, "{auc} {low} {high}");
        }
    }

    #[test]
    fn a_single_positive_or_the_same_ranking_shows_no_gain() {
        let lucky = Gain::of(&[0.9, 0.1, 0.2], &[0.1, 0.5, 0.6], &[true, false, false]);
        assert_eq!((lucky.auc, lucky.low, lucky.verdict()), (1.0, -1.0, "no gain"));
        let same = Gain::of(&[0.9, 0.1, 0.2, 0.3], &[0.8, 0.2, 0.3, 0.4], &[true, false, true, false]);
        assert_eq!((same.low, same.high, same.verdict()), (0.0, 0.0, "no gain"));
    }
}

//! How well probabilities match labels.

use serde::Serialize;

/// A model's quality on held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The area under the ROC curve. Tied scores count half.
    pub auc: f64,
    /// The largest gap between the two classes' distributions of scores.
    pub ks: f64,
    /// The mean precision at each positive row, which is the area under the curve of precision against recall.
    pub average_precision: f64,
    pub log_loss: f64,
    pub brier: f64,
    /// The share of rows on the right side of probability one half.
    pub accuracy: f64,
}

impl Metrics {
    /// Measures probabilities against labels. Returns `None` unless both classes are present.
    #[doc(hidden)]
    pub fn of(probabilities: &[f64], labels: &[bool]) -> Option<Self> {
        let curve = roc(probabilities, labels)?;
        let steps = precision_and_recall(&curve, labels);
        let mean = |term: fn(f64) -> f64| {
            // The probability that each row's own class was given.
            let given = probabilities.iter().zip(labels).map(|(&p, &label)| if label { p } else { 1.0 - p });
            given.map(term).sum::<f64>() / labels.len() as f64
        };
        let right = probabilities.iter().zip(labels).filter(|&(&p, &label)| (p > 0.5) == label).count();
        Some(Self {
            auc: curve.windows(2).map(|w| (w[1].0 - w[0].0) * (w[1].1 + w[0].1) / 2.0).sum(),
            ks: curve
                .iter()
                .map(|(false_rate, true_rate)| (true_rate - false_rate).abs())
                .fold(0.0, f64::max),
            average_precision: steps.windows(2).map(|w| (w[1].0 - w[0].0) * w[1].1).sum(),
            log_loss: mean(|p| -p.max(f64::EPSILON).ln()),
            brier: mean(|p| (1.0 - p).powi(2)),
            accuracy: right as f64 / labels.len() as f64,
        })
    }

    /// Blanks the metrics that need probabilities, for scores that only rank the rows.
    #[doc(hidden)]
    pub fn of_ranks(self) -> Self {
        Self { log_loss: f64::NAN, brier: f64::NAN, accuracy: f64::NAN, ..self }
    }
}

/// A score band: rows whose probabilities are next to each other.
pub struct Band {
    /// The lowest probability in it.
    pub cut_off: f64,
    pub rows: usize,
    pub positives: usize,
    pub mean_probability: f64,
}

impl Band {
    /// Returns the share of its rows that are positive.
    pub fn rate(&self) -> f64 {
        self.positives as f64 / self.rows as f64
    }
}

/// Divides the rows into at most `count` bands of about equal size, from the highest down. Ties share a band.
pub fn bands(probabilities: &[f64], labels: &[bool], count: usize) -> Vec<Band> {
    let (ranked, mut start, mut bands) = (ranked(probabilities, labels), 0, Vec::new());
    for band in 1..=count {
        let Some(&(cut_off, _)) = ranked[..(band * ranked.len()).div_ceil(count)].last() else { break };
        let rows = &ranked[start..ranked.partition_point(|row| row.0 >= cut_off)];
        let mean_probability = rows.iter().map(|row| row.0).sum::<f64>() / rows.len() as f64;
        bands.push(Band {
            cut_off,
            rows: rows.len(),
            positives: rows.iter().filter(|row| row.1).count(),
            mean_probability,
        });
        start += rows.len();
    }
    bands.retain(|band| band.rows > 0);
    bands
}

/// Computes the false and true positive rates at each distinct score, from the highest down. Returns `None`
/// unless both classes are present.
pub fn roc(scores: &[f64], labels: &[bool]) -> Option<Vec<(f64, f64)>> {
    let positives = labels.iter().filter(|&&label| label).count();
    let negatives = labels.len() - positives;
    if positives == 0 || negatives == 0 {
        return None;
    }
    let ranked = ranked(scores, labels);
    let (mut seen, mut hits) = (0, 0);
    let mut curve = vec![(0.0, 0.0)];
    for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
        seen += tied.len();
        hits += tied.iter().filter(|row| row.1).count();
        curve.push(((seen - hits) as f64 / negatives as f64, hits as f64 / positives as f64));
    }
    Some(curve)
}

/// Converts the points of an ROC curve to the recall and the precision at each. The first has the second's precision.
pub fn precision_and_recall(roc: &[(f64, f64)], labels: &[bool]) -> Vec<(f64, f64)> {
    let rate = labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64;
    let precision =
        |(negatives, positives): (f64, f64)| positives * rate / (positives * rate + negatives * (1.0 - rate));
    (0..roc.len()).map(|point| (roc[point].1, precision(roc[point.max(1)]))).collect()
}

pub(crate) fn ranked(scores: &[f64], labels: &[bool]) -> Vec<(f64, bool)> {
    let mut ranked: Vec<_> = scores.iter().copied().zip(labels.iter().copied()).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_scikit_learn() {
        let probabilities = [0.1, 0.4, 0.35, 0.8, 0.4, 0.7, 0.2];
        let labels = [false, false, true, true, true, false, false];
        let got = Metrics::of(&probabilities, &labels).unwrap();
        assert!((got.average_precision - 0.7000000000).abs() < 1e-9);
        let expected = [0.7083333333, 0.5000000000, 0.6046512718, 0.2175000000, 0.5714285714];
        for (got, expected) in [got.auc, got.ks, got.log_loss, got.brier, got.accuracy].iter().zip(expected) {
            assert!((got - expected).abs() < 1e-9, "{got} {expected}");
        }
    }

    #[test]
    fn tied_scores_give_no_credit_in_any_order() {
        for labels in [[true, true, false, false], [false, true, false, true]] {
            let got = Metrics::of(&[0.3; 4], &labels).unwrap();
            assert_eq!((got.auc, got.ks), (0.5, 0.0));
        }
    }

    #[test]
    fn bands_cover_every_row_and_keep_ties_together() {
        let bands = bands(&[0.1, 0.9, 0.5, 0.5, 0.5, 0.2], &[false, true, true, false, false, true], 3);
        let summary: Vec<_> = bands.iter().map(|band| (band.cut_off, band.rows, band.positives)).collect();
        assert_eq!(summary, [(0.5, 4, 2), (0.1, 2, 1)]);
    }

    #[test]
    fn one_class_has_no_metrics() {
        assert_eq!(Metrics::of(&[0.3, 0.6], &[true, true]), None);
    }
}

//! How well probabilities match labels.

use serde::Serialize;

use crate::target::Target;

/// A model's quality on held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The area under the ROC curve. Tied scores count half.
    pub auc: f64,
    /// The largest gap between the two classes' distributions of scores.
    pub ks: f64,
    /// The mean precision at each positive row, which is the area under the curve of precision against
    /// recall.
    pub average_precision: f64,
    pub log_loss: f64,
    pub brier: f64,
    /// The share of rows on the right side of probability one half.
    pub accuracy: f64,
}

impl Metrics {
    /// Measures probabilities against labels. Returns `None` unless both classes are present.
    #[doc(hidden)]
    pub fn of(probabilities: &[f64], labels: &Target) -> Option<Self> {
        let curve = roc(probabilities, labels)?;
        let (steps, classes) = (precision_and_recall(&curve, labels), labels.classes());
        // The mean of a function of the probability that was given to each row's own class.
        let mean = |term: fn(f64) -> f64| {
            labels.mean(|row| term(if classes[row] { probabilities[row] } else { 1.0 - probabilities[row] }))
        };
        Some(Self {
            auc: curve.windows(2).map(|w| (w[1].0 - w[0].0) * (w[1].1 + w[0].1) / 2.0).sum(),
            ks: curve
                .iter()
                .map(|(false_rate, true_rate)| (true_rate - false_rate).abs())
                .fold(0.0, f64::max),
            average_precision: steps.windows(2).map(|w| (w[1].0 - w[0].0) * w[1].1).sum(),
            log_loss: mean(|p| -p.max(f64::EPSILON).ln()),
            brier: mean(|p| (1.0 - p).powi(2)),
            accuracy: labels.mean(|row| ((probabilities[row] > 0.5) == classes[row]).into()),
        })
    }

    /// Blanks the metrics that need probabilities, for scores that only rank the rows.
    #[doc(hidden)]
    pub fn of_ranks(self) -> Self {
        Self { log_loss: f64::NAN, brier: f64::NAN, accuracy: f64::NAN, ..self }
    }
}

/// Rows whose probabilities are next to each other, with the share of them that is positive.
pub struct Band {
    pub mean_probability: f64,
    pub rate: f64,
}

/// Divides the rows into at most `count` bands of about equal size, from the highest down. Ties share a band.
pub fn bands(probabilities: &[f64], labels: &Target, count: usize) -> Vec<Band> {
    let band = |rows: Vec<usize>| {
        let labels = labels.pick(&rows);
        Band {
            mean_probability: labels.mean(|place| probabilities[rows[place]]),
            rate: labels.mean(|place| labels.value(place)),
        }
    };
    quantile_groups(probabilities, count).into_iter().map(band).collect()
}

/// Lists the rows of at most `count` groups of about equal size, from the highest scores down. Ties share a
/// group.
pub fn quantile_groups(scores: &[f64], count: usize) -> Vec<Vec<usize>> {
    let (ranked, mut start, mut groups) = (ranked(scores), 0, Vec::new());
    for group in 1..=count {
        let Some(&last) = ranked[..(group * ranked.len()).div_ceil(count)].last() else { break };
        let end = ranked.partition_point(|&row| scores[row] >= scores[last]);
        groups.extend((end > start).then(|| ranked[start..end].to_vec()));
        start = end;
    }
    groups
}

/// Computes the false and true positive rates at each distinct score, from the highest down. Returns `None`
/// unless both classes are present.
pub fn roc(scores: &[f64], labels: &Target) -> Option<Vec<(f64, f64)>> {
    let (mut seen, mut curve) = ([0.0; 2], vec![[0.0; 2]]);
    for tied in ranked(scores).chunk_by(|&a, &b| scores[a] == scores[b]) {
        for &row in tied {
            seen[usize::from(labels.classes()[row])] += labels.weight(row);
        }
        curve.push(seen);
    }
    (!seen.contains(&0.0)).then(|| {
        curve.into_iter().map(|[negatives, positives]| (negatives / seen[0], positives / seen[1])).collect()
    })
}

/// Converts the points of an ROC curve to the recall and the precision at each. The first has the second's
/// precision.
pub fn precision_and_recall(roc: &[(f64, f64)], labels: &Target) -> Vec<(f64, f64)> {
    let rate = labels.mean(|row| labels.value(row));
    let precision =
        |(negatives, positives): (f64, f64)| positives * rate / (positives * rate + negatives * (1.0 - rate));
    (0..roc.len()).map(|point| (roc[point].1, precision(roc[point.max(1)]))).collect()
}

/// Lists the rows from the highest score down.
pub(crate) fn ranked(scores: &[f64]) -> Vec<usize> {
    let mut ranked: Vec<_> = scores.iter().copied().zip(0..).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, row)| row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::pick;

    #[test]
    fn matches_scikit_learn() {
        let probabilities = [0.1, 0.4, 0.35, 0.8, 0.4, 0.7, 0.2];
        let labels = [false, false, true, true, true, false, false];
        let got = Metrics::of(&probabilities, &Target::binary(labels.into())).unwrap();
        assert!((got.average_precision - 0.7000000000).abs() < 1e-9);
        let expected = [0.7083333333, 0.5000000000, 0.6046512718, 0.2175000000, 0.5714285714];
        for (got, expected) in [got.auc, got.ks, got.log_loss, got.brier, got.accuracy].iter().zip(expected) {
            assert!((got - expected).abs() < 1e-9, "{got} {expected}");
        }
    }

    #[test]
    fn tied_scores_give_no_credit_in_any_order() {
        for labels in [[true, true, false, false], [false, true, false, true]] {
            let got = Metrics::of(&[0.3; 4], &Target::binary(labels.into())).unwrap();
            assert_eq!((got.auc, got.ks), (0.5, 0.0));
        }
    }

    #[test]
    fn bands_cover_every_row_and_keep_ties_together() {
        let bands = bands(
            &[0.1, 0.9, 0.5, 0.5, 0.5, 0.2],
            &Target::binary(vec![false, true, true, false, false, true]),
            3,
        );
        let summary: Vec<_> = bands.iter().map(|band| (band.mean_probability, band.rate)).collect();
        assert_eq!(summary, [(0.6, 0.5), (0.15000000000000002, 0.5)]);
    }

    #[test]
    fn a_weight_counts_as_so_many_rows() {
        let (probabilities, labels, rows) =
            ([0.9, 0.6, 0.6, 0.2], [true, false, true, false], [0, 1, 1, 1, 2, 3, 3]);
        let weighted = Target { weights: Some(vec![1.0, 3.0, 1.0, 2.0]), ..Target::binary(labels.into()) };
        let repeated = Metrics::of(&pick(&probabilities, &rows), &Target::binary(pick(&labels, &rows)));
        let figures = |metrics: Option<Metrics>| {
            metrics.map(|m| {
                format!("{:.9?}", [m.auc, m.ks, m.average_precision, m.log_loss, m.brier, m.accuracy])
            })
        };
        assert_eq!(figures(Metrics::of(&probabilities, &weighted)), figures(repeated));
    }

    #[test]
    fn one_class_has_no_metrics() {
        assert_eq!(Metrics::of(&[0.3, 0.6], &Target::binary([true, true].into())), None);
    }
}

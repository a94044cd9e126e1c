//! The rule that says when a feature party's rounded part of a score spells out one of its columns.

use std::collections::HashMap;

use faer::{Col, Mat};
use rayon::prelude::*;
use verfed_core::format::{count, quoted};
use verfed_data::encoding::{self, Feature};
use verfed_data::forest::Tree;
use verfed_data::table::{Column, Values};

use super::guard::Exposure;
use crate::job::Risk;

/// The most rows that the test looks at. A label party seldom knows more.
pub const MAX_ROWS: usize = 20_000;
/// The share at which a column is spelt out: the parts remove this share of the errors of guessing its
/// commonest bin, or explain this share of the variance of its ranks.
const MAX_SHARE: f64 = 0.98;

/// Names the feature that these rounded parts predict best, if they spell it out.
pub fn spelt_out(features: &[Feature], columns: &[&Column], rows: &[usize], parts: &[i64]) -> Option<String> {
    let share = |(feature, column): (&Feature, &&Column)| {
        let of_ranks = match &column.values {
            Values::Numbers(numbers) => rank_share(parts, rows.iter().map(|&row| numbers[row])),
            Values::Categories { .. } => 0.0,
        };
        (of_ranks.max(lambda(parts, &feature.bins.assign(&column.values, rows))), feature.name.clone())
    };
    let best = features.par_iter().zip(columns).map(share).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 >= MAX_SHARE).map(|best| best.1)
}

/// Names a feature that the parts of several classes spell out together. Each class's part is one equation in
/// a row's values.
pub fn spelt_out_together(
    features: &[Feature],
    columns: &[&Column],
    rows: &[usize],
    parts: &[Vec<i64>],
) -> Option<String> {
    if parts.len() < 2 || rows.len() <= 2 * parts.len() {
        return None;
    }
    let basis = Mat::from_fn(rows.len(), parts.len() + 1, |row, class| {
        parts.get(class).map_or(1.0, |parts| parts[row] as f64)
    })
    .qr()
    .compute_thin_Q();
    let hash = |row: usize| {
        parts.iter().fold(0i64, |hash, parts| hash.wrapping_mul(1_000_003).wrapping_add(parts[row]))
    };
    let combinations: Vec<_> = (0..rows.len()).map(hash).collect();
    let is_spelt_out = |(feature, column): &(&Feature, &&Column)| {
        let encoded = encoding::matrix(std::slice::from_ref(feature), &[column], rows);
        (basis.transpose() * &encoded).squared_norm_l2() >= MAX_SHARE * encoded.squared_norm_l2()
            || lambda(&combinations, &feature.bins.assign(&column.values, rows)) >= MAX_SHARE
    };
    features.iter().zip(columns).find(is_spelt_out).map(|(feature, _)| feature.name.clone())
}

/// Describes the exposure of a column. If it is the party's only one, no rounding helps.
pub fn exposure(learner: &str, column: &str, is_only: bool) -> Exposure {
    Exposure {
        risk: Risk::ColumnsFromScores,
        shown: format!(
            "this party's part of a score spells out {}, so {learner} would learn it for every person who \
             is scored",
            quoted(column)
        ),
        remedies: if is_only {
            "Add columns, set `bands_only` if the label is yes or no"
        } else {
            "Add columns, set a coarser `score_step`, set `bands_only` if the label is yes or no"
        }
        .into(),
    }
}

/// Finds the exposure of a sealed forest with so many joint trees. With one tree, the score identifies the
/// leaf for most rows; with five, the leaves for 2%; and with thirty, for none.
pub fn short_forest(learner: &str, trees: usize) -> Option<Exposure> {
    const MIN_TREES: usize = 5;
    (trees < MIN_TREES).then(|| Exposure {
        risk: Risk::ColumnsFromScores,
        shown: format!(
            "with {}, a score often names its leaves, so {learner} would learn the sides that people take \
             at this party's splits",
            count(trees, "joint tree")
        ),
        remedies: format!("Train {MIN_TREES} joint trees or more, set `bands_only`"),
    })
}

/// Finds the exposure of a feature party's sealed trees, if they have fewer paths than a total has values. A
/// tree without its splits hides nothing, unless it may be another partner's.
pub fn few_splits(learner: &str, trees: &[Tree], is_sole_partner: bool) -> Option<Exposure> {
    /// Five trees with three splits each have 2¹⁰ combinations of paths.
    const MIN_BITS: f64 = 10.0;
    let bits = |tree: &Tree| match tree.splits.len() {
        // A tree that the label party grew by itself has one leaf here.
        0 if !is_sole_partner && tree.leaves > 1 => 2.0,
        splits => (splits as f64 + 1.0).log2(),
    };
    (trees.iter().map(bits).sum::<f64>() < MIN_BITS).then(|| Exposure {
        risk: Risk::ColumnsFromScores,
        shown: format!(
            "with so few splits of this party's, a score often names its leaves, so {learner} would learn \
             the sides that people take at them"
        ),
        remedies: "Train more or deeper trees, set `bands_only`".into(),
    })
}

/// Computes Goodman and Kruskal's λ, with each row's bin guessed from the other rows that have its part. A
/// tie counts as wrong.
fn lambda(parts: &[i64], bins: &[u8]) -> f64 {
    let (mut cells, mut totals) = (HashMap::new(), [0usize; 256]);
    for (&part, &bin) in parts.iter().zip(bins) {
        *cells.entry((part, bin)).or_insert(0usize) += 1;
        totals[usize::from(bin)] += 1;
    }
    let mut largest_two = HashMap::new();
    for ((part, _), size) in cells {
        let [first, second] = largest_two.entry(part).or_insert([0, 0]);
        (*first, *second) = (size.max(*first), size.min(*first).max(*second));
    }
    let right: usize =
        largest_two.into_values().filter(|[first, second]| first - 1 > *second).map(|sizes| sizes[0]).sum();
    let commonest = totals.into_iter().max().unwrap_or(0);
    right.saturating_sub(commonest) as f64 / (bins.len() - commonest).max(1) as f64
}

/// Computes the square of Spearman's correlation, over the rows that have a value.
fn rank_share(parts: &[i64], values: impl Iterator<Item = f64>) -> f64 {
    let pairs = parts.iter().map(|&part| part as f64).zip(values).filter(|pair| !pair.1.is_nan());
    let (parts, values): (Vec<_>, Vec<_>) = pairs.unzip();
    let [parts, values] = [parts, values].map(centred_ranks);
    (parts.transpose() * &values).powi(2) / (parts.squared_norm_l2() * values.squared_norm_l2()).max(1.0)
}

/// Returns twice each value's mean rank, less that of the middle.
fn centred_ranks(values: Vec<f64>) -> Col<f64> {
    let mut sorted = values.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let twice = |value| {
        sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value)
    };
    values.into_iter().map(|value| twice(value) as f64 - sorted.len() as f64).collect()
}

#[cfg(test)]
mod tests {
    use super::{lambda, rank_share};

    #[test]
    fn the_share_of_ranks_is_spearmans_correlation_squared() {
        // One swap among five rows: 1 − 6·2/(5·24).
        let share = rank_share(&[1, 2, 3, 4, 50, 0], [0.1, 0.3, 0.2, 7.0, 8.0, f64::NAN].into_iter());
        assert!((share - 0.81).abs() < 1e-12);
        assert_eq!(rank_share(&[3, 3, 3], [1.0, 2.0, 3.0].into_iter()), 0.0);
    }

    #[test]
    fn lambda_is_the_share_of_errors_that_the_other_rows_remove() {
        let bins = [0, 0, 0, 0, 0, 0, 1, 1, 1, 1];
        assert_eq!(lambda(&[5, 5, 5, 5, 5, 5, 9, 9, 9, 9], &bins), 1.0);
        // One of the four errors stays.
        assert_eq!(lambda(&[5, 5, 5, 5, 5, 5, 5, 9, 9, 9], &bins), 0.75);
        // A part that occurs once says nothing of another row.
        assert_eq!(lambda(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], &bins), 0.0);
    }
}

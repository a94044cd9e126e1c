//! When a feature party's rounded part of a score spells out one of its columns.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Exposure;
use crate::job::Risk;
use crate::prepare::Feature;
use crate::table::Column;
use crate::words::quoted;

/// Rows that the test looks at. A label party seldom knows more.
pub const MAX_ROWS: usize = 20_000;
/// A column is spelt out if the parts remove this share of the errors of guessing its commonest bin.
const MAX_LAMBDA: f64 = 0.98;

/// The name of the feature that these rounded parts predict best, if they spell it out.
pub fn spelt_out(features: &[Feature], columns: &[&Column], rows: &[usize], parts: &[i64]) -> Option<String> {
    let lambda = |(feature, column): (&Feature, &&Column)| {
        (lambda(parts, &feature.bins.assign(&column.values, rows)), feature.name.clone())
    };
    let best = features.par_iter().zip(columns).map(lambda).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 >= MAX_LAMBDA).map(|best| best.1)
}

pub fn exposure(learner: &str, column: &str) -> Exposure {
    Exposure {
        risk: Risk::ColumnsFromScores,
        shown: format!(
            "this party's part of a score spells out {}, so {learner} would learn it for every person who is scored",
            quoted(column)
        ),
        ways_out: "Add columns, set a coarser `score_step`".into(),
    }
}

/// Goodman and Kruskal's λ, with each row's bin guessed from the other rows that have its part.
/// A tie counts as wrong.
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

#[cfg(test)]
mod tests {
    use super::lambda;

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

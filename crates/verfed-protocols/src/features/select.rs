//! The rules by which the label party drops columns. None drops one that its owner says to `keep`.

use std::ops::Range;

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;

use super::correlation::Correlations;
use super::drop_rule::DropRule;
use super::statistics::ColumnStatistics;

/// What is added to the diagonal. It is above the rounding in a correlation, so that a matrix with copies of
/// a column can be inverted.
const RIDGE: f64 = 1e-5;

/// Drops the columns whose information value is below `min_iv`.
pub fn by_information_value(columns: &mut [ColumnStatistics], min_iv: f64) {
    for column in
        columns.iter_mut().filter(|column| column.dropped.is_none() && !column.keep && column.iv < min_iv)
    {
        column.dropped = Some((DropRule::LowIv, String::new()));
    }
}

/// Drops all but the `top` columns by IV. Those to `keep` count towards `top`.
pub fn by_rank(columns: &mut [ColumnStatistics], top: usize) {
    for index in ranking(columns).into_iter().skip(top) {
        if !columns[index].keep {
            columns[index].dropped = Some((DropRule::NotTop, String::new()));
        }
    }
}

/// Goes through the columns from the highest IV down, and drops each that correlates too strongly with one
/// that has stayed.
pub fn by_correlation(columns: &mut [ColumnStatistics], correlations: &Correlations, limit: f64) {
    let mut stayed = Vec::new();
    for index in ranking(columns) {
        let with = |&other: &usize| (other, correlations.between(index, other));
        match stayed.iter().map(with).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())) {
            Some((other, r)) if r.abs() > limit && !columns[index].keep => {
                columns[index].dropped =
                    Some((DropRule::Correlated, format!("{r:.3} with {}", columns[other].name)));
            }
            _ => stayed.push(index),
        }
    }
}

/// Drops the column with the largest variance inflation factor, again and again, until none is too large.
pub fn by_variance_inflation(columns: &mut [ColumnStatistics], correlations: &Correlations, limit: f64) {
    loop {
        let left = ranking(columns);
        // A category's indicators add up to one, so its commonest level is left out as the reference.
        let independent = |span: &Range<usize>| span.start + usize::from(span.len() > 1)..span.end;
        let places: Vec<_> = left
            .iter()
            .flat_map(|&index| independent(&correlations.spans[index]).map(move |place| (index, place)))
            .collect();
        let entry =
            |i: usize, j: usize| correlations.matrix[(places[i].1, places[j].1)] + f64::from(i == j) * RIDGE;
        let inverse = Mat::from_fn(places.len(), places.len(), entry).partial_piv_lu().inverse();
        for &index in &left {
            let factors = (0..places.len()).filter(|&i| places[i].0 == index).map(|i| inverse[(i, i)].abs());
            columns[index].vif = Some(factors.fold(1.0, f64::max));
        }

        let vif = |index: usize| columns[index].vif.filter(|_| !columns[index].keep).unwrap_or(0.0);
        let largest = left.iter().map(|&index| vif(index)).fold(0.0, f64::max);
        // Of columns that are tied, as a pair of copies is, the one with less IV goes.
        let Some(&worst) = left.iter().rfind(|&&index| vif(index) > limit && vif(index) >= 0.999 * largest)
        else {
            return;
        };
        columns[worst].dropped = Some((DropRule::Inflated, format!("{:.1}", vif(worst))));
    }
}

/// Ranks the columns that are left: those to keep, and then by IV.
fn ranking(columns: &[ColumnStatistics]) -> Vec<usize> {
    let mut left: Vec<_> = (0..columns.len()).filter(|&index| columns[index].dropped.is_none()).collect();
    left.sort_by(|&a, &b| {
        columns[b].keep.cmp(&columns[a].keep).then(columns[b].iv.total_cmp(&columns[a].iv))
    });
    left
}

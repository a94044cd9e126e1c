//! The label party's ways to infer its partners' columns from their parts of scores.
//!
//! Each is given the true values of the first few rows, which stand for people whom it knows
//! otherwise, and returns its guess at every row.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use verfed_protocols::view::Batch;

/// Infers the columns from the parts of training. Each pass's parts are another linear view of a row, and the
/// known rows give the map back. Returns `None` unless the parts come for all rows at once.
pub(super) fn from_training_parts(parts: &[Batch], known: MatRef<f64>, rows: usize) -> Option<Mat<f64>> {
    if parts.is_empty() || parts.iter().any(|batch| batch.rows.len() < rows) {
        return None;
    }
    let mut views = Mat::from_fn(rows, parts.len() + 1, |_, _| 1.0);
    for (pass, batch) in parts.iter().enumerate() {
        for (&row, &part) in batch.rows.iter().zip(&batch.values) {
            views[(row, pass)] = part;
        }
    }
    Some(&views * least_squares(views.subrows(0, known.nrows()), known)?)
}

/// Infers the columns from the parts of final scores. One part is one equation, so this also takes a list of
/// the rows that occur, without their ids. The known rows give the weights, and each part picks the commonest
/// listed row that fits it to within the rounding, or else the nearest.
pub(super) fn from_scored_parts(
    parts: &[f64],
    step: f64,
    known: MatRef<f64>,
    listed: MatRef<f64>,
) -> Option<Mat<f64>> {
    let weights =
        least_squares(known, MatRef::from_column_major_slice(&parts[..known.nrows()], known.nrows(), 1))?;
    let predicted = listed * weights;
    let mut candidates: Vec<_> =
        distinct_rows(listed).into_iter().map(|(row, count)| (predicted[(row, 0)], count, row)).collect();
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.2.cmp(&b.2)));
    let pick = |&part: &f64| {
        let [low, high] =
            [part - step / 2.0, part + step / 2.0].map(|edge| candidates.partition_point(|c| c.0 < edge));
        let neighbours = &candidates[low.saturating_sub(1)..candidates.len().min(high + 1)];
        let nearest = || neighbours.iter().min_by(|a, b| (a.0 - part).abs().total_cmp(&(b.0 - part).abs()));
        candidates[low..high]
            .iter()
            .max_by_key(|candidate| candidate.1)
            .or_else(nearest)
            .map(|candidate| candidate.2)
    };
    let picks: Vec<_> = parts.iter().map(pick).collect::<Option<_>>()?;
    Some(Mat::from_fn(parts.len(), listed.ncols(), |row, column| listed[(picks[row], column)]))
}

/// Guesses the commonest of the listed rows for everyone, which needs no view.
pub(super) fn commonest(listed: MatRef<f64>, rows: usize) -> Mat<f64> {
    let best =
        distinct_rows(listed).into_iter().max_by_key(|&(row, count)| (count, row)).map_or(0, |(row, _)| row);
    Mat::from_fn(rows, listed.ncols(), |_, column| listed[(best, column)])
}

/// Returns the first index of each distinct row, and how often it occurs.
pub(super) fn distinct_rows(listed: MatRef<f64>) -> Vec<(usize, usize)> {
    let mut counts = HashMap::new();
    for (index, row) in listed.row_iter().enumerate() {
        let bits: Vec<_> = row.iter().map(|value| value.to_bits()).collect();
        counts.entry(bits).or_insert((index, 0)).1 += 1;
    }
    counts.into_values().collect()
}

/// Finds the least-squares solution of least norm. Later passes differ from earlier ones only in their last
/// digits, so nothing above the rounding of the parts may be cut off.
fn least_squares(a: MatRef<f64>, b: MatRef<f64>) -> Option<Mat<f64>> {
    let svd = a.thin_svd().ok()?;
    let mut projected = svd.U().transpose() * b;
    for (mut row, &value) in projected.row_iter_mut().zip(svd.S().column_vector().iter()) {
        row *= if value > 1e-13 * svd.S()[0] { 1.0 / value } else { 0.0 };
    }
    Some(svd.V() * projected)
}

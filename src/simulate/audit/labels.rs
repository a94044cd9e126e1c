//! A feature party's ways to infer labels. Each sees its view and its own columns, never the labels.
//!
//! Each returns a score for each training row, above zero where it guesses a positive.

use faer::Mat;
use verfed_core::Result;
use verfed_data::algebra::dot;
use verfed_data::objective::{Objective, sigmoid};
use verfed_protocols::linear;
use verfed_protocols::view::{Batch, View};

/// The number of conjugate gradient steps. More steps fit the drift of the residuals between epochs, and find
/// no more signs.
const SOLVER_STEPS: usize = 40;

/// The WOE of each training row.
pub type WoeColumn = Vec<f64>;

/// Infers labels from the signs of residuals. A residual is negative where the label is 1. Adding up a row's
/// residuals averages noise away.
pub(super) fn from_residual_signs(view: &View, rows: usize) -> Option<Vec<f64>> {
    let mut scores = vec![0.0; rows];
    for Batch { rows, values } in &view.residuals {
        for (&row, residual) in rows.iter().zip(values) {
            scores[row] -= residual;
        }
    }
    (!view.residuals.is_empty()).then_some(scores)
}

/// Infers labels from mini-batch gradients. Each gradient is a few equations in one batch's residuals. A
/// row's residual changes little between epochs, and meets other rows each time, so all the equations are
/// solved as one system, by conjugate gradients on its least squares.
pub(super) fn from_stacked_gradients(view: &View, columns: &Mat<f64>) -> Option<Vec<f64>> {
    view.gradients.first()?;
    let (rows, width) = columns.shape();
    // Rows of unit length make the system far better conditioned, and keep every sign.
    let unit_row = |row| columns.row(row).iter().map(move |x| x / columns.row(row).norm_l2().max(1e-9));
    let x: Vec<f64> = (0..rows).flat_map(unit_row).collect();
    let spread = |sums: &[f64], batch: &Batch, out: &mut [f64]| {
        for &row in &batch.rows {
            out[row] += dot(&x[row * width..][..width], sums);
        }
    };
    let normal = |residuals: &[f64]| {
        let mut out = vec![0.0; rows];
        for batch in &view.gradients {
            let mut sums = vec![0.0; width];
            for &row in &batch.rows {
                for (sum, x) in sums.iter_mut().zip(&x[row * width..]) {
                    *sum += x * residuals[row];
                }
            }
            spread(&sums, batch, &mut out);
        }
        out
    };

    let (mut scores, mut error) = (vec![0.0; rows], vec![0.0; rows]);
    for batch in &view.gradients {
        spread(&batch.values, batch, &mut error);
    }
    let mut direction = error.clone();
    for _ in 0..SOLVER_STEPS {
        let (image, before) = (normal(&direction), dot(&error, &error));
        let step = before / dot(&direction, &image);
        if !step.is_finite() {
            break;
        }
        for (score, d) in scores.iter_mut().zip(&direction) {
            *score -= step * d;
        }
        for (error, image) in error.iter_mut().zip(&image) {
            *error -= step * image;
        }
        let carry = dot(&error, &error) / before;
        for (d, error) in direction.iter_mut().zip(&error) {
            *d = error + carry * *d;
        }
    }
    Some(scores)
}

/// Finds the most even spread of probabilities that has the received sums and the known base rate. Where only
/// one set of labels has those sums, as linear programming would find, it tends to that set.
pub(super) fn from_sums(view: &View, columns: &Mat<f64>, base_rate: f64) -> Result<Option<Vec<f64>>> {
    let ones = columns.nrows() as f64 * (0.5 - base_rate);
    view.label_sums
        .as_ref()
        .map(|sums| linear::scores_from_sums(columns, [&sums[..], &[ones]].concat(), Objective::Logistic))
        .transpose()
}

/// Infers labels as [`from_sums`] does, from the WOE of the party's bins, which gives each one's positives.
pub(super) fn from_woe(columns: &[WoeColumn], base_rate: f64) -> Result<Option<Vec<f64>>> {
    let Some(rows) = columns.first().map(Vec::len) else { return Ok(None) };
    let prior = (base_rate / (1.0 - base_rate)).ln();
    let (mut indicators, mut sums) = (Vec::new(), Vec::new());
    for column in columns {
        // Pooled bins share a value. The first is left out, since the others and the total imply it.
        let mut values = column.clone();
        values.sort_by(f64::total_cmp);
        for bin in values.chunk_by(|a, b| a == b).skip(1) {
            let (size, share) = (bin.len() as f64, bin.len() as f64 / rows as f64);
            let scale = (share * (1.0 - share)).sqrt();
            sums.push(size * (base_rate - sigmoid(prior + bin[0])) / scale);
            indicators.push((column, bin[0], share, scale));
        }
    }
    let matrix = Mat::from_fn(rows, indicators.len(), |row, index| {
        let (column, value, share, scale) = indicators[index];
        (f64::from(column[row] == value) - share) / scale
    });
    sums.push(rows as f64 * (0.5 - base_rate));
    linear::scores_from_sums(&matrix, sums, Objective::Logistic).map(Some)
}

/// Infers labels from the party's own part of the finished model, on top of the base rate.
pub(super) fn from_own_parts(columns: &Mat<f64>, weights: &[f64], base_rate: f64) -> Vec<f64> {
    let prior = (base_rate / (1.0 - base_rate)).ln();
    (columns * faer::ColRef::from_slice(weights)).iter().map(|part| part + prior).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use verfed_testing::generator;

    use super::*;

    #[test]
    fn sums_give_every_label_away_at_two_rows_a_column_and_few_at_twenty() {
        for (width, range) in [(130, 1.0..=1.0), (10, 0.5..=0.7)] {
            let mut rng = generator(1);
            let labels: Vec<bool> = (0..200).map(|_| rng.random()).collect();
            let columns = Mat::from_fn(200, width, |_, _| rng.random_range(-1.7..1.7));
            let sum =
                |column| (0..200).map(|row| columns[(row, column)] * (0.5 - f64::from(labels[row]))).sum();
            let view = View { label_sums: Some((0..width).map(sum).collect()), ..View::default() };
            let base_rate = labels.iter().filter(|&&label| label).count() as f64 / 200.0;
            let scores = from_sums(&view, &columns, base_rate).unwrap().unwrap();
            let right = scores.iter().zip(&labels).filter(|&(&score, &label)| (score > 0.0) == label).count();
            assert!(range.contains(&(right as f64 / 200.0)), "{right} with {width} columns");
        }
    }
}

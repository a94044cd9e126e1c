//! Clipping each row of a party's encoded columns to a norm.

use faer::Mat;

use super::{Feature, sources};
use crate::table::Column;

/// Computes the factor that brings each of these rows within `norm`.
pub fn clip_factors(features: &[Feature], columns: &[&Column], rows: &[usize], norm: f64) -> Vec<f64> {
    let (mut squares, mut encoded) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
    for (feature, values, index) in sources(features, columns) {
        feature.encode(values, index, rows, &mut encoded);
        for (sum, value) in squares.iter_mut().zip(&encoded) {
            *sum += value * value;
        }
    }
    squares.into_iter().map(|squares: f64| (norm / squares.sqrt()).min(1.0)).collect()
}

/// Multiplies each row by its factor.
pub fn scale_rows(matrix: &mut Mat<f64>, factors: &[f64]) {
    for column in 0..matrix.ncols() {
        for (value, factor) in matrix.col_as_slice_mut(column).iter_mut().zip(factors) {
            *value *= factor;
        }
    }
}

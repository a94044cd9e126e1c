//! Linear algebra on slices.

use faer::ColRef;

/// The inner product of two vectors.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    ColRef::from_slice(a).transpose() * ColRef::from_slice(b)
}

/// Adds up the first `rows` entries of these columns, each times its weight.
pub fn combination(columns: &[&[f64]], weights: &[f64], rows: usize) -> Vec<f64> {
    // The sums are computed in chunks that stay in cache.
    const RUN: usize = 2048;
    let mut sums = vec![0.0; rows];
    for (run, sums) in sums.chunks_mut(RUN).enumerate() {
        for (column, weight) in columns.iter().zip(weights) {
            for (sum, value) in sums.iter_mut().zip(&column[run * RUN..]) {
                *sum += weight * value;
            }
        }
    }
    sums
}

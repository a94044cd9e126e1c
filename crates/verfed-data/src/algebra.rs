//! Linear algebra on slices.

use faer::ColRef;

/// The inner product of two vectors.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    ColRef::from_slice(a).transpose() * ColRef::from_slice(b)
}

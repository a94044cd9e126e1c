//! Whitening: a change of variables that preconditions the optimiser.

use faer::{Mat, Side};

/// A change of variables under which a block's own curvature at its starting weights is the identity. It
/// takes correlated and one-hot columns from dozens of passes to a handful.
pub(super) struct Whitening {
    /// The Cholesky factor `L` of the curvature.
    factor: Mat<f64>,
}

impl Whitening {
    /// Factors a block's curvature, which must be positive definite.
    pub fn new(curvature: &Mat<f64>) -> Self {
        Self {
            factor: curvature.llt(Side::Lower).expect("a ridge makes it positive definite").L().to_owned(),
        }
    }

    /// Turns a whitened position into weights: `L⁻ᵀ·position`.
    pub fn weights(&self, position: &[f64]) -> Vec<f64> {
        let mut weights = position.to_vec();
        self.factor
            .transpose()
            .solve_upper_triangular_in_place(faer::ColMut::from_slice_mut(&mut weights).as_mat_mut());
        weights
    }

    /// Undoes [`weights`](Self::weights): `Lᵀ·weights`.
    pub fn position(&self, weights: &[f64]) -> Vec<f64> {
        (self.factor.transpose() * faer::ColRef::from_slice(weights)).iter().copied().collect()
    }

    /// Whitens a gradient: `L⁻¹·gradient`.
    pub fn gradient(&self, mut gradient: Vec<f64>) -> Vec<f64> {
        self.factor.solve_lower_triangular_in_place(faer::ColMut::from_slice_mut(&mut gradient).as_mat_mut());
        gradient
    }
}

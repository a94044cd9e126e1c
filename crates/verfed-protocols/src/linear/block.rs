//! One party's block of the problem: its columns, its penalty, and its whitening.

use faer::Mat;
use verfed_data::algebra::{combination, dot};
use verfed_data::objective::Objective;

use super::task::Fit;
use super::whitening::Whitening;
use crate::journal::Pass;

/// Returns the penalty that matches scikit-learn's `C = 1`, for as many true labels as would carry the same
/// information as these.
pub fn default_penalty(rows: usize, objective: Objective) -> f64 {
    1.0 / (rows as f64 * objective.information())
}

pub(super) struct Block<'a> {
    columns: &'a Mat<f64>,
    /// How many of the first rows it covers.
    rows: usize,
    /// A last column of ones, if this party has the intercept.
    ones: Option<Vec<f64>>,
    /// How many weights of interactions follow those of the columns and the intercept.
    interactions: usize,
    l2: f64,
    /// The noisy `Xᵀy` that stands in for the labels. No labels may have it, so the intercept is penalised too.
    label_sums: Option<&'a [f64]>,
    pub objective: Objective,
}

/// The least ridge in the whitening. It keeps that finite for nearly collinear columns under a tiny penalty.
const MIN_RIDGE: f64 = 1e-6;
/// The rows that are weighted at a time, for a curvature.
const GRAM_ROWS: usize = 4096;

impl<'a> Block<'a> {
    pub fn new(columns: &'a Mat<f64>, intercept: bool, l2: Option<f64>, objective: Objective) -> Self {
        let rows = columns.nrows();
        Self {
            columns,
            rows,
            ones: intercept.then(|| vec![1.0; rows]),
            interactions: 0,
            label_sums: None,
            l2: l2.unwrap_or(default_penalty(rows, objective)),
            objective,
        }
    }

    pub fn with_interactions(self, interactions: usize) -> Self {
        Self { interactions, ..self }
    }

    pub fn with_label_sums(self, label_sums: Option<&'a [f64]>) -> Self {
        Self { label_sums, ..self }
    }

    /// Returns the block of the first `rows` rows, under the same penalty.
    pub fn sample(&self, rows: usize) -> Self {
        Self { rows, ones: self.ones.as_ref().map(|_| vec![1.0; rows]), ..*self }
    }

    pub fn is_penalised(&self) -> bool {
        self.l2 > 0.0
    }

    /// Returns the number of weights.
    pub fn dimension(&self) -> usize {
        self.width() + self.interactions
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns the number of columns, with the intercept's.
    pub fn width(&self) -> usize {
        self.columns.ncols() + usize::from(self.ones.is_some())
    }

    pub fn column(&self, index: usize) -> &[f64] {
        match &self.ones {
            Some(ones) if index == self.columns.ncols() => ones,
            _ => &self.columns.col_as_slice(index)[..self.rows],
        }
    }

    pub fn columns(&self) -> Vec<&[f64]> {
        (0..self.width()).map(|index| self.column(index)).collect()
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.rows()).collect()
    }

    /// Computes this party's part of these rows' scores.
    pub fn parts(&self, weights: &[f64], rows: &[usize]) -> Vec<f64> {
        let mut parts = vec![0.0; rows.len()];
        for (index, weight) in weights[..self.width()].iter().enumerate() {
            let column = self.column(index);
            for (part, &row) in parts.iter_mut().zip(rows) {
                *part += weight * column[row];
            }
        }
        parts
    }

    /// Computes this party's part of every row's score, interactions aside.
    pub fn all_parts(&self, weights: &[f64]) -> Vec<f64> {
        combination(&self.columns(), weights, self.rows)
    }

    /// Computes `Xᵀ·residuals` over all rows.
    pub fn full_gradient(&self, residuals: &[f64]) -> Vec<f64> {
        self.columns().into_iter().map(|column| dot(column, residuals)).collect()
    }

    /// Computes this party's part of every row's score under a fit, interactions aside.
    pub fn fitted_parts(&self, fit: &Fit) -> Vec<f64> {
        self.all_parts(&[&fit.weights[..], &[fit.intercept]].concat())
    }

    /// Computes `Xᵀ·residuals` over these rows.
    pub fn gradient(&self, residuals: &[f64], rows: &[usize]) -> Vec<f64> {
        let sum =
            |column: &[f64]| rows.iter().zip(residuals).map(|(&row, residual)| column[row] * residual).sum();
        (0..self.width()).map(|index| sum(self.column(index))).collect()
    }

    /// Turns sums over that many rows into the objective: their mean, plus the penalty.
    pub fn penalised_mean(&self, mut pass: Pass, weights: &[f64], rows: usize) -> Pass {
        let intercept = self.columns.ncols()..self.width();
        for ((slope, weight), sum) in
            pass.gradient.iter_mut().zip(weights).zip(self.label_sums.unwrap_or_default())
        {
            *slope -= sum;
            pass.loss -= weight * sum;
        }
        pass.loss /= rows as f64;
        for (index, (slope, weight)) in pass.gradient.iter_mut().zip(weights).enumerate() {
            let l2 = if intercept.contains(&index) && self.label_sums.is_none() { 0.0 } else { self.l2 };
            *slope = *slope / rows as f64 + l2 * weight;
            pass.loss += l2 / 2.0 * weight * weight;
        }
        pass
    }

    /// Whitens by the curvature at zero weights.
    pub fn whitening(&self) -> Whitening {
        let columns = self.columns.subrows(0, self.rows);
        let (gram, rows) = (columns.transpose() * columns, self.rows as f64);
        let weight = self.objective.initial_curvature();
        // The columns are centred, so the intercept is orthogonal to them. An interaction is taken to be.
        let curvature = Mat::from_fn(self.dimension(), self.dimension(), |i, j| {
            if i.max(j) < gram.ncols() {
                weight * gram[(i, j)] / rows + f64::from(i == j) * self.l2.max(weight * MIN_RIDGE)
            } else {
                f64::from(i == j) * (weight + f64::from(i >= self.width()) * self.l2)
            }
        });
        Whitening::new(&curvature)
    }

    /// Whitens by the curvature at these weights, as if they gave the whole score. It is scaled to the mean
    /// that the other blocks assume.
    pub fn whitening_at(&self, weights: &[f64]) -> Whitening {
        let (parts, columns, width) = (self.all_parts(weights), self.columns(), self.width());
        let curvatures: Vec<_> =
            parts.iter().map(|&part| self.objective.curvature(part).max(f64::EPSILON)).collect();
        let mut gram = Mat::<f64>::zeros(width, width);
        for (run, curvatures) in curvatures.chunks(GRAM_ROWS).enumerate() {
            let roots: Vec<_> = curvatures.iter().map(|curvature| curvature.sqrt()).collect();
            let weighted = Mat::from_fn(roots.len(), width, |row, column| {
                roots[row] * columns[column][run * GRAM_ROWS + row]
            });
            gram += weighted.transpose() * &weighted;
        }
        let weight = self.objective.initial_curvature();
        let scale = weight / curvatures.iter().sum::<f64>();
        let ridge = (scale * self.l2 * self.rows as f64).max(weight * MIN_RIDGE);
        Whitening::new(&Mat::from_fn(self.dimension(), self.dimension(), |i, j| match i.max(j) {
            last if last >= width => f64::from(i == j) * (weight + ridge),
            last => {
                scale * gram[(i, j)]
                    + f64::from(i == j) * if last < self.columns.ncols() { ridge } else { weight * MIN_RIDGE }
            }
        }))
    }

    pub fn fit(&self, mut weights: Vec<f64>, losses: Vec<f64>, converged: Option<bool>) -> Fit {
        let interactions = weights.split_off(self.width());
        let intercept = self.ones.as_ref().and_then(|_| weights.pop()).unwrap_or(0.0);
        Fit { weights, intercept, interaction_weights: interactions, losses, converged }
    }
}

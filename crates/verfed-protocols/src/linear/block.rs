//! One party's block of the problem: its columns, its penalty, and its whitening.

use faer::Mat;
use verfed_data::algebra::{combination, dot};
use verfed_data::objective::Objective;
use verfed_data::target::Target;

use super::hazard::{Cumulative, Hazard, PIECES};
use super::task::Fit;
use super::whitening::Whitening;
use crate::journal::Pass;
use crate::units::Units;

/// Returns the penalty that matches scikit-learn's `C = 1`, for as many true labels as would carry the same
/// information as these.
pub fn default_penalty(rows: usize, objective: Objective, units: Units) -> f64 {
    1.0 / (rows as f64 * units.mean_weight() * objective.information())
}

/// One party's columns and penalty, from which it computes its parts of the scores and its gradient.
pub(super) struct Block<'a> {
    columns: &'a Mat<f64>,
    /// How many of the first rows it covers.
    rows: usize,
    /// A last column of ones, if this party has the intercept.
    ones: Option<Vec<f64>>,
    /// The baseline hazard, whose pieces take the intercept's place in a survival model.
    hazard: Option<&'a Hazard>,
    /// How many weights of interactions follow those of the columns and the intercept.
    interactions: usize,
    l2: f64,
    /// The noisy `Xᵀy` that stands in for the labels. It may lie outside what any real labels could give, so
    /// the intercept is penalised too.
    label_sums: Option<&'a [f64]>,
    pub objective: Objective,
}

/// The least ridge in the whitening, which keeps it finite for nearly collinear columns under a tiny penalty.
const MIN_RIDGE: f64 = 1e-6;
/// The number of rows that are weighted at a time when a curvature matrix is computed.
const GRAM_ROWS: usize = 4096;

impl<'a> Block<'a> {
    pub fn new(
        columns: &'a Mat<f64>,
        intercept: bool,
        l2: Option<f64>,
        objective: Objective,
        units: Units,
    ) -> Self {
        let rows = columns.nrows();
        Self {
            columns,
            rows,
            ones: intercept.then(|| vec![1.0; rows]),
            hazard: None,
            interactions: 0,
            label_sums: None,
            l2: units.curvature(l2.unwrap_or(default_penalty(rows, objective, units))),
            objective,
        }
    }

    pub fn with_interactions(self, interactions: usize) -> Self {
        Self { interactions, ..self }
    }

    pub fn with_hazard(self, hazard: Option<&'a Hazard>) -> Self {
        Self { hazard, ..self }
    }

    pub fn with_label_sums(self, label_sums: Option<&'a [f64]>) -> Self {
        Self { label_sums, ..self }
    }

    /// Returns the block of the first `rows` rows, under the same penalty.
    pub fn sample(&self, rows: usize) -> Self {
        Self { rows, ones: self.ones.as_ref().map(|_| vec![1.0; rows]), ..*self }
    }

    pub fn penalty(&self) -> f64 {
        self.l2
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

    /// Returns the number of columns, counting the intercept or the pieces of the baseline hazard.
    pub fn width(&self) -> usize {
        self.columns.ncols() + usize::from(self.ones.is_some()) + self.hazard.map_or(0, |_| PIECES)
    }

    pub fn column(&self, index: usize) -> &[f64] {
        match &self.ones {
            Some(ones) if index == self.columns.ncols() => ones,
            _ => &self.columns.col_as_slice(index)[..self.rows],
        }
    }

    /// Lists the columns that do not depend on the weights.
    pub fn columns(&self) -> Vec<&[f64]> {
        (0..self.columns.ncols() + usize::from(self.ones.is_some())).map(|index| self.column(index)).collect()
    }

    /// Computes the cumulative hazards at these weights, if this party has a baseline hazard.
    pub fn cumulative(&self, weights: &[f64], target: Option<&Target>) -> Option<Cumulative<'a>> {
        Some(self.hazard?.at(&weights[self.columns.ncols()..self.width()], target?))
    }

    /// Lists the columns whose sums with the residuals are the gradient.
    pub fn columns_with<'c>(&'c self, cumulative: Option<&'c Cumulative>) -> Vec<&'c [f64]> {
        self.columns()
            .into_iter()
            .chain(cumulative.into_iter().flat_map(Cumulative::proportions).map(Vec::as_slice))
            .collect()
    }

    /// Adds the baseline hazard's extra slopes, which turns a survival model's sums of residuals into its
    /// gradient.
    pub fn add_slopes(&self, gradient: &mut [f64], cumulative: Option<&Cumulative>) {
        for (sum, slope) in gradient
            .iter_mut()
            .skip(self.columns.ncols())
            .zip(cumulative.into_iter().flat_map(|cumulative| &cumulative.slopes))
        {
            *sum += slope;
        }
    }

    /// Returns the weights that a fit by the label party alone starts from.
    pub fn first_weights(&self, target: &Target) -> Vec<f64> {
        let mut weights = vec![0.0; self.columns.ncols()];
        weights.extend(self.hazard.into_iter().flat_map(|hazard| hazard.start(target)));
        weights.resize(self.dimension(), 0.0);
        weights
    }

    /// Makes a pass in which this party's part is the whole score. Also returns the residuals.
    pub fn pass_alone(&self, weights: &[f64], target: &Target) -> (Pass, Vec<f64>) {
        let cumulative = self.cumulative(weights, Some(target));
        let (cumulative, rows) = (cumulative.as_ref(), self.all_rows());
        let (residuals, loss) = self.objective.residuals(
            &self.all_parts(weights),
            cumulative.map_or(target, |cumulative| &cumulative.target),
            &rows,
        );
        let mut gradient = self.full_gradient(&residuals);
        gradient.extend(cumulative.into_iter().flat_map(|cumulative| cumulative.sums(|row| residuals[row])));
        self.add_slopes(&mut gradient, cumulative);
        gradient.resize(self.dimension(), 0.0);
        (Pass { gradient, loss: loss + cumulative.map_or(0.0, |cumulative| cumulative.loss) }, residuals)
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
    pub fn whitening_at(&self, weights: &[f64], target: &Target) -> Whitening {
        let cumulative = self.cumulative(weights, Some(target));
        let (columns, width) = (self.columns_with(cumulative.as_ref()), self.width());
        let target = cumulative.as_ref().map_or(target, |cumulative| &cumulative.target);
        let curvature = |(row, part)| {
            (target.weight(row) * self.objective.curvature(part + target.offset(row))).max(f64::EPSILON)
        };
        let curvatures: Vec<_> = self.all_parts(weights).into_iter().enumerate().map(curvature).collect();
        let mut gram = Mat::<f64>::zeros(width, width);
        for (run, curvatures) in curvatures.chunks(GRAM_ROWS).enumerate() {
            let roots: Vec<_> = curvatures.iter().map(|curvature| curvature.sqrt()).collect();
            let weighted = Mat::from_fn(roots.len(), width, |row, column| {
                roots[row] * columns[column][run * GRAM_ROWS + row]
            });
            gram += weighted.transpose() * &weighted;
        }
        // The loss has no product of two pieces' hazards.
        for piece in (self.columns.ncols()..width).filter(|_| self.hazard.is_some()) {
            gram.col_as_slice_mut(piece)[self.columns.ncols()..].fill(0.0);
            gram[(piece, piece)] = dot(columns[piece], &curvatures);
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

    /// Splits the optimiser's vector of weights into the fields of a [`Fit`].
    pub fn fit(&self, mut weights: Vec<f64>, losses: Vec<f64>, converged: Option<bool>) -> Fit {
        let interactions = weights.split_off(self.width());
        let intercept = self.ones.as_ref().and_then(|_| weights.pop()).unwrap_or(0.0);
        let hazards = weights.split_off(self.columns.ncols());
        Fit { weights, intercept, hazards, interaction_weights: interactions, losses, converged }
    }
}

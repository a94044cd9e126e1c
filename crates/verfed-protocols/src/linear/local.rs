//! Fits that one party makes by itself.

use faer::Mat;
use verfed_core::Result;
use verfed_data::algebra::dot;
use verfed_data::objective::{Objective, sigmoid, softplus};
use verfed_data::target::Target;

use super::block::Block;
use super::lbfgs::Oracle;
use super::optimise::{Passes, optimise};
use super::rarity::Rarity;
use super::settings::Settings;
use super::task::Fit;
use crate::journal::Pass;

const MAX_PASSES: usize = 500;

/// Fits the same kind of model on the label party's columns alone.
pub fn fit_alone(settings: &Settings, columns: &Mat<f64>, target: &Target) -> Result<Fit> {
    let Target::Binary(labels) = target;
    let block = Block::new(columns, settings.intercept, settings.l2, Objective::Logistic);
    let residuals: Vec<_> = labels.iter().map(|&label| 0.5 - f64::from(label)).collect();
    optimise(
        &mut Local { block: &block, gradient_at_zero: block.gradient(&residuals, &block.all_rows()) },
        &block,
        Passes::Local,
        Rarity::of_plain(labels),
        MAX_PASSES,
    )
}

/// Computes each row's score under the almost unpenalised model that has these `Xᵀ(1/2 − y)`, the last of
/// them for a column of ones.
pub fn scores_from_sums(columns: &Mat<f64>, gradient_at_zero: Vec<f64>) -> Result<Vec<f64>> {
    let block = Block::new(columns, true, Some(1e-9), Objective::Logistic);
    let fit = optimise(
        &mut Local { block: &block, gradient_at_zero },
        &block,
        Passes::Local,
        Rarity::ORDINARY,
        MAX_PASSES,
    )?;
    Ok(block.fitted_parts(&fit))
}

/// The oracle of a fit at one party. Plain logistic regression depends on the labels only through `Xᵀ(1/2 −
/// y)`.
struct Local<'a> {
    block: &'a Block<'a>,
    gradient_at_zero: Vec<f64>,
}

impl Oracle for Local<'_> {
    fn evaluate(&mut self, weights: &[f64], _: f64) -> Result<Pass> {
        let (block, rows) = (self.block, self.block.all_rows());
        let scores = block.parts(weights, &rows);
        let mut gradient =
            block.gradient(&scores.iter().map(|&score| sigmoid(score) - 0.5).collect::<Vec<_>>(), &rows);
        for (slope, constant) in gradient.iter_mut().zip(&self.gradient_at_zero) {
            *slope += constant;
        }
        let even: f64 = scores.iter().map(|&score| softplus(score) - score / 2.0).sum();
        let sums = Pass { gradient, loss: even + dot(weights, &self.gradient_at_zero) };
        Ok(block.penalised_mean(sums, weights, rows.len()))
    }

    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>> {
        Ok(shares)
    }

    fn advance(&self, _: f64) {}
}

//! Fits that one party makes by itself.

use faer::Mat;

use super::block::Block;
use super::{Fit, Pass, Protocol, Rarity, dot, lbfgs};
use crate::context::Context;
use crate::error::Result;
use crate::job::ModelSettings;
use crate::likelihood::{Likelihood, sigmoid, softplus};

const MAX_PASSES: usize = 500;

/// Plain logistic regression depends on the labels only through `Xᵀ(1/2 − y)`.
struct Local {
    gradient_at_zero: Vec<f64>,
}

/// The same kind of model on the label party's columns alone.
pub fn fit_alone(settings: &ModelSettings, columns: &Mat<f64>, labels: &[bool]) -> Result<Fit> {
    let block = Block::new(columns, settings.intercept, settings.l2, Likelihood::Plain);
    let residuals: Vec<_> = labels.iter().map(|&label| 0.5 - f64::from(label)).collect();
    lbfgs::minimise(
        &mut Local { gradient_at_zero: block.gradient(&residuals, &block.all_rows()) },
        &block,
        Rarity::of_plain(labels),
        MAX_PASSES,
    )
}

/// Each row's score under the all but unpenalised model that has these `Xᵀ(1/2 − y)`, the last of
/// them for a column of ones.
pub fn scores_from_sums(columns: &Mat<f64>, gradient_at_zero: Vec<f64>) -> Result<Vec<f64>> {
    let block = Block::new(columns, true, Some(1e-9), Likelihood::Plain);
    let fit = lbfgs::minimise(&mut Local { gradient_at_zero }, &block, Rarity::ORDINARY, MAX_PASSES)?;
    Ok(block.fitted_parts(&fit))
}

impl Protocol for Local {
    fn pass(&mut self, block: &Block, weights: &[f64], _: f64) -> Result<Pass> {
        let rows = block.all_rows();
        let scores = block.parts(weights, &rows);
        let mut gradient =
            block.gradient(&scores.iter().map(|&score| sigmoid(score) - 0.5).collect::<Vec<_>>(), &rows);
        gradient.iter_mut().zip(&self.gradient_at_zero).for_each(|(slope, constant)| *slope += constant);
        let even: f64 = scores.iter().map(|&score| softplus(score) - score / 2.0).sum();
        Ok(Pass { gradient, loss: even + dot(weights, &self.gradient_at_zero) })
    }

    fn context(&mut self) -> Option<&mut Context> {
        None
    }
}

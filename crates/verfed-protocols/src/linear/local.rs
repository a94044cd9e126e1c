//! Fits that one party makes by itself.

use faer::Mat;
use verfed_core::Result;
use verfed_data::algebra::dot;
use verfed_data::objective::Objective;
use verfed_data::target::Target;

use super::block::Block;
use super::lbfgs::{Oracle, State};
use super::optimise::{Passes, criteria, optimise};
use super::rarity::Rarity;
use super::settings::Settings;
use super::task::Fit;

use crate::journal::Pass;

const MAX_PASSES: usize = 500;

/// Fits the same kind of model on the label party's columns alone.
pub fn fit_alone(settings: &Settings, columns: &Mat<f64>, target: &Target) -> Result<Fit> {
    let block = Block::new(columns, settings.intercept, settings.l2, Objective::Logistic);
    let (state, converged) = minimise(&block, target, &[], Rarity::of_plain(target.classes()))?;
    Ok(block.fit(state.weights, state.losses, Some(converged)))
}

/// Computes each row's score under the almost unpenalised model that has these `Xᵀ(1/2 − y)`, the last of
/// them for a column of ones. Logistic regression depends on the labels only through those.
pub fn scores_from_sums(columns: &Mat<f64>, sums: Vec<f64>) -> Result<Vec<f64>> {
    let block = Block::new(columns, true, Some(1e-9), Objective::Logistic);
    let halves = block.full_gradient(&vec![0.5; block.rows()]);
    let slopes: Vec<_> = sums.iter().zip(halves).map(|(sum, half)| sum - half).collect();
    let negatives = Target::Binary(vec![false; block.rows()]);
    let (state, _) = minimise(&block, &negatives, &slopes, Rarity::ORDINARY)?;
    Ok(block.all_parts(&state.weights))
}

/// Finds the weights that are best for the label party's block by itself. Those of interactions stay zero.
pub(super) fn own_model(block: &Block, target: &Target, rarity: Rarity) -> Result<Vec<f64>> {
    Ok(minimise(block, target, &[], rarity)?.0.weights)
}

fn minimise(block: &Block, target: &Target, slopes: &[f64], rarity: Rarity) -> Result<(State, bool)> {
    let mut oracle = Local { block, target, rows: block.all_rows(), slopes };
    let start = State { weights: vec![0.0; block.dimension()], ..State::default() };
    optimise(&mut oracle, &block.whitening(), criteria(block, Passes::Local, rarity, MAX_PASSES), start)
}

/// The oracle of a fit at one party.
struct Local<'a> {
    block: &'a Block<'a>,
    target: &'a Target,
    rows: Vec<usize>,
    /// A linear term that is added to the summed loss, if it is not empty.
    slopes: &'a [f64],
}

impl Oracle for Local<'_> {
    fn evaluate(&mut self, weights: &[f64], _: f64) -> Result<Pass> {
        let block = self.block;
        let (residuals, loss) = block.objective.residuals(&block.all_parts(weights), self.target, &self.rows);
        let mut gradient = block.full_gradient(&residuals);
        gradient.resize(block.dimension(), 0.0);
        for (sum, slope) in gradient.iter_mut().zip(self.slopes) {
            *sum += slope;
        }
        let loss = loss + dot(&weights[..self.slopes.len()], self.slopes);
        Ok(block.penalised_mean(Pass { gradient, loss }, weights, block.rows()))
    }

    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>> {
        Ok(shares)
    }

    fn advance(&self, _: f64) {}
}

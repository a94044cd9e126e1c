//! Fits that one party makes by itself.

use faer::Mat;
use verfed_core::Result;
use verfed_data::algebra::dot;
use verfed_data::objective::Objective;
use verfed_data::target::Target;

use super::block::Block;
use super::hazard::Hazard;
use super::lbfgs::{Oracle, State};
use super::optimise::{Passes, criteria, optimise};
use super::rarity::Rarity;
use super::settings::Settings;
use super::task::Fit;
use crate::journal::Pass;
use crate::units::{Normalised, Units};

const MAX_PASSES: usize = 500;

/// Fits the same kind of model on the label party's columns alone.
pub fn fit_alone(settings: &Settings, columns: &Mat<f64>, given: &Target) -> Result<Fit> {
    let objective = settings.family.objective(&Default::default());
    let Normalised { target, centre, units } = Normalised::new(given, objective, settings.intercept);
    let hazard = Hazard::of(&target);
    let block =
        Block::new(columns, settings.intercept, settings.l2, objective, units).with_hazard(hazard.as_ref());
    let rarity = if objective.is_logistic() { Rarity::of_plain(&target) } else { Rarity::ORDINARY };
    let (state, converged) = minimise(&block, &target, &[], rarity)?;
    Ok(block.fit(state.weights, state.losses, Some(converged)).restored(centre, units))
}

/// Computes each row's score under the almost unpenalised model that `sums` determine. Those are
/// `Xᵀ·residuals` at a score of zero, with the intercept's last. Under a canonical link, a model depends on
/// the labels only through them.
pub fn scores_from_sums(columns: &Mat<f64>, sums: Vec<f64>, objective: Objective) -> Result<Vec<f64>> {
    let block = Block::new(columns, true, Some(1e-9), objective, Units::default());
    let of_zeros = block.full_gradient(&vec![objective.gradient(0.0, 0.0); block.rows()]);
    let slopes: Vec<_> = sums.iter().zip(of_zeros).map(|(sum, of_zeros)| sum - of_zeros).collect();
    let zeros = Target::binary(vec![false; block.rows()]);
    let (state, _) = minimise(&block, &zeros, &slopes, Rarity::ORDINARY)?;
    Ok(block.all_parts(&state.weights))
}

/// Finds the weights that are best for the label party's block by itself. Those of interactions stay zero.
pub(super) fn own_model(block: &Block, target: &Target, rarity: Rarity) -> Result<Vec<f64>> {
    Ok(minimise(block, target, &[], rarity)?.0.weights)
}

fn minimise(block: &Block, target: &Target, slopes: &[f64], rarity: Rarity) -> Result<(State, bool)> {
    let mut oracle = Local { block, target, slopes };
    let start = State { weights: block.first_weights(target), ..State::default() };
    let whitening = if block.objective.is_logistic() {
        block.whitening()
    } else {
        block.whitening_at(&start.weights, target)
    };
    optimise(&mut oracle, &whitening, criteria(block, Passes::Local, rarity, MAX_PASSES), start)
}

/// The oracle of a fit at one party.
struct Local<'a> {
    block: &'a Block<'a>,
    target: &'a Target,

    /// A linear term that is added to the summed loss, if it is not empty.
    slopes: &'a [f64],
}

impl Oracle for Local<'_> {
    fn evaluate(&mut self, weights: &[f64], _: f64) -> Result<Pass> {
        let block = self.block;
        let Pass { mut gradient, loss } = block.pass_alone(weights, self.target).0;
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

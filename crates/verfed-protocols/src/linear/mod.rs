//! Linear models of every family, over columns that several parties hold.
//!
//! A row's score is the sum of the parties' parts. The objective is the mean loss plus
//! `l2/2·‖w‖²`, with the intercept free. Each party keeps its own weights throughout.

mod block;
mod clipping;
mod covariance;
mod disclosures;
mod gradients;
mod hazard;
mod identification;
mod information;
mod label_copies;
mod lbfgs;
mod local;
pub mod noisy_sums;
mod optimise;
mod parts;
mod problem;
mod rarity;
mod residuals;
mod sample;
mod score_bound;
mod sealed;
mod settings;
mod sgd;
mod start;
mod task;

#[cfg(test)]
mod tests;
mod textbook;
mod totals;
mod whitening;

pub use block::default_penalty;
pub use covariance::check_width as check_width_for_standard_errors;
pub use disclosures::disclosures;
pub use hazard::PIECES;
pub use identification::check_collinearity;
pub use label_copies::{answer_for_copies, copies_of_label};
pub use local::{fit_alone, scores_from_sums};
pub use rarity::{Rarity, rarer_rate};
pub use settings::{Optimizer, Protocol, Settings, SgdSettings};
pub use task::{Fit, Task};

use verfed_core::{Error, Result};
use verfed_data::effects::Covariance;

use verfed_net::Link;

use self::block::Block;
use self::hazard::Hazard;
use self::problem::Problem;
use self::sealed::Sealed;
use self::textbook::Textbook;
use crate::context::Context;
use crate::cross_product::{Cipher, CrossProduct};
use crate::labels::{Holder, Labels};
use crate::units::Normalised;

/// The most passes unless the user sets `max_passes`. Ordinary fits take 10 to 40.
const DEFAULT_MAX_PASSES: usize = 100;

/// Starts the cross product for a fit and its refits. An arbiter serves until it is
/// [finished](CrossProduct::finish).
pub fn start(link: &mut Link, settings: &Settings) -> Result<CrossProduct> {
    let mut product = CrossProduct::new(settings.cipher);
    if let Some(arbiter) = link.roster().arbiter()
        && let Cipher::Paillier { key_bits } = settings.cipher
        && link.me() == link.roster().label_party()
    {
        product.use_arbiter(link, arbiter, key_bits)?;
    }
    Ok(product)
}

/// Runs this party's side of the joint fit. The label party's block has the intercept and the interactions'
/// weights.
pub fn fit(
    context: &mut Context,
    product: &mut CrossProduct,
    task: Task,
    holder: Holder<&Labels>,
) -> Result<Fit> {
    with_block(task, holder, |block, holder, centre| {
        Ok(converge(context, product, task, block, holder)?.restored(centre, task.units))
    })
}

/// Computes the covariance of this party's weights in a sealed fit without interactions.
pub fn covariance(
    context: &mut Context,
    product: &mut CrossProduct,
    task: Task,
    given: Holder<&Labels>,
    fit: &Fit,
) -> Result<Covariance> {
    with_block(task, given, |block, holder, centre| {
        let intercept =
            (task.settings.intercept && holder.labels().is_some()).then_some(fit.intercept - centre);
        let weights = [&fit.weights, intercept.as_slice(), &fit.hazards].concat();
        let total_weight =
            given.labels().map(|labels| (0..block.rows()).map(|row| labels.target().weight(row)).sum());
        let rarity = rarity(&mut context.link, task, holder)?;
        covariance::of_own_weights(
            &mut Sealed::new(context, product, task, block, holder, rarity),
            task,
            &weights,
            holder.labels().zip(total_weight),
        )
    })
}

/// Estimates the bytes of one pass or epoch with one feature party, both ways, if both have `width` columns.
pub fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    match settings.protocol {
        Protocol::Sealed => sealed::traffic(settings, rows, width.max(1)),
        _ => textbook::traffic(settings, rows, width.max(1)),
    }
}

/// Builds this party's block and runs `work` on it. `work` also gets the labels in the units of the fit, and
/// the centre that normalising took off the intercept.
fn with_block<T>(
    task: Task,
    holder: Holder<&Labels>,
    work: impl FnOnce(&Block, Holder<&Labels>, f64) -> Result<T>,
) -> Result<T> {
    let block = |intercept| {
        Block::new(task.columns, intercept, task.settings.l2, task.objective, task.units)
            .with_label_sums(task.label_sums)
    };
    let Holder::Label(labels) = holder else { return work(&block(false), holder, 0.0) };
    let Normalised { target, centre, .. } =
        Normalised::new(labels.target(), task.objective, task.settings.intercept);
    let hazard = Hazard::of(&target);
    let block = block(task.settings.intercept)
        .with_interactions(task.interactions.len())
        .with_hazard(hazard.as_ref());
    work(&block, Holder::Label(&labels.with_target(target)), centre)
}

fn rarity(link: &mut Link, task: Task, holder: Holder<&Labels>) -> Result<Rarity> {
    match holder {
        _ if task.label_sums.is_some() || !task.objective.is_logistic() => Ok(Rarity::ORDINARY),
        Holder::Label(labels) => Rarity::announce(link, labels),
        Holder::Features => Rarity::receive(link),
    }
}

/// Runs the optimiser, whose steps all parties take alike. A fit is returned unconverged only under a
/// `max_passes` that the user has set.
fn converge(
    context: &mut Context,
    product: &mut CrossProduct,
    task: Task,
    block: &Block,
    holder: Holder<&Labels>,
) -> Result<Fit> {
    let given_passes = match task.settings.optimizer {
        Optimizer::Lbfgs { max_passes } => max_passes,
        Optimizer::Sgd(settings) => {
            let mut protocol = Textbook::start(context, product, task, block, holder, Rarity::ORDINARY)?;
            let fit = sgd::descend(&mut protocol, block, settings, task.secret)?;
            return protocol.finish(&fit).map(|()| fit);
        }
    };
    let rarity = rarity(&mut context.link, task, holder)?;
    let max_passes = given_passes.unwrap_or(DEFAULT_MAX_PASSES);
    let mut minimise = |context: &mut Context, exactness| {
        let problem = Problem { task, block, holder, rarity: exactness, label_rarity: rarity, max_passes };
        match task.settings.protocol {
            Protocol::Sealed => problem.fit_sealed(context, product),
            _ => problem.fit_textbook(context, product),
        }
    };

    let mut fit = minimise(context, rarity)?;
    let may_be_unbounded = !block.is_penalised() && fit.converged == Some(true);
    if may_be_unbounded && task.objective.power().is_some() {
        identification::check_zeros(&mut context.link, task, &fit)?;
    } else if may_be_unbounded
        && task.objective.is_logistic()
        && identification::may_separate(&mut context.link, task, &fit)?
    {
        let finer = minimise(context, rarity.finer())?;
        identification::check_separation(&mut context.link, task, &fit, &finer)?;
        fit = finer;
    }
    if fit.converged == Some(false) && given_passes.is_none() {
        return Err(Error::cannot_fit(format!(
            "training has not converged after {DEFAULT_MAX_PASSES} passes, so no model is saved. The cause \
             is usually columns that are nearly collinear across parties, or that separate the labels; raise \
             `l2`, or set a higher `max_passes` and run again, which carries on from the checkpoint"
        )));
    }
    Ok(fit)
}

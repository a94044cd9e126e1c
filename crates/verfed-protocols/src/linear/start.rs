//! Where a joint fit starts.
//!
//! From zero weights, a partner's first gradient would be `Xᵀ(1/2 − y)`, an exact sum over the labels. From
//! the label party's own model, each label in it is blurred by a probability that the partner does not know.

use verfed_core::Result;

use super::block::Block;
use super::lbfgs::{self, Criteria, Oracle, State};
use super::local;
use super::optimise::{Passes, criteria};
use super::rarity::Rarity;
use super::task::Task;
use super::totals;
use super::whitening::Whitening;
use crate::context::Context;
use crate::journal::Pass;
use crate::labels::{Holder, Labels};

/// The optimiser's first state, and the variables that it works in.
type Start = (State, Whitening);

/// Returns the label party's own model, at which every other party's weights are zero. That party whitens by
/// the curvature there, which saves passes when its columns predict well.
pub(super) fn at_own_model(block: &Block, holder: Holder<&Labels>, rarity: Rarity) -> Result<Start> {
    let (weights, whitening) = match holder {
        Holder::Label(labels) => {
            let weights = local::own_model(block, labels.target(), rarity)?;
            let whitening = block.whitening_at(&weights, labels.target());
            (weights, whitening)
        }
        Holder::Features => (vec![0.0; block.dimension()], block.whitening()),
    };
    Ok((State { weights, ..State::default() }, whitening))
}

/// Returns the last weights of an unfinished fit, if the checkpoint is of format 1 and has one.
///
/// That format saved each pass's sums and no weights. So the optimiser replays those sums, starting from
/// zero.
pub(super) fn after_format_1(
    context: &mut Context,
    task: Task,
    block: &Block,
    passes: Passes,
) -> Result<Option<Start>> {
    let saved = context.journal.take_format_1_passes();
    if saved.is_empty() {
        return Ok(None);
    }
    for _ in &saved {
        (task.before_pass)(&mut context.progress, block.rows())?;
    }
    let criteria = Criteria {
        loss_error: Some(block.objective.signal()),
        floor: None,
        ..criteria(block, passes, Rarity::ORDINARY, saved.len())
    };
    let mut oracle = SavedPasses { context, block, saved: saved.into_iter() };
    let start = State { weights: vec![0.0; block.dimension()], ..State::default() };
    let whitening = block.whitening();
    Ok(Some((lbfgs::minimise(&mut oracle, &whitening, criteria, start)?.0, whitening)))
}

struct SavedPasses<'a> {
    context: &'a mut Context,
    block: &'a Block<'a>,
    saved: std::vec::IntoIter<Pass>,
}

impl Oracle for SavedPasses<'_> {
    fn evaluate(&mut self, weights: &[f64], _: f64) -> Result<Pass> {
        let pass = self.saved.next().expect("the optimiser stops at the number of saved passes");
        Ok(self.block.penalised_mean(pass, weights, self.block.rows()))
    }

    fn total(&mut self, shares: Vec<f64>) -> Result<Vec<f64>> {
        totals::total(&mut self.context.link, shares)
    }

    fn advance(&self, _: f64) {}
}

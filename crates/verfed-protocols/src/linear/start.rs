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

/// Returns the label party's own model, at which every other party's weights are zero.
pub(super) fn at_own_model(
    block: &Block,
    whitening: &Whitening,
    holder: Holder<&Labels>,
    rarity: Rarity,
) -> Result<State> {
    let weights = match holder {
        Holder::Label(labels) => local::own_model(block, whitening, labels.target(), rarity)?,
        Holder::Features => vec![0.0; block.dimension()],
    };
    Ok(State { weights, ..State::default() })
}

/// Returns the last weights of an unfinished fit of format 1, if the checkpoint has one.
///
/// That format saved each pass's sums and no weights. So its optimiser runs again on those, from zero.
pub(super) fn after_format_1(
    context: &mut Context,
    task: Task,
    block: &Block,
    passes: Passes,
) -> Result<Option<State>> {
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
    Ok(Some(lbfgs::minimise(&mut oracle, &block.whitening(), criteria, start)?.0))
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

//! One run of L-BFGS under each protocol: where it starts, and over which rows it goes.

use verfed_core::Result;

use super::block::Block;
use super::lbfgs::Criteria;
use super::optimise::{Passes, criteria, optimise};
use super::rarity::Rarity;
use super::sealed::Sealed;
use super::task::{Fit, Task};
use super::textbook::Textbook;
use super::{sample, start};
use crate::context::Context;
use crate::cross_product::CrossProduct;
use crate::labels::{Holder, Labels};

/// One party's side of one run of L-BFGS.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub task: Task<'a>,
    pub block: &'a Block<'a>,
    pub holder: Holder<&'a Labels>,
    /// The rarity that sets the tolerances. `label_rarity` is that of the labels, which may be lower.
    pub rarity: Rarity,
    pub label_rarity: Rarity,
    pub max_passes: usize,
}

impl Problem<'_> {
    /// Fits under the sealed protocol, first on a sample of the rows if that saves passes.
    pub fn fit_sealed(self, context: &mut Context, product: &mut CrossProduct) -> Result<Fit> {
        let Self { task, block, holder, rarity, max_passes, .. } = self;
        let resumed = start::after_format_1(context, task, block, Passes::Series)?;
        let columns = context.link.roster().holders().into_iter().map(|party| task.widths.of(party)).sum();
        let sample = match resumed {
            None if task.label_sums.is_none() && task.is_plain() => {
                sample::agree(&mut context.link, block, columns, rarity)?.map(|rows| block.sample(rows))
            }
            _ => None,
        };
        let first = sample.as_ref().unwrap_or(block);

        let mut sealed = Sealed::new(context, product, task, first, holder, rarity);
        sealed.is_at_own_model = resumed.is_none();
        let criteria = self.criteria(Passes::Series, resumed.is_some());
        let (mut state, whitening) =
            resumed.map_or_else(|| start::at_own_model(first, holder, rarity), Ok)?;
        if sample.is_some() {
            let criteria = Criteria { max_passes: max_passes.min(sample::MAX_PASSES), ..criteria };
            state = optimise(&mut sealed, &whitening, criteria, state)?.0;
            sealed.block = block;
        }
        let (state, converged) = match sample.is_some() && state.losses.len() >= max_passes {
            true => (state, false),
            false => optimise(&mut sealed, &whitening, criteria, state)?,
        };
        sealed.check_separation(&state.weights)?;
        let fit = block.fit(state.weights, state.losses, Some(converged));
        Ok(Fit { interaction_weights: sealed.interaction_weights(&fit.interaction_weights)?, ..fit })
    }

    pub fn fit_textbook(self, context: &mut Context, product: &mut CrossProduct) -> Result<Fit> {
        let Self { task, block, holder, rarity, .. } = self;
        let resumed = start::after_format_1(context, task, block, Passes::Exact)?;
        let criteria = self.criteria(Passes::Exact, resumed.is_some());
        let (state, whitening) = resumed.map_or_else(|| start::at_own_model(block, holder, rarity), Ok)?;
        let mut protocol = Textbook::start(context, product, task, block, holder, rarity)?;
        let (state, converged) = optimise(&mut protocol, &whitening, criteria, state)?;
        let fit = block.fit(state.weights, state.losses, Some(converged));
        protocol.finish(&fit).map(|()| fit)
    }

    fn criteria(self, passes: Passes, is_of_format_1: bool) -> Criteria {
        // The first pass after resuming from a checkpoint of format 1 repeats that checkpoint's last pass.
        let max_passes = self.max_passes.saturating_add(is_of_format_1.into());
        // At the label party's own model the curvature is about the rarer class's rate, not the quarter that
        // whitening assumes.
        let first_scale = 1.0 / self.label_rarity.factor();
        Criteria { first_scale, ..criteria(self.block, passes, self.rarity, max_passes) }
    }
}

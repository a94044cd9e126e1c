//! Logistic regression over columns that several parties hold.
//!
//! A row's score is the sum of the parties' parts. The objective is the mean log loss plus
//! `l2/2·‖w‖²`, with the intercept free. Each party keeps its own weights throughout.

mod block;
mod lbfgs;

mod local;
mod parts;
mod sealed;
mod series;
mod sgd;
mod terms;
#[cfg(test)]
mod tests;
mod textbook;
mod totals;
mod view;

use block::Block;
use faer::Mat;

pub use local::{fit_alone, scores_from_sums};
use sealed::Sealed;
use textbook::Textbook;
use verfed_crypto::Secret;
pub use view::{Batch, Setting, View};

use crate::context::Context;
use crate::crossing::Crossed;
use crate::error::Result;
use crate::job::{self, ModelSettings, Optimizer, PrivacySettings};
use crate::journal::Pass;
use crate::likelihood::Likelihood;
use crate::privacy::Labels;
use crate::widths::Widths;

/// What one party brings to training.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: &'a ModelSettings,
    pub privacy: &'a PrivacySettings,
    pub widths: &'a Widths,
    /// Centred, and of norm `√rows`.
    pub columns: &'a Mat<f64>,
    /// The crossed features that this party has a factor of. Their weights are in the label party's block.
    pub crossed: &'a [Crossed],
    /// How many the job has, among all parties.
    pub crosses: usize,
    /// At the label party alone.
    pub labels: Option<&'a Labels>,
    /// The source of the batches and of the noise on residuals.
    pub secret: &'a Secret,
}

/// One party's part of a fitted model.
pub struct Fit {
    pub weights: Vec<f64>,
    /// Zero but at the label party.
    pub intercept: f64,
    /// The weight of each of the task's crossed features.
    pub crossed: Vec<f64>,
    /// The objective after each pass of L-BFGS, or over each epoch of SGD.
    pub losses: Vec<f64>,
    /// `None` for SGD, which runs its epochs without a test.
    pub converged: Option<bool>,
}

/// One party's side of a way to go over all training rows.
trait Protocol {
    /// Each row's probability may be off by about `tolerance`.
    fn pass(&mut self, block: &Block, weights: &[f64], tolerance: f64) -> Result<Pass>;

    fn is_exact(&self) -> bool {
        true
    }

    /// `None` if no other party is involved.
    fn context(&mut self) -> Option<&mut Context>;
}

/// Fits the joint model.
pub fn fit(context: &mut Context, task: Task) -> Result<Fit> {
    let settings = task.settings;
    assert!(task.labels.is_none_or(|labels| labels.epsilon() == task.privacy.label_epsilon));
    let block = Block::new(
        task.columns,
        task.labels.is_some() && settings.intercept,
        settings.l2,
        Likelihood::of(task.privacy),
    );
    if settings.protocol == job::Protocol::Sealed {
        let (mut sealed, block) =
            (Sealed::new(context, task), block.with_crossed(task.labels.map_or(0, |_| task.crossed.len())));
        let fit = lbfgs::minimise(&mut sealed, &block, settings.max_passes)?;
        return Ok(Fit { crossed: sealed.crossed_weights(&fit.crossed)?, ..fit });
    }
    let mut protocol = Textbook::start(context, task)?;
    let fit = match settings.optimizer {
        Optimizer::Lbfgs => lbfgs::minimise(&mut protocol, &block, settings.max_passes),
        Optimizer::Sgd => sgd::descend(&mut protocol, &block, task),
    }?;
    protocol.finish().map(|()| fit)
}

/// The `l2` that a fit on this many rows uses.
pub fn penalty(settings: &ModelSettings, privacy: &PrivacySettings, rows: usize) -> f64 {
    settings.l2.unwrap_or(block::default_penalty(rows, Likelihood::of(privacy)))
}

/// The bytes of one pass or epoch with one feature party, both ways, if both have `width` columns.
pub fn traffic(settings: &ModelSettings, rows: usize, width: usize) -> Result<u64> {
    match settings.protocol {
        job::Protocol::Sealed => sealed::traffic(settings, rows, width.max(1)),
        _ => textbook::traffic(settings, rows, width.max(1)),
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::ColRef::from_slice(a).transpose() * faer::ColRef::from_slice(b)
}

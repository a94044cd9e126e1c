//! Logistic regression over columns that several parties hold.
//!
//! A row's score is the sum of the parties' parts. The objective is the mean log loss plus
//! `l2/2·‖w‖²`, with the intercept free. Each party keeps its own weights throughout.

mod block;
mod disclosures;
mod identification;
mod lbfgs;
mod local;
mod parts;
mod rarity;
mod reach;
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
pub use disclosures::disclosures;
use faer::Mat;
pub use identification::{check_collinearity, copies_of_label};
pub use local::{fit_alone, scores_from_sums};
pub use rarity::{Rarity, rarer_rate};
use sealed::Sealed;
use textbook::Textbook;
use verfed_crypto::Secret;
pub use view::{Batch, SeriesSums, Setting, View};

use crate::context::Context;
use crate::cross::Cross;
use crate::crossing::Crossed;
use crate::error::{Error, Result};
use crate::job::{self, ModelSettings, Optimizer, PrivacySettings};
use crate::journal::Pass;
use crate::likelihood::Likelihood;
use crate::link::Link;
use crate::privacy::Labels;
use crate::progress::Progress;
use crate::widths::Widths;

/// Ordinary fits take 10 to 40 passes.
const DEFAULT_MAX_PASSES: usize = 100;

/// What one party brings to training.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: &'a ModelSettings,
    pub privacy: &'a PrivacySettings,
    pub widths: &'a Widths,
    /// Centred, and of norm `√rows`.
    pub columns: &'a Mat<f64>,
    /// The feature that each column belongs to, for errors.
    pub names: &'a [&'a str],
    /// The crossed features that this party has a factor of. Their weights are in the label party's block.
    pub crossed: &'a [Crossed],
    /// Whether the job has any, at any party.
    pub has_crosses: bool,
    /// At the label party alone.
    pub labels: Option<&'a Labels>,
    /// The source of the batches and of the noise on residuals.
    pub secret: &'a Secret,
    /// Called before each pass of L-BFGS, so that a guard can stop the fit.
    pub before_pass: &'a dyn Fn(&mut Progress) -> Result<()>,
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
    /// The mean gradient at zero weights. Empty for SGD.
    pub first_gradient: Vec<f64>,
    /// What each sealed pass showed this party, for the audit.
    pub series_sums: Vec<SeriesSums>,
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

/// The cross product for all of a trial's fits. An arbiter serves until it is [finished](Cross::finish).
pub fn start(link: &mut Link, settings: &ModelSettings) -> Result<Cross> {
    let (mut cross, is_label) = (Cross::of(settings), link.me() == link.roster().label_party());
    if let Some(arbiter) = link.roster().arbiter().filter(|_| is_label) {
        cross.entrust(link, arbiter, settings.key_bits)?;
    }
    Ok(cross)
}

/// Fits the joint model. It is returned unconverged only under a `max_passes` that the user has set.
pub fn fit(context: &mut Context, cross: &mut Cross, task: Task) -> Result<Fit> {
    let settings = task.settings;
    assert!(task.labels.is_none_or(|labels| labels.epsilon() == task.privacy.label_epsilon));
    let intercept = task.labels.is_some() && settings.intercept;
    let block = Block::new(task.columns, intercept, settings.l2, Likelihood::of(task.privacy))
        .with_crossed(task.labels.map_or(0, |_| task.crossed.len()));
    if settings.optimizer == Optimizer::Sgd {
        let mut protocol = Textbook::start(context, cross, task, Rarity::ORDINARY)?;
        let fit = sgd::descend(&mut protocol, &block, task)?;
        return protocol.finish(&block, &fit).map(|()| fit);
    }

    let rarity = Rarity::agree(&mut context.link, task.labels)?;
    let mut fit = minimise(context, cross, task, &block, rarity)?;
    if !block.is_penalised()
        && fit.converged == Some(true)
        && identification::may_separate(&mut context.link, task, &fit)?
    {
        let finer = minimise(context, cross, task, &block, rarity.finer())?;
        identification::check_separation(&mut context.link, task, &fit, &finer)?;
        fit = finer;
    }
    if fit.converged == Some(false) && settings.max_passes.is_none() {
        return Err(Error::cannot_fit(format!(
            "training has not converged after {DEFAULT_MAX_PASSES} passes, so no model is saved. The cause is usually \
             columns that are nearly collinear across parties, or that separate the labels; raise `l2`, \
             or set a higher `max_passes` and run again, which carries on from the checkpoint"
        )));
    }
    Ok(fit)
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

fn minimise(
    context: &mut Context,
    cross: &mut Cross,
    task: Task,
    block: &Block,
    rarity: Rarity,
) -> Result<Fit> {
    let max_passes = task.settings.max_passes.unwrap_or(DEFAULT_MAX_PASSES);
    if task.settings.protocol == job::Protocol::Sealed {
        let mut sealed = Sealed::new(context, cross, task, rarity);
        let fit = lbfgs::minimise(&mut sealed, block, rarity, max_passes)?;
        let crossed = sealed.crossed_weights(&fit.crossed)?;
        return Ok(Fit { crossed, series_sums: sealed.series_sums, ..fit });
    }
    let mut protocol = Textbook::start(context, cross, task, rarity)?;
    let fit = lbfgs::minimise(&mut protocol, block, rarity, max_passes)?;
    protocol.finish(block, &fit).map(|()| fit)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::ColRef::from_slice(a).transpose() * faer::ColRef::from_slice(b)
}

//! Gradient-boosted trees over columns that several parties hold, after SecureBoost (Cheng et al.,
//! IEEE Intelligent Systems 2021).
//!
//! The label party grows every tree, from histograms of bins that it knows only by number. A split's
//! owner keeps its threshold, and says which way each row goes. `protocol` has the messages.

mod axis;
mod disclosures;
mod gradients;
mod grow;
mod protocol;
mod sample;
mod split;
#[cfg(test)]
mod tests;
mod view;

pub use axis::Axis;
pub use disclosures::disclosures;
use gradients::Gradients;
use grow::Grower;
use protocol::Partners;
pub use protocol::traffic;
use sample::Sampler;
use verfed_crypto::Secret;
pub use view::{Equation, View};

use crate::context::Context;
use crate::error::{Result, refuse};
use crate::forest::{Forest, GrownTree, Tree};
use crate::job::{ModelSettings, PartyId, PrivacySettings};
use crate::likelihood::Likelihood;
use crate::privacy::Labels;
use crate::words::grouped;

/// With more, a gradient would keep too few of the bits that its sums leave.
const MAX_ROWS: usize = 1 << 25;

/// What one party brings to training.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: &'a ModelSettings,
    pub axes: &'a [Axis],
    pub rows: usize,
    /// The source of the samples.
    pub secret: &'a Secret,
    /// Whether to keep what this party sees, for the audit.
    pub watched: bool,
}

/// What a party knows of a fit, besides its part of the forest.
#[derive(Default)]
pub struct Growth {
    /// Each own feature's share of the gain of this party's splits.
    pub importance: Vec<f64>,
    /// At the label party: the gain of each party's splits, with `None` for its own.
    pub gains: Vec<(Option<PartyId>, f64)>,
    /// At the label party: the mean loss after each tree, on the rows that grew it.
    pub losses: Vec<f64>,
    /// The same on the rows that decide when to stop.
    pub validation_losses: Vec<f64>,
    pub view: View,
}

/// Fits the joint model. The label party alone has `labels`.
pub fn fit(
    context: &mut Context,
    task: Task,
    labels: Option<&Labels>,
    privacy: &PrivacySettings,
) -> Result<(Forest, Growth)> {
    if task.rows > MAX_ROWS {
        refuse!("trees take at most {} training rows", grouped(MAX_ROWS));
    }
    let Some(labels) = labels else { return protocol::feature_party(context, task) };
    assert!(labels.epsilon() == privacy.label_epsilon);
    let seed = sampling_seed(task);
    let mut partners = Partners::meet(context, task, &seed)?;
    let (forest, growth) = boost(task, labels, Likelihood::of(privacy), &seed, Some(&mut partners))?;
    Ok((forest, Growth { view: partners.view, ..growth }))
}

/// The same kind of model on the label party's columns alone.
pub fn fit_alone(task: Task, labels: &[bool]) -> Result<Forest> {
    Ok(boost(task, labels, Likelihood::Plain, &sampling_seed(task), None)?.0)
}

/// The `l2` that a fit uses.
pub fn penalty(settings: &ModelSettings) -> f64 {
    settings.l2.unwrap_or(1.0)
}

fn boost(
    task: Task,
    labels: &[bool],
    likelihood: Likelihood,
    seed: &[u8; 32],
    mut partners: Option<&mut Partners>,
) -> Result<(Forest, Growth)> {
    let (settings, sampler) = (task.settings, Sampler::new(task.settings, task.rows, seed)?);
    let base = if settings.intercept { base_log_odds(labels, &sampler.growing, likelihood) } else { 0.0 };
    let (mut scores, mut growth) = (vec![base; task.rows], Growth::default());
    let (mut trees, mut gains) = (Vec::new(), Vec::new());
    let mean_loss = |scores: &[f64], rows: &[u32]| {
        rows.iter().map(|&row| likelihood.loss(scores[row as usize], labels[row as usize])).sum::<f64>()
            / rows.len() as f64
    };
    let mut kept = 0;
    for number in 0..settings.trees {
        let grow = |partners: Option<&mut Partners>| {
            let sample = sampler.draw(number);
            let gradients = Gradients::new(&scores, labels, &sample.rows, likelihood);
            Grower::new(task, &sample, &gradients, partners.filter(|_| number >= settings.local_trees)).grow()
        };
        let grown = match &mut partners {
            Some(partners) => partners.tree(number, |partners| grow(Some(partners)))?,
            None => grow(None)?,
        };
        scores
            .iter_mut()
            .zip(&grown.leaf_of)
            .for_each(|(score, &leaf)| *score += grown.values[usize::from(leaf)]);
        gains.push(grown.branches.iter().map(|branch| (branch.column, branch.gain)).collect::<Vec<_>>());
        trees.push(own_part(task, grown));
        growth.losses.push(mean_loss(&scores, &sampler.growing));

        let Some(patience) = settings.early_stopping else {
            kept += 1;
            continue;
        };
        growth.validation_losses.push(mean_loss(&scores, &sampler.validating));
        // Local trees only lead up to the joint ones, so they do not use up the patience.
        if number <= settings.local_trees
            || growth.validation_losses[number] < growth.validation_losses[kept - 1]
        {
            kept = number + 1;
        } else if number + 1 - kept >= patience {
            break;
        }
    }
    trees.truncate(kept);

    let gains_of = |owner: Option<PartyId>, width: usize| {
        let mut by_column = vec![0.0; width];
        let theirs = gains[..kept].iter().flatten().filter(|(column, _)| column.owner == owner);
        theirs.for_each(|(column, gain)| by_column[column.index] += gain);
        by_column
    };
    let own = gains_of(None, task.axes.len());
    (growth.gains, growth.importance) = (vec![(None, own.iter().sum())], shares(own));
    if let Some(partners) = partners {
        for (partner, width) in partners.widths() {
            let theirs = gains_of(Some(partner), width);
            growth.gains.push((Some(partner), theirs.iter().sum()));
            partners.dismiss(partner, kept, &shares(theirs))?;
        }
    }
    Ok((task.forest(base, trees), growth))
}

impl Task<'_> {
    fn forest(&self, base: f64, trees: Vec<Tree>) -> Forest {
        let (bins, sizes) = self.axes.iter().map(|axis| (axis.bins.clone(), axis.sizes.clone())).unzip();
        Forest { bins, sizes, base, trees }
    }
}

fn own_part(task: Task, grown: GrownTree) -> Tree {
    let own = grown.branches.iter().filter(|branch| branch.column.owner.is_none());
    let splits = own
        .map(|branch| task.axes[branch.column.index].split(branch.column.index, &branch.left, branch.span));
    Tree { leaves: grown.values.len(), splits: splits.collect(), values: grown.values }
}

fn base_log_odds(labels: &[bool], rows: &[u32], likelihood: Likelihood) -> f64 {
    let seen = rows.iter().filter(|&&row| labels[row as usize]).count() as f64 / rows.len() as f64;
    // A rate from flipped labels is unsure by this much, and a start further out would hardly move.
    let margin = match likelihood {
        Likelihood::Plain => 0.5 / rows.len() as f64,
        Likelihood::Flipped(epsilon) => 0.5 / (epsilon.signal() * (rows.len() as f64).sqrt()),
    };
    let rate = 0.5 + (seen - 0.5) / likelihood.signal();
    let rate = rate.clamp(margin.min(0.5), 1.0 - margin.min(0.5));
    (rate / (1.0 - rate)).ln()
}

fn shares(gains: Vec<f64>) -> Vec<f64> {
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    gains.into_iter().map(|gain| gain / total).collect()
}

fn sampling_seed(task: Task) -> [u8; 32] {
    task.secret.hash(b"tree samples")
}

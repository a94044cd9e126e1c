//! Gradient-boosted trees over columns that several parties hold.
//!
//! A split's owner keeps its threshold, and the label party the leaves' values. `sealed` grows them on
//! shares. Under SecureBoost (Cheng et al., IEEE Intelligent Systems 2021) the label party grows every tree,
//! from histograms of bins that it knows only by number; `protocol` has those messages.

mod disclosures;
mod feature;
mod gradients;
mod grow;
mod protocol;
mod sample;
pub(crate) mod sealed;
mod settings;
mod split;
mod task;
#[cfg(test)]
mod tests;

pub use disclosures::disclosures;
pub use feature::TreeFeature;

pub use settings::{EarlyStopping, Protocol, Settings};
pub use task::{Task, TreeStatistics};

use verfed_core::format::grouped;
use verfed_core::{PartyId, Result, refuse};
use verfed_data::forest::Forest;

use verfed_data::target::Target;

use self::gradients::Gradients;
use self::grow::TreeBuilder;
use self::protocol::{FeatureParty, Partners};
use self::sample::Sampler;
use self::task::{own_part, shares};
use crate::context::Context;
use crate::labels::Labels;
use crate::units::Normalised;

/// The most training rows. With more, the sums would leave too few bits for each gradient.
const MAX_ROWS: usize = 1 << 25;

/// Runs the label party's side of the joint fit.
pub fn label_party(context: &mut Context, task: Task, labels: &Labels) -> Result<(Forest, TreeStatistics)> {
    check_rows(task)?;
    in_units(task, labels.target(), |task, target| {
        let seed = sampling_seed(task);
        match task.settings.protocol {
            Protocol::Sealed => sealed::label_party(context, task, target, &seed),
            Protocol::Secureboost => {
                boost(task, target, &seed, Some(&mut Partners::start(context, task, &seed)?))
            }
        }
    })
}

/// Runs a feature party's side of the joint fit.
pub fn feature_party(context: &mut Context, task: Task) -> Result<(Forest, TreeStatistics)> {
    check_rows(task)?;
    match task.settings.protocol {
        Protocol::Sealed => {
            sealed::feature_party(context, Task { settings: &task.settings.in_units(task.units), ..task })
        }
        Protocol::Secureboost => FeatureParty::start(context, task)?.follow_forest(),
    }
}

/// Estimates the bytes of one tree with a partner, if both have `width` columns.
pub fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    match settings.protocol {
        Protocol::Sealed => sealed::traffic(settings, rows, width),
        Protocol::Secureboost => protocol::traffic(settings, rows, width),
    }
}

/// Fits the same kind of model on the label party's columns alone.
pub fn fit_alone(task: Task, target: &Target) -> Result<Forest> {
    Ok(in_units(task, target, |task, target| boost(task, target, &sampling_seed(task), None))?.0)
}

/// Grows a forest in the units of the fit, and converts its base and its losses back.
fn in_units(
    task: Task,
    target: &Target,
    grow: impl FnOnce(Task, &Target) -> Result<(Forest, TreeStatistics)>,
) -> Result<(Forest, TreeStatistics)> {
    let Normalised { target, centre, units } =
        Normalised::new(target, task.objective, task.settings.intercept);
    let (forest, mut statistics) = grow(Task { settings: &task.settings.in_units(units), ..task }, &target)?;
    for loss in statistics.losses.iter_mut().chain(&mut statistics.validation_losses) {
        *loss *= units.loss();
    }
    Ok((Forest { base: forest.base + centre, ..forest }, statistics))
}

fn check_rows(task: Task) -> Result<()> {
    if task.rows > MAX_ROWS {
        refuse!("trees take at most {} training rows", grouped(MAX_ROWS));
    }
    Ok(())
}

fn boost(
    task: Task,
    target: &Target,
    seed: &[u8; 32],
    mut partners: Option<&mut Partners>,
) -> Result<(Forest, TreeStatistics)> {
    let (settings, sampler) = (task.settings, Sampler::new(task.settings, task.rows, seed)?);
    let objective = task.objective;
    let base = sampler.base_score(target, objective);
    let (mut scores, mut statistics) = (vec![base; task.rows], TreeStatistics::default());
    let (mut trees, mut gains) = (Vec::new(), Vec::new());
    let mut kept = 0;
    for number in 0..settings.trees {
        let grow = |partners: Option<&mut Partners>| {
            let sample = sampler.draw(number);
            let gradients = Gradients::new(&scores, target, &sample.rows, objective);
            TreeBuilder::new(task, &sample, &gradients, partners.filter(|_| number >= settings.local_trees))
                .grow()
        };
        let grown = match &mut partners {
            Some(partners) => partners.tree(number, |partners| grow(Some(partners)))?,
            None => grow(None)?,
        };
        for (score, &leaf) in scores.iter_mut().zip(&grown.leaf_of) {
            *score += grown.values[usize::from(leaf)];
        }
        gains.push(grown.branches.iter().map(|branch| (branch.column, branch.gain)).collect::<Vec<_>>());
        trees.push(own_part(task, grown));
        statistics.losses.push(sampler.mean_loss(true, &scores, target, objective));
        if settings.early_stopping.is_some() {
            statistics.validation_losses.push(sampler.mean_loss(false, &scores, target, objective));
        }
        let goes_on;
        (kept, goes_on) = settings.progress(number + 1, &statistics.validation_losses);
        if !goes_on {
            break;
        }
    }
    trees.truncate(kept);

    let gains_of = |owner: Option<PartyId>, width: usize| {
        let mut by_column = vec![0.0; width];
        let theirs = gains[..kept].iter().flatten().filter(|(column, _)| column.owner == owner);
        for (column, gain) in theirs {
            by_column[column.index] += gain;
        }
        by_column
    };
    let own = gains_of(None, task.features.len());
    (statistics.gains, statistics.importance) = (vec![(None, own.iter().sum())], shares(own));
    if let Some(partners) = partners {
        for (partner, width) in partners.widths() {
            let theirs = gains_of(Some(partner), width);
            statistics.gains.push((Some(partner), theirs.iter().sum()));
            partners.finish(partner, kept, &shares(theirs))?;
        }
    }
    Ok((task.forest(base, trees), statistics))
}

fn sampling_seed(task: Task) -> [u8; 32] {
    task.secret.hash(b"tree samples")
}

//! Fitting boosted trees.

use rayon::prelude::*;

use crate::bins;
use crate::boost::{self, Axis, Growth, Task};
use crate::error::Result;
use crate::forest::Forest;
use crate::job::ModelSettings;
use crate::pipeline::engineer::Prepared;
use crate::pipeline::party::Party;
use crate::pipeline::resume::{self, Problem};
use crate::pipeline::sum_guard::SumGuard;
use crate::pipeline::trial::{Material, Plan, Split};
use crate::prepare::Feature;
use crate::widths::{MAX_WIDTH, Widths};

pub(super) fn joint(
    party: &mut Party,
    material: &Material,
    plan: &Plan,
    split: &Split,
    prepared: &Prepared,
) -> Result<(Forest, Growth)> {
    let axes = &axes(party, material, &plan.model, &prepared.features, &split.train);
    if axes.is_empty() {
        super::warn_of_no_columns(party, party.name());
    }
    let widths = Widths::exchange(&mut party.context.link, axes.len().min(MAX_WIDTH))?;
    SumGuard::new(party, plan, split.sample()).check_trees(party, &widths)?;
    let layouts: Vec<_> = axes.iter().map(|axis| (axis.layout.ordered as u64).to_le_bytes()).collect();
    let inputs =
        axes.iter().zip(&layouts).flat_map(|(axis, ordered)| [ordered, &axis.slots[..], &axis.codes]);
    // Format 1 gave the values at a column's ends no bins of their own.
    let as_in_format_1 = || {
        prepared.features.iter().all(|feature| {
            let (index, count) = (material.position(&feature.name), plan.model.bins);
            let (values, hints) = (&material.candidates[index].values, &material.hints[index]);
            feature.woe().is_some() || !bins::ends_change_tree_bins(values, &split.train, hints, count)
        })
    };
    let problem = Problem {
        train: &split.train,
        features: &prepared.features,
        inputs: inputs.collect(),
        as_in_format_1: &as_in_format_1,
    };
    resume::begin_fit(party, material, problem)?;
    let task = Task {
        settings: &plan.model,
        axes,
        rows: split.train.len(),
        secret: &split.secret,
        watched: plan.audited,
    };
    boost::fit(&mut party.context, task, split.labels.as_ref(), &plan.privacy)
}

pub(super) fn alone(
    party: &Party,
    material: &Material,
    features: &[Feature],
    rows: &[usize],
    labels: &[bool],
) -> Result<Forest> {
    let (settings, secret) = (&party.job.agreement.model, &material.secret(&party.key.secret()));
    let axes = &axes(party, material, settings, features, rows);
    boost::fit_alone(Task { settings, axes, rows: labels.len(), secret, watched: false }, labels)
}

fn axes(
    party: &Party,
    material: &Material,
    settings: &ModelSettings,
    features: &[Feature],
    rows: &[usize],
) -> Vec<Axis> {
    let limit = party.job.agreement.prepare.level_limit(rows.len());
    let axis = |feature: &Feature| {
        let index = material.position(&feature.name);
        Axis::new(feature, &material.candidates[index], &material.hints[index], rows, settings.bins, limit)
    };
    features.par_iter().map(axis).collect()
}

//! Fitting boosted trees.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_data::bins;
use verfed_data::encoding::{Feature, PrepareSettings};
use verfed_data::model::{ModelKind, Part};
use verfed_protocols::context::Context;
use verfed_protocols::labels::Holder;
use verfed_protocols::trees::{self, Settings, Task, TreeFeature};
use verfed_protocols::units::Units;
use verfed_protocols::widths::{MAX_WIDTH, Widths};

use super::problem::{Fit, Problem, warn_of_no_columns};
use crate::outcome::Training;
use crate::stages::checkpointer::FitInputs;
use crate::stages::read::Candidate;
use crate::stages::select::Selected;

/// Grows the joint forest.
pub(super) fn joint<'a>(
    context: &mut Context,
    mut problem: Problem,
    (settings, units): (&Settings, Units),
    selected: Selected<'a>,
) -> Result<Fit<'a>> {
    let Problem { data, split, plan, .. } = problem;
    let inputs: Vec<_> =
        selected.features.iter().map(|feature| data.candidate(data.position(&feature.name))).collect();
    let features =
        &tree_features(&plan.agreement.prepare, settings, (&selected.features, &inputs), &split.train);
    if features.is_empty() {
        let name = context.name();
        warn_of_no_columns(&mut context.progress, &name);
    }
    let widths = Widths::exchange(&mut context.link, features.len().min(MAX_WIDTH))?;
    let growing = 1.0 - settings.early_stopping.map_or(0.0, |stopping| stopping.validation);
    split.fit_guard(plan, units).check_trees(context, &widths, growing * settings.row_sample)?;

    let layouts: Vec<_> =
        features.iter().map(|feature| (feature.layout.ordered as u64).to_le_bytes()).collect();
    let numbers = features
        .iter()
        .zip(&layouts)
        .flat_map(|(feature, ordered)| [ordered, &feature.slots[..], &feature.codes]);
    // Format 1 had no sealed trees, and gave the values at a column's ends no bins of their own.
    let as_in_format_1 = &|| {
        settings.protocol == trees::Protocol::Secureboost
            && selected.features.iter().all(|feature| {
                let index = data.position(&feature.name);
                let (values, rules) = (&data.candidates[index].values, &data.rules[index]);
                feature.woe().is_some()
                    || !bins::ends_change_tree_bins(values, &split.train, rules, settings.bins)
            })
    };
    problem.open_journal(
        context,
        FitInputs { features: &selected.features, numbers: numbers.collect(), as_in_format_1 },
    )?;

    let task = Task {
        settings,
        objective: plan.objective(),
        units,
        features,
        rows: split.train.len(),
        secret: &split.secret,
    };
    let (forest, statistics) = match &split.holder {
        Holder::Label(labels) => trees::label_party(context, task, labels)?,
        Holder::Features => trees::feature_party(context, task)?,
    };
    let training = Training {
        kind: ModelKind::Boost,
        passes: forest.trees.len(),
        converged: None,
        loss: statistics.losses.clone(),
        validation_loss: statistics.validation_losses.clone(),
    };
    Ok(Fit {
        selected,
        part: Part::Boost(forest),
        training,
        l2: settings.l2,
        covariances: Vec::new(),
        tree_statistics: Some(statistics),
    })
}

/// Bins the features for trees, over these rows. `inputs` has each one's column.
pub(super) fn tree_features(
    prepare: &PrepareSettings,
    settings: &Settings,
    (features, inputs): (&[Feature], &[Candidate]),
    rows: &[usize],
) -> Vec<TreeFeature> {
    let limit = prepare.level_limit(rows.len());
    let binned = |(feature, input): (&Feature, &Candidate)| {
        TreeFeature::new(feature, input.column, input.rules, rows, settings.bins, limit)
    };
    features.par_iter().zip(inputs).map(binned).collect()
}

//! `model.json`, and the refusal to replace a finished one.

use std::path::Path;

use verfed_core::{Result, Role, refuse};
use verfed_data::bins::{Bins, quantile_cuts};
use verfed_data::scored::Scored;
use verfed_data::table::Values;
use verfed_data::trained::{Model, Reference};
use verfed_net::RunId;
use verfed_protocols::context::Context;

use crate::checkpoint::Origin;
use crate::output::Folder;
use crate::stages::checkpointer::is_of_run;
use crate::stages::fitted_model::FittedModel;
use crate::stages::score::Scores;
use crate::store;

/// Refuses to go on where the folder holds a finished model.
///
/// A model of the `unfinished` run is not one, since some party may lack its part. A simulation's may be
/// replaced by a real one.
pub fn protect_model(folder: &Path, is_simulated: bool, unfinished: Option<RunId>) -> Result<()> {
    let existing = folder.join(store::model::FILE);
    let is_replaceable = |model: Model| {
        model.simulated && !is_simulated || unfinished.is_some_and(|run| is_of_run(&model, run))
    };
    if existing.exists() && !store::model::load(&existing).is_ok_and(is_replaceable) {
        refuse!("{} is a finished model; use --force to replace it, or another --out", existing.display());
    }
    Ok(())
}

/// Stages the model so that, wherever the closing is cut, every party holds a part of the label party's.
pub(super) fn save(
    context: &Context,
    folder: &mut Folder,
    fitted: &FittedModel,
    origin: Origin,
) -> Result<Model> {
    let model = Model {
        run: hex::encode(origin.run),
        party: context.name(),
        parties: context.link.roster().holder_names(),
        simulated: fitted.plan.guard.simulation().is_some(),
        converged: fitted.training.converged,
        embeddings: fitted.data.embeddings.clone(),
        spelt_ids: origin.spelt_ids,
        aggregation: fitted.data.input.aggregation.as_ref().map(|aggregation| aggregation.recipe.clone()),
        predictor: fitted.predictor.clone(),
        reference: reference(fitted),
    };
    if context.role() == Role::Features && folder.path().join(store::model::FILE).exists() {
        store::model::save_pending(&model, folder)?;
    }
    for run in store::model::pending_runs(folder.path()) {
        folder.supersede(&[&store::model::pending_file(&run)]);
    }
    store::model::stage(&model, folder).map(|()| model)
}

/// Collects what `drift` will compare new rows with, at the label party.
fn reference(FittedModel { selected, scores, .. }: &FittedModel) -> Option<Reference> {
    let Scores { joint: Scored { predictions, .. }, bands, is_bands_only, .. } = scores.as_ref()?;
    let bands = bands.as_ref().filter(|_| *is_bands_only);
    let cuts = bands.map_or_else(|| quantile_cuts(predictions.clone(), 10), |bands| bands.cuts().into());
    let bins = Bins::Ranges { cuts, special: Vec::new() };
    let sizes = bins.sizes(
        &bins.assign(&Values::Numbers(predictions.clone()), &(0..predictions.len()).collect::<Vec<_>>()),
    );
    let kept = selected
        .analysis
        .iter()
        .flat_map(|analysis| &analysis.statistics)
        .filter(|column| column.dropped.is_none());
    Some(Reference {
        scores: (!predictions.is_empty()).then_some((bins, sizes)),
        tallies: kept.map(|column| (column.name.clone(), column.counts.clone())).collect(),
        ..Reference::default()
    })
}

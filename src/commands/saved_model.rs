//! The steps that the commands on a saved model share: load it, read new rows for it, align and score.

use std::path::{Path, PathBuf};

use verfed_core::format::quoted_list;
use verfed_core::{Progress, Result, Role, refuse};
use verfed_data::fallback::Fallback;
use verfed_data::target::pick;
use verfed_data::trained::{Model, Reference};
use verfed_net::RunId;
use verfed_protocols::context::Context;
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::scoring::Scoring;

use super::setup::Setup;
use crate::policy::{limits, notice};
use crate::session::Session;
use crate::stages::read::{Labelling, ScoringData, TableSpec};
use crate::stages::score::{self, Scores};
use crate::stages::{Plan, Purpose};
use crate::{checkpoint, store};

/// Loads this party's part of the model that a `train` wrote to `folder`, and checks that it is of this job.
pub(super) fn load(setup: &Setup, session: &mut Session, folder: &Path) -> Result<Model> {
    let path = model_file(setup, session, &folder.join(setup.name()))?;
    load_file(setup, &mut session.context.progress, &path)
}

/// Does the same for one file.
pub(super) fn load_file(setup: &Setup, progress: &mut Progress, path: &Path) -> Result<Model> {
    limits::check_bands(setup.job, setup.private.sharing())?;
    if !path.exists() {
        refuse!("there is no {}; --model names the --out folder of an earlier `train`", path.display());
    }
    let model = store::model::load(path)?;
    if model.simulated && !setup.is_simulated() {
        refuse!(
            "{} was trained in a simulation, so it runs only with --simulate; run `train` with --as, \
             or name another --model",
            path.display()
        );
    }
    if model.party != setup.name() {
        refuse!("{} is the part of {}, not of {}", path.display(), quoted_list([&model.party]), setup.name());
    }
    if model.parties != setup.job.roster.holder_names() {
        refuse!(
            "{} was trained by {}, and this job has other parties or roles",
            path.display(),
            quoted_list(&model.parties)
        );
    }
    if model.embeddings != setup.private.table.embeddings {
        refuse!(
            "{} was trained with other `embeddings` settings than this job has; the file lists them",
            path.display()
        );
    }
    if model.converged == Some(false) {
        progress.warn("the model's training stopped at `max_passes`, before it had converged");
    }

    Ok(model)
}

/// Returns the label party's fallback, if the job asks for one.
pub(super) fn fallback<'a>(setup: &Setup, model: &'a Model) -> Result<Option<&'a Fallback>> {
    match model.reference.as_ref().filter(|_| setup.job.agreement.score.fallback.is_some()) {
        Some(Reference { fallback: None, .. }) => {
            refuse!("the job sets `fallback`, and this model's training made none; train again with it")
        }
        reference => Ok(reference.and_then(|reference| reference.fallback.as_ref())),
    }
}

/// Runs the `read` stage for a model. Only `drift`, which scores nobody, does without the fallback.
pub(super) fn read(
    setup: &Setup,
    context: &mut Context,
    model: &Model,
    labelling: Labelling,
) -> Result<ScoringData> {
    context.stage("read", |context| {
        let spec = TableSpec {
            spelt_ids: model.spelt_ids,
            model: Some(&model.predictor),
            recipe: model.aggregation.as_ref(),
            ..setup.table(labelling)?
        };
        let fallback = if labelling == Labelling::WherePresent { None } else { fallback(setup, model)? };
        let data = ScoringData::read(&spec, &model.predictor, fallback, &mut context.progress)?;
        setup.plan(Purpose::Model).score_guard().check_saved(
            context,
            &model.predictor,
            &data.columns,
            data.input.rows.len(),
        )?;
        Ok(data)
    })
}

/// Opens the link, aligns and scores. Returns the common rows and, at the label party, their scores.
pub(super) fn score(
    setup: &Setup,
    session: &mut Session,
    model: &Model,
    data: &ScoringData,
    more_disclosures: &[Disclosure],
) -> Result<(Vec<usize>, Option<Scores>)> {
    let disclosures = notice::of_prediction(&setup.job.roster, Scoring::of(&model.predictor.part));
    let run = session.open(&[&disclosures, more_disclosures].concat(), Some(&model.run))?;
    align_and_score(setup, &mut session.context, run, (model, data), &setup.plan(Purpose::Model))
}

/// Does the same on a link that is open.
pub(super) fn align_and_score(
    setup: &Setup,
    context: &mut Context,
    run: RunId,
    (model, data): (&Model, &ScoringData),
    plan: &Plan,
) -> Result<(Vec<usize>, Option<Scores>)> {
    let common = setup.aligner(run).common_rows(context, &data.input)?;
    if let Some(hosting) = &setup.hosting {
        let ids = pick(&data.input.id_hashes(), &common);
        hosting.charge(
            common.len(),
            data.input.rows.len(),
            checkpoint::digest([model.run.as_bytes(), ids.as_flattened()]),
        )?;
    }
    let scores = score::later_rows(context, &model.predictor, data, &common, plan)?;
    Ok((common, scores))
}

/// Finds the file of this party's part. After a `train` that was cut as it closed, a feature party may hold
/// several, and then it connects to the label party first, to learn which model counts.
fn model_file(setup: &Setup, session: &mut Session, folder: &Path) -> Result<PathBuf> {
    let pending = store::model::pending_runs(folder);
    if setup.role() != Role::Features || pending.is_empty() {
        return Ok(folder.join(store::model::FILE));
    }
    let wanted = session.model_at_coordinator()?.unwrap_or_default();
    let Some(run) = pending.iter().find(|run| wanted.contains(run.as_str())) else {
        return Ok(folder.join(store::model::FILE));
    };
    let path = folder.join(store::model::pending_file(run));
    session.context.progress.note(format!(
        "{} uses {}, since the label party has that run's model; run that `train` again to get its tables",
        setup.name(),
        path.display()
    ));
    Ok(path)
}

//! The steps of `train` that a checkpoint can take the place of.

use verfed_core::{Result, refuse};
use verfed_net::{Closed, RunId};
use verfed_protocols::context::Context;

use super::opening::protect_model;
use super::results::Results;
use super::setup::Setup;
use crate::checkpoint::{Checkpoint, Saved};
use crate::output::Folder;
use crate::session::Session;
use crate::stages::Purpose;
use crate::stages::checkpointer::{self, Checkpointer};
use crate::stages::evaluate::FinishedTraining;
use crate::stages::read::{Labelling, TableSpec, TrainingData};
use crate::store;

/// The point at which a `train` starts.
pub(super) enum Start {
    /// The beginning, or an unfinished run's checkpoint if the peers have it too.
    Training(Option<Checkpoint>),
    /// The evaluation, since the partners of the last run have finished.
    Evaluation(Checkpoint, Closed),
}

/// Looks at what the last run left in the folder, and refuses to replace a finished model.
pub(super) fn start(setup: &Setup, session: &mut Session, folder: &Folder) -> Result<Start> {
    let unfinished = match store::checkpoint::load(folder.path(), &setup.key.secret(), setup.role())? {
        Some(checkpoint @ Checkpoint { saved: Saved::Evaluation { .. }, .. }) => {
            if !setup.force
                && let Some(closed) = session.abandon()
            {
                return Ok(Start::Evaluation(checkpoint, closed));
            }
            None
        }
        checkpoint => checkpoint,
    };
    protect_model(setup, folder, unfinished.as_ref().map(|checkpoint| checkpoint.identity.run))?;
    Ok(Start::Training(unfinished))
}

/// Returns whether the unfinished run began in format 1, and so draws its noise for ids as they are spelt.
pub(super) fn spelt_ids(saved: &Option<Checkpoint>) -> bool {
    saved.as_ref().is_some_and(|saved| saved.identity.spelt_ids)
}

/// Takes the common rows from the checkpoint if every party can, and otherwise aligns and starts a new one.
pub(super) fn align(
    setup: &Setup,
    context: &mut Context,
    folder: &mut Folder,
    mut data: TrainingData,
    saved: Option<Checkpoint>,
    run: RunId,
) -> Result<(TrainingData, Checkpointer)> {
    let spec = TableSpec { spelt_ids: spelt_ids(&saved), ..setup.table(Labelling::ForTraining)? };
    let why = match checkpointer::agree_on_checkpoint(&mut context.link, saved, &data, &spec)? {
        Ok(checkpoint) => {
            let checkpointer =
                Checkpointer::resume(&mut context.link, folder, &data, &spec, checkpoint, run)?;
            return Ok((data, checkpointer));
        }
        Err(why) => why,
    };

    // A new run draws its noise for normalised ids.
    let spec = TableSpec { spelt_ids: false, ..spec };
    if data.input.ids.has_unnormalised_names() {
        data = TrainingData::read(context, &spec)?;
        data.input.check_budget(&setup.budget(), &mut context.progress)?;
    }
    protect_model(setup, folder, None)?;
    if folder.path().join(store::checkpoint::FILE).exists() {
        context.progress.warn(format!("starting afresh, and not from the checkpoint: {why}"));
    }
    let common = setup.aligner(run).training_rows(context, &data.input)?;
    let checkpointer = Checkpointer::start(folder, &data, &spec, common, run)?;
    Ok((data, checkpointer))
}

/// Finishes a run of which only the label party's evaluation is left, without connecting.
pub(super) fn finish_alone(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    checkpoint: Checkpoint,
    closed: &Closed,
) -> Result<Results> {
    let Checkpoint { identity, common, saved: Saved::Evaluation { columns, pending, format_1_sections } } =
        checkpoint
    else {
        unreachable!("only an evaluation is finished alone")
    };
    let (plan, context) = (&setup.plan(Purpose::Model), &mut session.context);
    let spec = TableSpec { spelt_ids: identity.spelt_ids, ..setup.table(Labelling::ForTraining)? };
    let mut data = TrainingData::read(context, &spec)?;
    // Nothing more is sent, so true labels need no check.
    let privacy = match plan.agreement.privacy.label_epsilon {
        Some(_) => data.input.check_budget(&setup.budget(), &mut context.progress)?,
        None => None,
    };
    let other_columns = columns.is_some_and(|columns| columns != data.columns_digest());
    let change = checkpointer::mismatch(&identity, &data, &spec);
    if let Some(change) = change.or(other_columns.then(|| "this party's data has changed".into())) {
        refuse!(
            "the last run stopped before its metrics, and {change} since; undo that, \
             or use --force at every party"
        );
    }
    let model_path = folder.path().join(store::model::FILE);
    let mut model = store::model::load(&model_path)?;
    if !checkpointer::is_of_run(&model, identity.run) {
        refuse!(
            "{} is from another run than the checkpoint; use --force at every party",
            model_path.display()
        );
    }

    context.progress.note(format!("{} finishes alone: its partners have their models", setup.name()));
    session.announce(&plan.disclosures);
    for warning in &pending.warnings {
        session.context.progress.warn(warning);
    }
    folder.supersede(&[store::checkpoint::FILE]);
    let finished = FinishedTraining { data: &data, common: &common, plan, pending: &pending, closed };
    let evaluation = finished.evaluate(&mut session.context, folder, &mut model)?;
    Ok(Results::of_training(&finished, &model, evaluation, format_1_sections, privacy))
}

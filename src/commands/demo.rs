//! `verfed demo`: a training run, an audit and a sweep, in one report.

use verfed_core::Result;

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::checkpoint::Origin;
use crate::output::Folder;
use crate::session::Session;
use crate::simulate::audit::AuditLog;
use crate::simulate::sweep::Points;
use crate::stages::evaluate::FinishedTraining;
use crate::stages::{Purpose, fit_model, save, split};

/// Trains, audits and sweeps on one alignment.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    log: &AuditLog,
    points: &Points,
) -> Result<Results> {
    let plan = &setup.plan(Purpose::Model);
    opening::protect_model(setup, folder, None)?;
    let data = &opening::read(setup, &mut session.context, plan, false)?;

    let run = session.open(&plan.disclosures, None)?;
    let context = &mut session.context;
    let common = &setup.aligner(run).training_rows(context, &data.input)?;
    let privacy = opening::spend_budget(setup, context, data, common)?;
    let split = split::run(context, data, common, plan)?;
    let fitted = fit_model(context, data, &split, plan, None, None)?;
    let (mut model, pending) =
        save::training(context, folder, &fitted, Vec::new(), Origin { run, spelt_ids: false })?;
    log.record(context, data, common, &setup.plan(Purpose::Audit))?;
    let scores = points.train_all(context, data, common, plan)?;

    let closed = &session.close(folder)?;
    let context = &mut session.context;
    let finished = FinishedTraining { data, common, plan, pending: &pending, closed };
    let evaluation = finished.evaluate(context, folder, &mut model)?;
    let mut results = Results::of_training(&finished, &model, evaluation, None, privacy);
    if let Some(labels) = &data.input.labels {
        results
            .add_audit(log.conclude(context, folder, &plan.agreement, labels.open(closed))?, log.known_rows);
        results
            .add_sweep(scores.conclude(&mut context.progress, folder, labels.open(closed))?, points.repeats);
    }
    Ok(results)
}

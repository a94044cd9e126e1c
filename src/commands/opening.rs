//! The steps that the commands on labelled rows share, from reading a table to spending the budget.

use verfed_core::{Mechanism, Progress, Result, Role};
use verfed_data::response::Family;
use verfed_net::RunId;
use verfed_protocols::context::Context;

use super::setup::Setup;
use crate::outcome::Privacy;
use crate::output::Folder;
use crate::policy::limits;
use crate::session::Session;
use crate::stages::read::{self, Labelling, TableSpec, TrainingData};
use crate::stages::{Plan, Purpose, preflight, save, windows};

/// Refuses to replace a finished model, unless the user forces that. `unfinished` is the run that may be
/// resumed.
pub(super) fn protect_model(setup: &Setup, folder: &Folder, unfinished: Option<RunId>) -> Result<()> {
    if setup.force { Ok(()) } else { save::protect_model(folder.path(), setup.is_simulated(), unfinished) }
}

/// Reads the table, and runs every check that needs no peer.
pub(super) fn read(
    setup: &Setup,
    context: &mut Context,
    plan: &Plan,
    spelt_ids: bool,
) -> Result<TrainingData> {
    let trains = plan.purpose != Purpose::Features;
    if !trains && plan.agreement.privacy.mechanism == Mechanism::Sums {
        return Err(setup.job.error(
            "mechanism = \"sums\" does not cover the counts in bins that `features` takes; use \"flip\"",
        ));
    }
    if !trains {
        check_two_classes(setup, "WOE and IV compare two classes")?;
    }
    if trains {
        limits::check_protocol(setup.job, setup.private.sharing())?;
        warn_of_unused_settings(setup, &mut context.progress);
    }
    let mut data =
        TrainingData::read(context, &TableSpec { spelt_ids, ..setup.table(Labelling::ForTraining)? })?;
    if trains {
        read::check_rules_are_used(&plan.agreement, &data.candidates, &data.rules)?;
        preflight::check_scores(context, &data, plan)?;
    }
    preflight::check_own_rows(setup.role(), &data, plan)?;
    data.input.check_budget(&setup.budget(), &mut context.progress)?;
    Ok(data)
}

/// Opens the link, and runs the checks that need the peers and no alignment.
pub(super) fn connect(
    setup: &Setup,
    session: &mut Session,
    plan: &Plan,
    data: &TrainingData,
) -> Result<RunId> {
    let run = session.open(&plan.disclosures, None)?;
    windows::check(&mut session.context.link, data, &setup.private.table).map(|()| run)
}

/// Spends the privacy budget, once the common rows are known to be worth it. No message so far depends on a
/// label.
pub(super) fn spend_budget(
    setup: &Setup,
    context: &mut Context,
    data: &TrainingData,
    common: &[usize],
) -> Result<Option<Privacy>> {
    preflight::check_common_rows(context, data, common, &setup.job.agreement)?;
    data.input.spend_budget(&setup.budget(), &mut context.progress)
}

/// Reads and aligns without a ledger, for a command that only a simulation runs. Returns the common rows too.
pub(super) fn read_and_align(setup: &Setup, session: &mut Session) -> Result<(TrainingData, Vec<usize>)> {
    if setup.role() == Role::Label {
        session.context.progress.warn(format!(
            "`{}` reads true labels many times and keeps no ledger, so its results are not private; use \
             rehearsal data",
            setup.command
        ));
    }
    limits::check_protocol(setup.job, setup.private.sharing())?;
    let data = TrainingData::read(&mut session.context, &setup.table(Labelling::ForTraining)?)?;
    let run = session.open_silently(None)?;
    windows::check(&mut session.context.link, &data, &setup.private.table)?;
    let common = setup.aligner(run).training_rows(&mut session.context, &data.input)?;
    Ok((data, common))
}

/// Refuses a command that has a meaning only for labels of two classes, for this reason.
pub(super) fn check_two_classes(setup: &Setup, why: &str) -> Result<()> {
    let model = &setup.job.agreement.model;
    if model.family() != Family::Logistic {
        return Err(setup.job.error(format!(
            "`{}` cannot go with {}: {why}",
            setup.command,
            model.family_setting()
        )));
    }
    Ok(())
}

pub(super) fn warn_of_unused_settings(setup: &Setup, progress: &mut Progress) {
    if setup.job.agreement.needs_bins()
        && setup.private.label().is_some_and(|settings| settings.weight.is_some())
    {
        progress.note("`weight` bears on the model and its metrics; bins, WOE and IV count rows");
    }
    for key in setup.job.agreement.unused_keys() {
        progress.warn(format!("`{key}` has no effect on training with the job's other settings"));
    }
}

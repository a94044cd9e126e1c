//! `verfed features`: the stages of `train` up to the selection, on the same training rows.

use verfed_core::Result;

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::output::Folder;
use crate::report;
use crate::session::Session;
use crate::stages::{Purpose, encode, save, select, split};

/// Bins and selects the columns, and stages their tables.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    let plan = &setup.plan(Purpose::Features);
    let data = opening::read(setup, &mut session.context, plan, false)?;

    let run = session.open(&plan.disclosures, None)?;
    let context = &mut session.context;
    let common = setup.aligner(run).training_rows(context, &data.input)?;
    let privacy = opening::spend_budget(setup, context, &data, &common)?;
    let split = split::run(context, &data, &common, plan)?;
    let encoded = encode::run(context, &data, &split.train, plan)?;
    let selected = select::run(context, encoded, &split, plan)?;
    let (table, features) =
        context.stage("save", |context| save::features(context, folder, &data, &selected))?;
    let sections = vec![report::features(&table)];
    Ok(Results { rows: split.sizes(&data), privacy, features, sections, ..Results::default() })
}

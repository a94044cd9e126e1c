//! `verfed features`: the stages of `train` up to the selection, on the same training rows.

use verfed_core::Result;
use verfed_protocols::context::Context;

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::report;
use crate::session::Session;
use crate::stages::read::TrainingData;
use crate::stages::select::Selected;
use crate::stages::{Purpose, encode, pool, save, select, split};

/// Bins and selects the columns, and stages their tables.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    let plan = &setup.plan(Purpose::Features);
    let data = opening::read(setup, &mut session.context, plan, false)?;

    let run = opening::connect(setup, session, plan, &data)?;
    let context = &mut session.context;
    let common = setup.aligner(run).training_rows(context, &data.input)?;
    let privacy = opening::spend_budget(setup, context, &data, &common)?;
    let split = split::run(context, &data, &common, plan)?;
    setup.hosting.iter().try_for_each(|hosting| hosting.check_split(split.train.len(), split.test.len()))?;
    let encoded = encode::run(context, &data, &split.train, plan)?;
    let selected = select::run(context, encoded, &split, plan)?;
    Ok(Results { rows: split.sizes(&data), privacy, ..save(context, folder, &data, &selected)? })
}

/// Does the same for the columns of one feature party, on the common rows of several label parties.
pub fn pool(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    let plan = &setup.plan(Purpose::Features);
    let data = opening::read(setup, &mut session.context, plan, false)?;

    let aligner = setup.aligner(opening::connect(setup, session, plan, &data)?);
    let context = &mut session.context;
    let common = context.stage("align", |context| {
        context.with_each_label_party(|context| aligner.training_rows(context, &data.input))
    })?;
    let privacy = data.input.spend_budget(&setup.budget(), &mut context.progress)?;
    let selected = pool::run(context, &data, &common, plan)?;
    let rows = Rows::unsplit(data.input.table.rows(), common.iter().map(Vec::len).sum());
    Ok(Results { rows, privacy, ..save(context, folder, &data, &selected)? })
}

fn save(
    context: &mut Context,
    folder: &mut Folder,
    data: &TrainingData,
    selected: &Selected,
) -> Result<Results> {
    let (table, features) =
        context.stage("save", |context| save::features(context, folder, data, selected))?;
    Ok(Results { features, sections: vec![report::features(&table)], ..Results::default() })
}

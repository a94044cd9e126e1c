//! `verfed check`: all that can go wrong before any data is used, found without disclosing any.

use rayon::prelude::*;
use verfed_core::format::quoted;
use verfed_core::{Progress, Result, Role, refuse};
use verfed_data::encoding::Encode;

use verfed_data::response::Family;
use verfed_protocols::context::Context;
use verfed_protocols::{align, widths};

use super::opening;
use super::results::Results;
use super::setup::Setup;
use crate::job::Agreement;
use crate::outcome::{Forecast, Rows};
use crate::policy::{limits, sum_guard};
use crate::session::Session;
use crate::stages::read::{self, Labelling, TrainingData};
use crate::stages::{Plan, Purpose, encode, preflight};

/// Checks the job, the data and the connection.
pub fn run(setup: &Setup, session: &mut Session) -> Result<Results> {
    let results = offline(setup, session)?;
    session.open_silently(None).map(|_| results)
}

/// Checks the job and the data.
pub fn offline(setup: &Setup, session: &mut Session) -> Result<Results> {
    if setup.job.roster.has_several_label_parties() {
        let plan = setup.plan(Purpose::Features);
        session.notice.record(&plan.disclosures);
        let rows = opening::read(setup, &mut session.context, &plan, false)?.input.table.rows();
        return Ok(Results { rows: Rows::unsplit(rows, 0), ..Results::default() });
    }
    let plan = setup.plan(Purpose::Model);
    session.notice.record(&plan.disclosures);
    if setup.role() == Role::Arbiter {
        return Ok(Results::default());
    }
    opening::warn_of_unused_settings(setup, &mut session.context.progress);
    session.context.stage("read", |context| check_table(setup, context, &plan))
}

/// Tries this party's table as if every row of it were common.
fn check_table(setup: &Setup, context: &mut Context, plan: &Plan) -> Result<Results> {
    let has_label = setup.private.label().is_some_and(|settings| settings.label.is_some());
    let labelling = if has_label { Labelling::ForTraining } else { Labelling::Ignored };
    let mut data = TrainingData::read_any(context, &setup.table(labelling)?)?;
    let (agreement, all) = (&plan.agreement, Vec::from_iter(0..data.input.rows.len()));
    let train = data.expected_training_rows(&all, agreement.split.test);
    let privacy = data.input.check_budget(&setup.budget(), &mut context.progress)?;
    let width = width(&data, &all, agreement, &mut context.progress);
    if setup.role() == Role::Label && !has_label {
        context.progress.warn("no `label` is set, so this job can align and predict but not train");
    } else if setup.role() == Role::Features && data.candidates.is_empty() {
        context.progress.warn("the table has only ids, so this job can align but not train");
    } else {
        check_training(setup, context, &data, plan, train, width)?;
    }

    let partners = setup.job.roster.feature_parties().len() as u64;
    let forecast = Forecast {
        align: partners * align::traffic(&agreement.align, all.len()),
        pass: partners * agreement.model.traffic(train.max(1), width)?,
        kind: agreement.model.kind(),
    };
    Ok(Results {
        rows: Rows::unsplit(data.input.table.rows(), 0),
        privacy,
        expected_bytes: Some(forecast),
        ..Results::default()
    })
}

/// Refuses what `train` would, for about `train` rows and `width` encoded columns.
fn check_training(
    setup: &Setup,
    context: &mut Context,
    data: &TrainingData,
    plan: &Plan,
    train: usize,
    width: usize,
) -> Result<()> {
    let (agreement, input) = (&plan.agreement, &data.input);
    if train == 0 {
        refuse!("{} has no row to train on", input.table.file());
    }
    if input.labels.as_ref().is_some_and(|labels| labels.are_all_alike())
        && agreement.model.family() != Family::Survival
    {
        refuse!("the rows of {} all have the same label; a model needs both", input.table.file());
    }
    read::check_rules_are_used(agreement, &data.candidates, &data.rules)?;
    preflight::check_own_rows(setup.role(), data, plan)?;
    limits::check_protocol(setup.job, setup.private.sharing())?;
    preflight::check_scores(context, data, plan)?;
    // Which columns a rule of selection drops depends on the partners' rows.
    if agreement.model.is_linear() && !agreement.select.is_set() {
        widths::check(width)?;
    }
    match input.labels.as_ref().filter(|_| agreement.privacy.label_epsilon.is_none()) {
        Some(labels) => {
            sum_guard::forecast(context, &plan.guard, &labels.release(&input.id_list(), &plan.secret), train)
        }
        None => Ok(()),
    }
}

/// Counts the columns that the model would have here, with a warning for each that would be left out.
fn width(data: &TrainingData, rows: &[usize], agreement: &Agreement, progress: &mut Progress) -> usize {
    let is_one_hot = agreement.model.is_linear() && agreement.prepare.encode == Encode::Standard;
    let width = |(column, rules)| {
        encode::standard(column, rules, rows, agreement)
            .map(|feature| if is_one_hot { feature.columns().len() } else { 1 })
    };
    let widths: Vec<_> = data.candidates.par_iter().zip(&data.rules).map(width).collect();
    for (column, width) in data.candidates.iter().zip(&widths) {
        if let Err(why) = width {
            progress.warn(format!("{} would be left out: {}", quoted(&column.name), why.reason()));
        }
    }
    widths.into_iter().flatten().sum()
}

//! `verfed check`: all that can go wrong before any data is used, found without disclosing any.

use rayon::prelude::*;

use super::input::{Input, Labelling};
use super::party::Party;
use super::trial::Material;
use super::{budget, disclosure, guards, hints, preflight, score_guard, sum_guard, train};
use crate::error::{Result, refuse};
use crate::job::{Encode, Kind, Role};
use crate::outcome::Forecast;
use crate::prepare::Feature;
use crate::words::quoted;
use crate::{align, boost, logistic, widths};

pub(super) fn run(party: &mut Party, connect: bool) -> Result<()> {
    let (roster, agreement) = (&party.job.roster, &party.job.agreement);
    let count = agreement.align.min_overlap.map(|_| align::count_disclosure(&agreement.align));
    disclosure::record(party, count.into_iter().chain(disclosure::of_training(roster, agreement)).collect());
    if party.role() != Role::Arbiter {
        train::warn_of_idle_settings(party);
        party.outcome.expected_bytes = Some(party.stage("read", check_data)?);
    }
    if connect {
        party.connect(None)?;
    }
    Ok(())
}

/// Tries this party's table as if every row of it were common.
fn check_data(party: &mut Party) -> Result<Forecast> {
    let agreement = &party.job.agreement;
    let labelling = if party.private.label.is_some() { Labelling::Required } else { Labelling::Ignored };
    let mut material = Material::from_input(Input::read(party, labelling)?, party)?;
    let all: Vec<_> = (0..material.input.rows.len()).collect();
    let train = material.expected_training_rows(&all, agreement.split.test);
    budget::check(party, &mut material.input)?;
    let width = width(party, &material, &all);
    if party.role() == Role::Label && material.input.labels.is_none() {
        party.context.progress.warn("no `label` is set, so this job can align and predict but not train");
    } else if party.role() == Role::Features && material.candidates.is_empty() {
        party.context.progress.warn("the table has only ids, so this job can align but not train");
    } else {
        check_training(party, &material, train, width)?;
    }

    let partners = party.job.roster.feature_parties().len() as u64;
    let (settings, kind) = (&agreement.model, agreement.model.kind);
    let pass = match kind {
        Kind::Logistic => logistic::traffic(settings, train.max(1), width.min(widths::MAX_WIDTH))?,
        Kind::Boost => boost::traffic(settings, train.max(1), width)?,
    };
    Ok(Forecast {
        align: partners * align::traffic(&agreement.align, all.len()),
        pass: partners * pass,
        kind,
    })
}

fn check_training(party: &mut Party, material: &Material, train: usize, width: usize) -> Result<()> {
    let agreement = &party.job.agreement;
    if train == 0 {
        refuse!("{} has no row to train on", material.input.table.file());
    }
    if material.input.labels.as_ref().is_some_and(|labels| labels.are_all_alike()) {
        refuse!("the rows of {} all have the same label; a model needs both", material.input.table.file());
    }
    hints::check_used(agreement, material)?;
    preflight::check_own_rows(party, material)?;
    guards::check_protocol(party)?;
    score_guard::check_single_column(party, material)?;
    // Which columns a rule of selection drops depends on the partners' rows.
    if agreement.model.kind == Kind::Logistic && !agreement.select.is_set() {
        widths::check(width)?;
    }
    sum_guard::forecast(party, material, train)
}

/// How many columns the model would have here, with a warning for each that would be left out.
fn width(party: &mut Party, material: &Material, rows: &[usize]) -> usize {
    let agreement = &party.job.agreement;
    let is_one_hot = agreement.model.kind == Kind::Logistic && agreement.prepare.encode == Encode::Standard;
    let width = |(column, hints)| {
        let feature = Feature::for_model(column, rows, hints, &agreement.prepare, &agreement.model);
        feature.map(|feature| if is_one_hot { feature.columns().len() } else { 1 })
    };
    let widths: Vec<_> = material.candidates.par_iter().zip(&material.hints).map(width).collect();
    for (column, width) in material.candidates.iter().zip(&widths) {
        if let Err(why) = width {
            party.context.progress.warn(format!(
                "{} would be left out: {}",
                quoted(&column.name),
                why.reason()
            ));
        }
    }
    widths.into_iter().flatten().sum()
}

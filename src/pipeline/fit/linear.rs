//! Fitting a logistic model, with its crossed features and its scorecard.

use crate::bins::Hints;
use crate::cross::Cross;
use crate::crossing::Crossed;
use crate::error::{Error, Result, refuse};
use crate::job::{Correction, Encode, PartyId, Role};
use crate::logistic::{self, Task};
use crate::model::{CrossTerm, Linear, Part};
use crate::outcome::Training;
use crate::pipeline::engineer::Prepared;
use crate::pipeline::guards;
use crate::pipeline::party::Party;
use crate::pipeline::resume::{self, Problem};
use crate::pipeline::trial::{Material, Plan, Split};
use crate::prepare::{self, Feature};
use crate::scorecard::Scorecard;
use crate::table::{Column, Values};
use crate::widths::Widths;
use crate::words::{quoted, some_of};

/// This party's column in one crossed feature.
pub struct OwnFactor<'a> {
    name: String,
    partner: PartyId,
    column: &'a Column,
    hints: &'a Hints,
}

pub(super) fn joint(
    party: &mut Party,
    material: &Material,
    plan: &Plan,
    split: &Split,
    prepared: &Prepared,
) -> Result<(Part, Training)> {
    let (agreement, roster) = (&party.job.agreement, &party.job.roster);
    let columns = &prepare::matrix(&prepared.features, &prepared.columns, &split.train);
    let widths = &Widths::exchange(&mut party.context.link, columns.ncols())?;
    for holder in roster.holders().into_iter().filter(|&holder| widths.of(holder) == 0) {
        super::warn_of_no_columns(party, roster.name(holder));
    }
    if plan.privacy.label_epsilon.is_none() {
        guards::check_feature_party_sums(party, |partner| widths.of(partner), split.train.len())?;
    }
    guards::check_label_party_sums(party, widths.of(roster.label_party()), split.train.len())?;

    let (mut crosses, crossed) =
        if !plan.audited { share_crosses(party, material, plan, &split.train)? } else { Default::default() };
    let inputs = (0..columns.ncols()).map(|column| columns.col_as_slice(column));
    let inputs = inputs.chain(crossed.iter().map(|crossed| &crossed.values[..])).map(bytemuck::cast_slice);
    let problem = Problem {
        train: &split.train,
        features: &prepared.features,
        inputs: inputs.collect(),
        as_in_format_1: &|| true,
    };
    resume::begin_fit(party, material, problem)?;
    let (settings, privacy, labels) = (&plan.model, &plan.privacy, split.labels.as_ref());
    let fit = logistic::fit(
        &mut party.context,
        Task {
            settings,
            privacy,
            widths,
            columns,
            crossed: &crossed,
            crosses: agreement.prepare.crosses.len(),
            labels,
            secret: &split.secret,
        },
    )?;
    if fit.converged == Some(false) {
        party
            .context
            .progress
            .warn("training stopped at `max_passes` before it converged; raise that, or `l2`");
    }
    crosses.iter_mut().zip(fit.crossed).for_each(|(term, weight)| term.weight = weight);

    let scorecard = (agreement.prepare.encode == Encode::Woe).then(|| {
        if plan.privacy.corrected_by(Correction::Calibrate).is_some() {
            party.context.progress.warn("with correction = \"calibrate\", points stand for the odds of the flipped label; use \"likelihood\"");
        }
        let reversed = some_of(prepared.features.iter().zip(&fit.weights).filter(|pair| *pair.1 < 0.0).map(|pair| &pair.0.name));
        if !reversed.is_empty() {
            party.context.progress.warn(format!(
                "the coefficient of {reversed} has the wrong sign, so riskier bins get more points; tighten `max_correlation` or `max_vif`, or drop it"
            ));
        }
        let (intercept, step) = if party.role() == Role::Label { (Some(fit.intercept), 0.0) } else { (None, party.private.score_step.unwrap_or(crate::scoring::USUAL_STEP)) };
        Scorecard::new(&agreement.scorecard, &prepared.features, &fit.weights, intercept, step)
    });
    let training = Training {
        kind: settings.kind,
        passes: fit.losses.len(),
        converged: fit.converged,
        loss: fit.losses,
        validation_loss: Vec::new(),
    };
    Ok((
        Part::Logistic(Linear {
            intercept: fit.intercept,
            weights: fit.weights,
            crosses,
            scorecard,
            score_step: None,
        }),
        training,
    ))
}

pub(super) fn alone(
    party: &Party,
    material: &Material,
    features: &[Feature],
    rows: &[usize],
    labels: &[bool],
) -> Result<Part> {
    let fit = logistic::fit_alone(
        &party.job.agreement.model,
        &prepare::matrix(features, &material.columns(features), rows),
        labels,
    )?;
    Ok(Part::Logistic(Linear { intercept: fit.intercept, weights: fit.weights, ..Linear::default() }))
}

/// This party's factors, in the job's order. It is also a check, before connecting, that they exist.
pub(in crate::pipeline) fn factors<'a>(party: &Party, material: &'a Material) -> Result<Vec<OwnFactor<'a>>> {
    let (roster, me, table) = (&party.job.roster, party.context.link.me(), &material.input.table);
    let mut factors = Vec::new();
    for pair in party.job.agreement.prepare.crossed_pairs(roster)? {
        let own = match party.role() {
            Role::Label => &pair.label_column,
            _ if pair.partner == me => &pair.partner_column,
            _ => continue,
        };
        let name = &table.names()[table.find(own, "`crosses`")?];
        let Some(index) = material
            .candidates
            .iter()
            .position(|column| column.name == *name && matches!(column.values, Values::Numbers(_)))
        else {
            refuse!("{} is in `crosses`, so it must be a numeric column that is not dropped", quoted(own));
        };
        let (label, partner) = (roster.name(roster.label_party()), roster.name(pair.partner));
        let name = format!("{label}.{} × {partner}.{}", pair.label_column, pair.partner_column);
        factors.push(OwnFactor {
            name,
            partner: pair.partner,
            column: &material.candidates[index],
            hints: &material.hints[index],
        });
    }
    Ok(factors)
}

fn share_crosses(
    party: &mut Party,
    material: &Material,
    plan: &Plan,
    rows: &[usize],
) -> Result<(Vec<CrossTerm>, Vec<Crossed>)> {
    let mut cross = Cross::of(&plan.model);
    let factors = factors(party, material)?;
    let share = |OwnFactor { name, partner, column, hints }| {
        let unusable = |why: prepare::Unusable| {
            Error::own(format!("{} cannot be crossed: it is {}", quoted(&column.name), why.reason()))
        };
        let factor = Feature::fit(column, rows, hints, &party.job.agreement.prepare).map_err(unusable)?;
        let values = prepare::matrix(std::slice::from_ref(&factor), &[column], rows);
        let crossed = Crossed::share(&mut party.context, &mut cross, partner, values.col_as_slice(0))?;
        Ok((CrossTerm { name, partner: party.job.roster.name(partner).into(), factor, weight: 0.0 }, crossed))
    };
    factors.into_iter().map(share).collect()
}

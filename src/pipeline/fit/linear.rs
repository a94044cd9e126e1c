//! Fitting a logistic model, with its crossed features and its scorecard.

use faer::Mat;

use super::Fitted;
use crate::bins::Hints;
use crate::cross::Cross;
use crate::crossing::Crossed;
use crate::error::{Error, Result, refuse};
use crate::job::{Encode, Optimizer, PartyId, Role};
use crate::logistic::{self, Fit, Rarity, Task};
use crate::model::{CrossTerm, Linear, Part};
use crate::outcome::Training;
use crate::pipeline::engineer::{self, Prepared};
use crate::pipeline::hints;
use crate::pipeline::party::Party;
use crate::pipeline::resume::{self, Problem};
use crate::pipeline::sum_guard::{PassGuard, SumGuard};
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

/// This party's encoded columns over the training rows, and how many each party has.
struct Design {
    columns: Mat<f64>,
    widths: Widths,
}

/// Under WOE it drops the columns whose coefficient has the wrong sign from `prepared`, and fits again.
pub(super) fn joint(
    party: &mut Party,
    material: &Material,
    plan: &Plan,
    split: &Split,
    prepared: &mut Prepared,
) -> Result<Fitted> {
    let mut design = Design::of(party, prepared, split)?;
    let guard =
        SumGuard::new(party, plan, split.sample()).check_fit(party, &design.widths, &design.columns)?;
    let (mut crosses, crossed) =
        if !plan.audited { share_crosses(party, material, plan, &split.train)? } else { Default::default() };
    begin(party, material, split, prepared, &design, &crossed)?;

    let is_scorecard = party.job.agreement.prepare.encode == Encode::Woe;
    let mut cross = logistic::start(&mut party.context.link, &plan.model)?;
    let mut fit = design.fit(party, &mut cross, plan, split, prepared, (&crossed, &guard))?;
    check_copies(party, material, prepared, &design, &fit)?;
    // The signs of a fit that was cut short mean little, and an audit reads the messages of one fit.
    while is_scorecard
        && !plan.audited
        && fit.converged != Some(false)
        && engineer::drop_wrong_signs(party, prepared, &fit.weights)?
    {
        design = Design::of(party, prepared, split)?;
        fit = design.fit(party, &mut cross, plan, split, prepared, (&crossed, &guard))?;
    }
    cross.finish(&mut party.context.link)?;
    let roster = &party.job.roster;
    for holder in roster.holders().into_iter().filter(|&holder| design.widths.of(holder) == 0) {
        super::warn_of_no_columns(party, roster.name(holder));
    }
    if fit.converged == Some(false) {
        party
            .context
            .progress
            .warn("training stopped at `max_passes` before it converged; raise that, or `l2`");
    }

    crosses.iter_mut().zip(&fit.crossed).for_each(|(term, &weight)| term.weight = weight);
    let scorecard = is_scorecard.then(|| scorecard(party, plan, &prepared.features, &fit));
    let training = Training {
        kind: plan.model.kind,
        passes: fit.losses.len(),
        converged: fit.converged,
        loss: fit.losses,
        validation_loss: Vec::new(),
    };
    let linear =
        Linear { intercept: fit.intercept, weights: fit.weights, crosses, scorecard, ..Linear::default() };
    Ok(Fitted { part: Part::Logistic(linear), training, growth: None, series_sums: fit.series_sums })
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

impl Design {
    fn of(party: &mut Party, prepared: &Prepared, split: &Split) -> Result<Self> {
        let columns = prepare::matrix(&prepared.features, &prepared.columns, &split.train);
        Ok(Self { widths: Widths::exchange(&mut party.context.link, columns.ncols())?, columns })
    }

    fn fit(
        &self,
        party: &mut Party,
        cross: &mut Cross,
        plan: &Plan,
        split: &Split,
        prepared: &Prepared,
        (crossed, guard): (&[Crossed], &PassGuard),
    ) -> Result<Fit> {
        let names = prepared.column_features();
        let task = Task {
            settings: &plan.model,
            privacy: &plan.privacy,
            widths: &self.widths,
            columns: &self.columns,
            names: &names,
            crossed,
            has_crosses: !party.job.agreement.prepare.crosses.is_empty(),
            labels: split.labels.as_ref(),
            secret: &split.secret,
            before_pass: &|progress| guard.check(progress),
        };
        if plan.model.l2 == Some(0.0) {
            let known = prepared.correlations.as_ref().zip(prepared.study.as_ref());
            let correlations = known.map(|(correlations, study)| correlations.of_kept(&study.evidence));
            logistic::check_collinearity(&mut party.context.link, task, correlations)?;
        }
        logistic::fit(&mut party.context, cross, task)
    }
}

/// Refuses a feature party's column that spells out the label. The label party has tested its own.
fn check_copies(
    party: &Party,
    material: &Material,
    prepared: &Prepared,
    design: &Design,
    fit: &Fit,
) -> Result<()> {
    if party.role() == Role::Label {
        return Ok(());
    }
    let names = prepared.column_features();
    let mut copies = logistic::copies_of_label(&design.columns, fit).map(|column| names[column]);
    match copies.find(|name| !material.hints[material.position(name)].keep) {
        Some(name) => Err(hints::copy_of_label(name)),
        None => Ok(()),
    }
}

/// Opens the journal. It serves the later fits too, which follow from the first and from `keep`.
fn begin(
    party: &mut Party,
    material: &Material,
    split: &Split,
    prepared: &Prepared,
    Design { columns, .. }: &Design,
    crossed: &[Crossed],
) -> Result<()> {
    let inputs = (0..columns.ncols()).map(|column| columns.col_as_slice(column));
    let inputs = inputs.chain(crossed.iter().map(|crossed| &crossed.values[..])).map(bytemuck::cast_slice);
    let scorecard = prepared.features.iter().filter(|feature| feature.woe().is_some());
    let keep: Vec<_> =
        scorecard.map(|feature| u8::from(material.hints[material.position(&feature.name)].keep)).collect();
    // Format 1 had the same tolerances at every rate.
    let is_sgd = party.job.agreement.model.optimizer == Optimizer::Sgd;
    let problem = Problem {
        train: &split.train,
        features: &prepared.features,
        inputs: inputs.chain(keep.chunks(1)).collect(),
        as_in_format_1: &|| {
            is_sgd || split.labels.iter().all(|labels| Rarity::of(labels) == Rarity::ORDINARY)
        },
    };
    resume::begin_fit(party, material, problem)
}

fn scorecard(party: &mut Party, plan: &Plan, features: &[Feature], fit: &Fit) -> Scorecard {
    let reversed =
        some_of(features.iter().zip(&fit.weights).filter(|pair| *pair.1 < 0.0).map(|pair| &pair.0.name));
    if !reversed.is_empty() && !plan.audited {
        let why = if fit.converged == Some(false) { "training was cut short" } else { "it is in `keep`" };
        party.context.progress.warn(format!(
            "the coefficient of {reversed} has the wrong sign, so riskier bins get more points; it stays because {why}"
        ));
    }
    let (intercept, step) = if party.role() == Role::Label {
        (Some(fit.intercept), 0.0)
    } else {
        (None, party.private.score_step.unwrap_or(crate::scoring::USUAL_STEP))
    };
    Scorecard::new(&party.job.agreement.scorecard, features, &fit.weights, intercept, step)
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

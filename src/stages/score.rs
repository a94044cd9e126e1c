//! The `score` stage. Only the label party gets the scores.

use verfed_core::format::count;
use verfed_core::{Result, Role, refuse};
use verfed_data::bands::Bands;
use verfed_data::model::Predictor;
use verfed_data::scored::Scored;
use verfed_data::target::pick;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::{Batch, JointScorer, Rounding, doubts};

use super::align::NOTHING_IN_COMMON;
use super::plan::Plan;
use super::read::{Input, ScoringData};
use crate::policy::limits;

/// The fewest rows for which an empty intersection is an error. In fewer, a partner may well know nobody.
const LONG_FILE: usize = 100;

/// The scores of some rows, at the label party.
pub struct Scores {
    /// The joint model's scores. If `is_bands_only`, a row's probability is the midpoint of its band.
    pub joint: Scored,
    pub bands: Option<Bands>,
    pub is_bands_only: bool,
    /// The doubt about each row of a later file, or an empty text.
    pub warnings: Vec<String>,
}

/// The fallback's scores of the rows that a partner lacks.
pub struct Unmatched {
    pub rows: Vec<usize>,
    pub scored: Scored,
    pub warnings: Vec<String>,
}

/// Scores a batch of `input`'s rows jointly.
pub fn run(context: &mut Context, batch: Batch, input: &Input, plan: &Plan) -> Result<Option<Scores>> {
    context.stage("score", |context| {
        let (bands, terms) = (plan.agreement.score.bands.as_ref(), plan.sharing.terms(batch.predictor));
        let mut scorer =
            JointScorer::start(context, plan.agreement.model.cipher(), batch.predictor, bands, terms)?;
        if context.role() == Role::Label {
            return Ok(Some(Scores {
                joint: scorer.label_party(context, batch)?,
                bands: bands.cloned(),
                is_bands_only: scorer.is_bands_only(),
                warnings: Vec::new(),
            }));
        }
        let rounding =
            Rounding { step: terms.step, ids: &pick(&input.id_list(), batch.rows), secret: &plan.secret };
        scorer.feature_party(context, batch, rounding).map(|()| None)
    })
}

/// Scores the common rows of a later file, and tells the label party which of them any party has a doubt
/// about.
pub fn later_rows(
    context: &mut Context,
    predictor: &Predictor,
    data: &ScoringData,
    common: &[usize],
    plan: &Plan,
) -> Result<Option<Scores>> {
    limits::check_scored_rows(plan.max_scored_rows, common.len())?;
    let scores =
        run(context, Batch { predictor, columns: &data.columns(), rows: common }, &data.input, plan)?;
    let mut warnings = data.warnings(&predictor.schema, &data.columns, common, &mut context.progress);
    let Some(scores) = scores else {
        doubts::send(
            &mut context.link,
            &warnings.iter().map(|warning| !warning.is_empty()).collect::<Vec<_>>(),
        )?;
        if common.is_empty() {
            context.progress.warn(NOTHING_IN_COMMON);
        }
        return Ok(None);
    };

    doubts::receive(&mut context.link, &mut warnings)?;
    if data.fallback.is_some() || common.is_empty() {
        data.input.check_dates_are_matched(common)?;
    }
    let doubtful = warnings.iter().filter(|warning| !warning.is_empty()).count();
    if doubtful > 0 {
        context.progress.warn(format!("{} scored with a doubt about a value", count(doubtful, "row")));
    }
    match data.input.rows.len() - common.len() {
        _ if common.is_empty() && data.input.table.rows() >= LONG_FILE => refuse!("{NOTHING_IN_COMMON}"),
        _ if common.is_empty() => context.progress.warn(NOTHING_IN_COMMON),
        0 => {}
        unknown if data.fallback.is_some() => context
            .progress
            .note(format!("{} left to the fallback: a partner lacks the id", count(unknown, "row"))),
        unknown => {
            context.progress.warn(format!("{} not scored: a partner lacks the id", count(unknown, "row")))
        }
    }
    Ok(Some(Scores { warnings, ..scores }))
}

/// Scores the rows of a later file that are not common, if there is a fallback.
pub fn unmatched_rows(
    context: &mut Context,
    data: &ScoringData,
    common: &[usize],
) -> Result<Option<Unmatched>> {
    let Some((fallback, columns)) = &data.fallback else { return Ok(None) };
    let rows = data.input.rows_besides(common);
    let scored = fallback.score(&context.name(), &Vec::from_iter(columns), &rows)?;
    Ok(Some(Unmatched {
        warnings: data.warnings(fallback.inputs(), columns, &rows, &mut context.progress),
        rows,
        scored,
    }))
}

//! Applies the guard on scores, at a feature party: before training, after a fit, and before a saved model scores.

use rand::RngExt;
use verfed_crypto::Prg;

use super::guards;
use super::party::Party;
use super::trial::{Material, Plan};
use crate::disclosure::Learner;
use crate::error::Result;
use crate::guard::scores::{self, MAX_ROWS};
use crate::job::{Kind, Role};
use crate::model::{Part, PartsTest, Predictor};
use crate::prepare::Feature;
use crate::scoring::{self, Batch};
use crate::table::Column;

/// A sole partner's single column is its part of every score, whatever the fit gives.
pub(super) fn check_single_column(party: &mut Party, material: &Material) -> Result<()> {
    let agreement = &party.job.agreement;
    if !is_sole_partner(party) || agreement.model.kind != Kind::Logistic {
        return Ok(());
    }
    let rows = Vec::from_iter(0..material.input.rows.len());
    let usable = material.candidates.iter().zip(&material.hints).filter_map(|(column, hints)| {
        Feature::for_model(column, &rows, hints, &agreement.prepare, &agreement.model).ok()
    });
    match &usable.take(2).collect::<Vec<_>>()[..] {
        [only] => check(party, Some(&only.name), 1),
        _ => Ok(()),
    }
}

/// Tests a new model on its training rows, before any is scored, and keeps the result in it.
pub(super) fn check_fitted(
    party: &mut Party,
    plan: &Plan,
    predictor: &mut Predictor,
    columns: &[&Column],
    train: &[usize],
) -> Result<()> {
    let Part::Logistic(linear) = &predictor.part else { return Ok(()) };
    if party.role() == Role::Label {
        return scoring::others_spread(&mut party.context.link, &[]).map(drop);
    }
    let step = predictor.score_step(party.private.score_step);
    let batch = Batch { predictor, columns, rows: &train[..train.len().min(MAX_ROWS)] };
    let (rounding, parts) = scoring::rounded_parts(linear, batch, step);
    let blur = scoring::others_spread(&mut party.context.link, &parts)?;
    let spelt_out = test(batch, &parts, rounding, blur);
    check(party, spelt_out.as_deref().filter(|_| plan.guarded), predictor.features.len())?;
    if let Part::Logistic(linear) = &mut predictor.part {
        linear.parts_test = Some(PartsTest { step, spelt_out });
    }
    Ok(())
}

/// Training's result stands, unless the model has none or `score_step` has moved against it.
/// A sole partner then tests the table at hand.
pub(super) fn check_saved(
    party: &mut Party,
    predictor: &Predictor,
    columns: &[Column],
    rows: usize,
) -> Result<()> {
    let (Part::Logistic(linear), Role::Features) = (&predictor.part, party.role()) else { return Ok(()) };
    let step = predictor.score_step(party.private.score_step);
    let stands = |test: &&PartsTest| {
        let moved = if test.spelt_out.is_some() { step > test.step } else { step < test.step };
        !moved || linear.scorecard.is_some() || !is_sole_partner(party)
    };
    let spelt_out = match linear.parts_test.as_ref().filter(stands) {
        Some(test) => test.spelt_out.clone(),
        None if is_sole_partner(party) => {
            let (columns, rows) = (&Vec::from_iter(columns), &Vec::from_iter(0..rows.min(MAX_ROWS)));
            let batch = Batch { predictor, columns, rows };
            let (rounding, parts) = scoring::rounded_parts(linear, batch, step);
            test(batch, &parts, rounding, 0.0)
        }
        None => None,
    };
    check(party, spelt_out.as_deref(), predictor.features.len())
}

/// `parts` are multiples of `step`. `blur` is the spread of the other partners', for which uniform noise stands in.
fn test(batch: Batch, parts: &[f64], step: f64, blur: f64) -> Option<String> {
    let features = &batch.predictor.features;
    if let ([only], 0.0) = (&features[..], blur) {
        return Some(only.name.clone());
    }
    let mut rng = Prg::from_seed(&[0; 32]);
    let blurred = |part: &f64| ((part + 2.0 * blur * rng.random_range(-1.0..1.0)) / step).round() as i64;
    scores::spelt_out(features, batch.columns, batch.rows, &parts.iter().map(blurred).collect::<Vec<_>>())
}

fn check(party: &mut Party, spelt_out: Option<&str>, features: usize) -> Result<()> {
    let learner = Learner::LabelParty.name(&party.job.roster);
    guards::check(party, spelt_out.map(|column| scores::exposure(learner, column, features == 1)))
}

fn is_sole_partner(party: &Party) -> bool {
    party.job.roster.feature_parties() == [party.context.link.me()]
}

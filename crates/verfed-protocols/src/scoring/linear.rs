//! Scoring rows jointly with a linear model.
//!
//! ```text
//! label ⇄ features   …             shares of each interaction; see `interaction`
//! features → label   score parts   its part of each row's score, rounded to its `score_step`; with
//!                                  several feature parties, masked so that only their sum shows
//! ```
//!
//! From an exact part, the label party could solve for a row's discrete values; from a rounded one it seldom
//! can. Under a scorecard a part is the party's whole points, which are about as coarse.

use verfed_core::{Result, Roster};
use verfed_crypto::Secret;
use verfed_data::encoding;
use verfed_data::model::Linear;
use verfed_net::Array;

use super::bands::SharedScores;
use super::batch::Batch;
use crate::context::Context;
use crate::cross_product::CrossProduct;
use crate::fixed_point::{FixedPoint, accumulate};
use crate::interaction::Interaction;
use crate::series::{SCORE_BITS, fixed_score, largest_score};
use crate::shares::Shares;

const SCORE_PARTS: Array<i64> = Array::new("score parts");

/// How a feature party rounds its part of a linear model's score.
#[derive(Clone, Copy)]
pub struct Rounding<'a> {
    /// The step that parts are rounded to.
    pub step: f64,
    /// The ids of the batch's rows.
    pub ids: &'a [&'a str],
    /// The source of the noise that stands in for rounding an interaction's share.
    pub secret: &'a Secret,
}

/// Rounds a feature party's parts as it sends them, interactions aside. Returns the step that they are
/// multiples of, and the parts.
pub fn rounded_parts(linear: &Linear, batch: Batch, step: f64) -> (f64, Vec<f64>) {
    let (features, Batch { columns, rows, .. }) = (&batch.predictor.features, batch);
    if let Some(scorecard) = &linear.scorecard {
        let points = scorecard.row_points(features, columns, rows, &vec![0.0; rows.len()]);
        return (
            1.0 / scorecard.factor,
            points.into_iter().map(|points| -points as f64 / scorecard.factor).collect(),
        );
    }
    let step = step.max(0.5f64.powi(SCORE_BITS as i32));
    (
        step,
        linear.parts(features, columns, rows).into_iter().map(|part| (part / step).round() * step).collect(),
    )
}

/// Returns each row's score, and the other parties' part of it.
pub(super) fn label_party(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
) -> Result<[Vec<f64>; 2]> {
    let (features, Batch { columns, rows, .. }) = (&batch.predictor.features, batch);
    let mut parts = vec![interaction_shares(context, product, linear, batch)?];
    for partner in context.link.roster().feature_parties() {
        parts.push(context.link.receive_array(partner, SCORE_PARTS, rows.len())?);
    }
    let others = summed(format(context.link.roster()), parts);
    context.observe(|view| view.scored_parts.extend(&others));
    let own = linear.parts(features, columns, rows);
    Ok([own.iter().zip(&others).map(|(own, others)| own + others).collect(), others])
}

/// Sends a feature party's rounded parts, masked so that only the sum over those parties shows.
pub(super) fn feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
    rounding: Rounding,
) -> Result<()> {
    let mut integers = feature_partys_integers(context, product, linear, batch, rounding)?;
    context.masks.mask_for_sum(&mut integers);
    context.link.send_array(context.link.roster().label_party(), SCORE_PARTS, &integers)
}

/// Takes the label party's part of each score as its share.
pub(super) fn label_partys_shares(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
) -> Result<SharedScores> {
    let mut integers = interaction_shares(context, product, linear, batch)?;
    // Half the usual limit leaves room to subtract the bands' cuts.
    let limit = largest_score(context.link.roster()) / 2.0;
    let parts = linear.parts(&batch.predictor.features, batch.columns, batch.rows);
    accumulate(&mut integers, parts.into_iter().map(|part| fixed_score(part.clamp(-limit, limit)) as i64));
    Ok(shared(integers))
}

/// Takes a feature party's rounded part of each score as its share.
pub(super) fn feature_partys_shares(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
    rounding: Rounding,
) -> Result<SharedScores> {
    feature_partys_integers(context, product, linear, batch, rounding).map(shared)
}

fn shared(integers: Vec<i64>) -> SharedScores {
    let shares = Shares::new(integers.into_iter().map(|integer| integer as u64).collect(), 64);
    SharedScores { shares, least: Box::new(|log_odds| fixed_score(log_odds) as i64) }
}

/// Computes a feature party's rounded parts and its shares of the interactions together, in fixed point.
fn feature_partys_integers(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
    rounding: Rounding,
) -> Result<Vec<i64>> {
    let (step, mut parts) = rounded_parts(linear, batch, rounding.step);
    if !linear.crosses.is_empty() {
        // A share cannot be rounded, so the sum also gets noise of the same size.
        for (part, noise) in parts.iter_mut().zip(dither(linear, batch, &rounding)) {
            *part += step * noise;
        }
    }
    let mut integers = interaction_shares(context, product, linear, batch)?;
    accumulate(&mut integers, format(context.link.roster()).quantise(&parts));
    Ok(integers)
}

/// Draws each row's noise, uniform in ±1/2. It repeats for the same id, weights and factors, so that it
/// cannot be averaged away, and is fresh for any others, so that it does not cancel in a difference.
fn dither(linear: &Linear, batch: Batch, rounding: &Rounding) -> Vec<f64> {
    let secret = linear.crosses.iter().fold(rounding.secret.derive("score dither"), |secret, term| {
        secret.derive(term.weight.to_le_bytes())
    });
    let factors: Vec<_> = factors(linear, batch).collect();
    let draw = |(place, id): (usize, &&str)| {
        let values = factors.iter().flat_map(|factor| factor[place].to_le_bytes());
        secret.number(&values.chain(id.bytes()).collect::<Vec<_>>()) as i128 as f64 / 2f64.powi(128)
    };
    rounding.ids.iter().enumerate().map(draw).collect()
}

/// Computes this party's z-scored factor of each interaction.
fn factors(linear: &Linear, batch: Batch) -> impl Iterator<Item = Vec<f64>> {
    linear.crosses.iter().zip(&batch.columns[batch.predictor.features.len()..]).map(move |(term, &column)| {
        encoding::weighted_sums(std::slice::from_ref(&term.factor), &[column], &[1.0], batch.rows)
    })
}

/// Computes this party's share of all its weighted interactions together.
fn interaction_shares(
    context: &mut Context,
    product: &mut CrossProduct,
    linear: &Linear,
    batch: Batch,
) -> Result<Vec<i64>> {
    let mut totals = vec![0i64; batch.rows.len()];
    for (term, values) in linear.crosses.iter().zip(factors(linear, batch)) {
        let interaction =
            Interaction::share(context, product, context.link.roster().find(&term.partner)?, &values)?;
        let shares = interaction.weighted(term.weight, SCORE_BITS as i32);
        accumulate(&mut totals, shares.into_iter().map(|share| share as i64));
    }
    Ok(totals)
}

/// Adds up the parties' fixed-point parts of each row, and converts the sums to real numbers.
pub(super) fn summed(format: FixedPoint, from_each: Vec<Vec<i64>>) -> Vec<f64> {
    let rows = from_each.first().map_or(0, Vec::len);
    (0..rows)
        .map(|row| format.real(from_each.iter().map(|parts| parts[row]).fold(0, i64::wrapping_add)))
        .collect()
}

/// Returns the format of the parts, which has room for any that training allows.
pub(super) fn format(roster: &Roster) -> FixedPoint {
    let partners = roster.feature_parties().len();
    FixedPoint::new(SCORE_BITS, largest_score(roster), partners)
}

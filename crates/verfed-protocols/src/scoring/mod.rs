//! Scoring rows jointly. Only the label party gets the scores.

mod disclosures;
pub mod doubts;
mod forest;
mod linear;
pub mod lookup;
mod step;

pub use disclosures::{disclosure, doubts_disclosure, lookup_disclosures};
pub use linear::rounded_parts;
pub use step::{USUAL_STEP, agree as agree_on_step, others_spread};
use verfed_core::Result;
use verfed_crypto::Secret;
use verfed_data::model::{Part, Predictor};
use verfed_data::scorecard::RowPoints;
use verfed_data::table::Column;

use crate::context::Context;
use crate::cross_product::CrossProduct;

/// The rows to score, as one party holds them.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub predictor: &'a Predictor,
    /// The values of each of the predictor's inputs.
    pub columns: &'a [&'a Column],
    pub rows: &'a [usize],
}

/// How a feature party blurs its part of a logistic model's score.
pub struct Rounding<'a> {
    pub step: f64,
    /// Of the batch's rows.
    pub ids: &'a [&'a str],
    pub secret: &'a Secret,
}

/// Each row's probability and, under a scorecard, its card.
pub fn label_party(
    context: &mut Context,
    cross: &mut CrossProduct,
    batch: Batch,
) -> Result<(Vec<f64>, Option<Vec<RowPoints>>)> {
    let (log_odds, row_points) = match &batch.predictor.part {
        Part::Logistic(part) => linear::label_party(context, cross, part, batch)?,
        Part::Boost(part) => (forest::label_party(context, part, batch)?, None),
    };
    Ok((log_odds.into_iter().map(|score| batch.predictor.probability(score)).collect(), row_points))
}

pub fn feature_party(
    context: &mut Context,
    cross: &mut CrossProduct,
    batch: Batch,
    rounding: Rounding,
) -> Result<()> {
    match &batch.predictor.part {
        Part::Logistic(part) => linear::feature_party(context, cross, part, batch, rounding),
        Part::Boost(part) => forest::feature_party(context, part, batch),
    }
}

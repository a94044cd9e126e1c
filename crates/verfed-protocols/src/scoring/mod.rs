//! Scoring rows jointly. Only the label party gets the scores.

mod batch;
mod disclosures;
pub mod doubts;
mod forest;
mod linear;
pub mod lookup;
mod step;

pub use batch::Batch;
pub use disclosures::{disclosure, doubts_disclosure, lookup_disclosures};
pub use linear::{Rounding, rounded_parts};
pub use step::{USUAL_STEP, agree as agree_on_step, others_spread};

use verfed_core::Result;
use verfed_data::model::Part;
use verfed_data::scorecard::RowPoints;

use crate::context::Context;
use crate::cross_product::CrossProduct;

/// Runs the label party's side. Returns each row's probability and, under a scorecard, its points.
pub fn label_party(
    context: &mut Context,
    product: &mut CrossProduct,
    batch: Batch,
) -> Result<(Vec<f64>, Option<Vec<RowPoints>>)> {
    let (log_odds, row_points) = match &batch.predictor.part {
        Part::Logistic(part) => linear::label_party(context, product, part, batch)?,
        Part::Boost(part) => (forest::label_party(context, part, batch)?, None),
    };
    Ok((log_odds.into_iter().map(|score| batch.predictor.probability(score)).collect(), row_points))
}

/// Runs a feature party's side.
pub fn feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    batch: Batch,
    rounding: Rounding,
) -> Result<()> {
    match &batch.predictor.part {
        Part::Logistic(part) => linear::feature_party(context, product, part, batch, rounding),
        Part::Boost(part) => forest::feature_party(context, part, batch),
    }
}

//! The input of joint scoring.

use verfed_data::model::Predictor;
use verfed_data::table::Column;

/// The rows to score, as one party holds them.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub predictor: &'a Predictor,
    /// The values of each of the predictor's inputs.
    pub columns: &'a [&'a Column],
    pub rows: &'a [usize],
}

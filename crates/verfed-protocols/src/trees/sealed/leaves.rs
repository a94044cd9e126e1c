//! The values of a tree's leaves, which the label party learns, and not the sums that they are quotients of.

use verfed_core::Result;
use verfed_data::forest::MAX_SEALED_VALUE;

use super::precision::Precision;
use crate::shares::{Binary, Bits, LOG_BITS, LOG_FRACTION_BITS, Pair, Shares};
use crate::trees::task::Task;

/// Opens `−learning_rate·G/(H + λ)` to the label party, as a sign and a logarithm, for shares of each leaf's
/// `G` and `H`.
pub(super) fn values(
    pair: &mut Pair,
    precision: Precision,
    Task { settings, objective, .. }: Task,
    [gradients, curvatures]: [Shares; 2],
) -> Result<Option<Vec<f64>>> {
    let weights = pair.plus(curvatures, (settings.l2 * precision.unit()).round() as i64);
    let [gradients, weights] = pair
        .to_binary([&gradients.narrowed(precision.sum_bits - 1), &weights.narrowed(precision.weight_bits)])?;
    let [above, below] = pair
        .logarithms([&gradients.magnitude(), &weights])?
        .map(|logarithms| logarithms.shifted(0, LOG_BITS + 1));
    let Binary(mut planes) = pair.subtract(&above, &below)?;
    planes.push(gradients.sign().clone());

    let opened = pair.open_bits_to(pair.context.link.roster().label_party(), &Bits::concat(&planes))?;
    let value = |word: u64| {
        let logarithm = (word << (63 - LOG_BITS)) as i64 >> (63 - LOG_BITS);
        let size = settings.learning_rate
            * (logarithm as f64 / f64::from(1 << LOG_FRACTION_BITS)).exp2().min(objective.largest_step());
        precision.rounded(size.min(MAX_SEALED_VALUE) * if word >> (LOG_BITS + 1) == 1 { 1.0 } else { -1.0 })
    };
    Ok(opened.map(|bits| Bits::values(&bits.split(planes.len())).into_iter().map(value).collect()))
}

//! Fitting a block by L-BFGS: the tolerances that suit its objective, its labels and its protocol.

use std::f64::consts::LN_2;

use verfed_core::Result;

use super::block::Block;
use super::identification::unidentified;
use super::lbfgs::{self, Criteria, Minimum, Oracle, Stop};
use super::rarity::Rarity;
use super::task::Fit;
use crate::series::FINEST;

/// The convergence tolerance. Training ends when a full step predicts a fall in mean loss of less than half
/// of this.
const TOLERANCE: f64 = 1e-7;
/// The predicted decrease above which a pass may be `ROUGH`, and sends fewer terms.
const FAR: f64 = 1e-3;
/// The error of a rough pass. Any more, and false curvature costs more passes on real tables than it saves
/// terms.
const ROUGH: f64 = 1e-2;

/// How an oracle computes a pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passes {
    /// One party computes it exactly.
    Local,
    /// The parties compute it jointly and exactly.
    Exact,
    /// The parties compute it jointly, by a series that is as exact as the optimiser asks.
    Series,
}

/// Minimises the block's objective. The tolerances are for ordinary rates, and shrink with the `rarity` of
/// the rarer class.
pub(super) fn optimise(
    oracle: &mut dyn Oracle,
    block: &Block,
    passes: Passes,
    rarity: Rarity,
    max_passes: usize,
) -> Result<Fit> {
    // Flipped labels flatten the loss, and its errors with it.
    let [tolerance, far] =
        [TOLERANCE, FAR].map(|loss| loss * block.objective.information() * rarity.factor());
    let [finest, rough] = [FINEST, ROUGH].map(|roughness| roughness * rarity.factor());
    // With one row on the wrong side, the summed loss is above ln 2. The series adds its own error.
    let separated =
        (LN_2 / block.rows() as f64).max(if passes == Passes::Series { 2.0 * finest } else { 0.0 });
    let criteria = Criteria {
        tolerance,
        far,
        finest,
        rough: if passes == Passes::Series { rough } else { finest },
        loss_error: block.objective.signal(),
        floor: (!block.is_penalised() && passes != Passes::Local).then_some(separated),
        max_passes,
    };

    let Minimum { weights, losses, first_gradient, stop } =
        lbfgs::minimise(oracle, &block.whitening(), criteria)?;
    if stop == Stop::BelowFloor {
        return Err(unidentified("the columns separate the labels"));
    }
    Ok(Fit { first_gradient, ..block.fit(weights, losses, Some(stop == Stop::Converged)) })
}

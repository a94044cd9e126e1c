//! Fitting a block by L-BFGS: the tolerances that suit its objective, its labels and its protocol.

use std::f64::consts::LN_2;

use verfed_core::Result;

use super::block::Block;
use super::identification::unidentified;
use super::lbfgs::{self, Criteria, Oracle, State, Stop};
use super::rarity::Rarity;
use super::whitening::Whitening;
use crate::series::FINEST;

/// The convergence tolerance. Training ends when a full step predicts a fall in mean loss of less than half
/// of this.
const TOLERANCE: f64 = 1e-7;
/// The least tolerance on the summed loss, which is a step of 0.5% of a standard error. Rounding in a series
/// would keep a very rare label from meeting a lower one.
const LEAST_SUMMED_TOLERANCE: f64 = 2e-5;
/// The tolerance on the summed loss of a penalised fit of numbers or times, which is a step of about 3% of a
/// standard error.
const SUMMED_TOLERANCE: f64 = 1e-3;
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
    /// The parties compute it on shares and without the loss, and a sigmoid by a series that is as exact as
    /// the optimiser asks.
    Series,
}

/// Chooses the tolerances for a block's objective. They are set for ordinary rates, and shrink with the
/// `rarity` of the rarer class.
pub(super) fn criteria(block: &Block, passes: Passes, rarity: Rarity, max_passes: usize) -> Criteria {
    // Flipped labels flatten the loss, and its errors with it.
    let (information, rows) = (block.objective.information(), block.rows() as f64);
    if !block.objective.is_logistic() {
        let summed = if block.is_penalised() { SUMMED_TOLERANCE } else { LEAST_SUMMED_TOLERANCE };
        return Criteria {
            tolerance: TOLERANCE.min(summed / rows),
            far: 0.0,
            finest: 1e-9,
            rough: 1e-9,
            loss_error: (passes != Passes::Series).then_some(1.0),
            first_scale: 1.0,
            floor: None,
            max_passes,
        };
    }
    let [finest, rough] = [FINEST, ROUGH].map(|roughness| roughness * rarity.factor());
    let least = if passes == Passes::Series { TOLERANCE.min(LEAST_SUMMED_TOLERANCE / rows) } else { 0.0 };
    Criteria {
        tolerance: (TOLERANCE * rarity.factor()).max(least) * information,
        far: FAR * information * rarity.factor(),
        finest,
        rough: if passes == Passes::Series { rough } else { finest },
        loss_error: (passes != Passes::Series).then_some(block.objective.signal()),
        first_scale: 1.0,
        // With one row on the wrong side, the summed loss is above ln 2.
        floor: (!block.is_penalised() && passes == Passes::Exact).then_some(LN_2 / rows),
        max_passes,
    }
}

/// Minimises from `start`, and returns where it stopped and whether it has converged.
pub(super) fn optimise(
    oracle: &mut dyn Oracle,
    whitening: &Whitening,
    criteria: Criteria,
    start: State,
) -> Result<(State, bool)> {
    match lbfgs::minimise(oracle, whitening, criteria, start)? {
        (_, Stop::BelowFloor) => Err(unidentified("the columns separate the labels")),
        (state, stop) => Ok((state, stop == Stop::Converged)),
    }
}

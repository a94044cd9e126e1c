//! The estimate of a pass's traffic that `check` prints.

use verfed_core::Result;
use verfed_data::objective::Objective;

use crate::cross_product::CrossProduct;
use crate::linear::gradients::GradientSums;
use crate::linear::rarity::Rarity;
use crate::linear::residuals::{ResidualPlan, residual_bits};
use crate::linear::score_bound;
use crate::linear::settings::Settings;
use crate::series::FINEST;

/// The approximate bytes that one exponential sends on the lattice.
const EXPONENTIAL_BYTES: u64 = 170;

/// Estimates the bytes of one pass, for parts of the usual size.
pub fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    let (product, rarity) = (CrossProduct::new(settings.cipher), Rarity::ORDINARY);
    let plan = ResidualPlan::new(Objective::Logistic, rarity, score_bound::MAX_SERIES_BOUND, FINEST);
    let gradient = product.traffic(&GradientSums::new(residual_bits(rarity), rows).shape(rows, width))?;
    let objective = settings.family.objective(&Default::default());
    let residuals = match objective.power() {
        _ if objective.is_logistic() => product.row_traffic(plan.shape(rows, rows))?,
        Some(power) => EXPONENTIAL_BYTES * (1 + u64::from(power > 1.0)) * rows as u64,
        None => 48 * rows as u64,
    };
    Ok(residuals + 2 * gradient)
}

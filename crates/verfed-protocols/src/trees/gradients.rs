//! Each sampled row's gradient and curvature, and both in one integer, so that they share a ciphertext.
//!
//! The gradient takes the high 32 bits and the curvature the low ones. Each is scaled so that no sum
//! leaves its half; only the label party needs the scales.

use rayon::prelude::*;
use verfed_data::objective::Objective;
use verfed_data::target::Target;

/// A bound on any sum of packed values, and on their norm times `√rows`.
pub(super) const SUM_BOUND: f64 = 1.5 * (1u64 << 62) as f64;
/// The size of a typical scaled value, where there is room. More would not change a tree.
const FULL_PRECISION: f64 = (1 << 15) as f64;

/// Each sampled row's gradient and curvature, both exact and packed into one integer.
pub(super) struct Gradients {
    pub exact: Vec<[f64; 2]>,
    pub packed: Vec<i64>,
    units: [f64; 2],
}

impl Gradients {
    pub fn new(scores: &[f64], target: &Target, rows: &[u32], objective: Objective) -> Self {
        let row = |&row: &u32| {
            [Objective::gradient, Objective::tree_curvature]
                .map(|function| objective.at_row(function, scores[row as usize], target, row as usize))
        };
        Self::pack(rows.par_iter().map(row).collect())
    }

    pub fn pack(exact: Vec<[f64; 2]>) -> Self {
        let rows = exact.len().max(1) as f64;
        let units = [(0, 2f64.powi(30)), (1, 2f64.powi(31))].map(|(half, room)| {
            let typical = (exact.iter().map(|row| row[half].powi(2)).sum::<f64>() / rows).sqrt().max(1e-30);
            (typical / FULL_PRECISION.min(room / rows)).log2().ceil().exp2()
        });
        // Every row has some curvature, so that only an empty slot sums to zero.
        let pack = |[gradient, curvature]: &[f64; 2]| {
            (((gradient / units[0]).round() as i64) << 32) + ((curvature / units[1]).round() as i64).max(1)
        };
        Self { packed: exact.iter().map(pack).collect(), exact, units }
    }

    /// Returns the gradient and the curvature in a sum of packed values.
    pub fn unpack(&self, sum: i64) -> [f64; 2] {
        let [gradient, curvature] = halves(sum);
        [gradient * self.units[0], curvature * self.units[1]]
    }
}

/// Splits a sum of packed values into its gradient and curvature, both still scaled to integers.
pub(super) fn halves(sum: i64) -> [f64; 2] {
    [(sum >> 32) as f64, f64::from(sum as u32)]
}

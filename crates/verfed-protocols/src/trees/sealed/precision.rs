//! The fixed point of sealed trees, and the sizes that it has room for. All follow from public numbers.

use verfed_core::format::grouped;
use verfed_core::{Result, refuse};
use verfed_crypto::lattice::pads::{MAX_BITS, error_bound};
use verfed_data::forest::{MAX_SEALED_DEPTH, MAX_SEALED_VALUE};

use crate::trees::settings::Settings;
use crate::trees::task::Task;

/// The guard bits that stay once the rest are dropped, and that the circuit rounds away.
pub(super) const KEPT_GUARD_BITS: u32 = 3;

/// The most rows times nodes of the deepest level that is split. Each takes 16 bytes.
const MAX_NODE_ROWS: usize = 1 << 27;
/// The most candidate splits of one party. Each has a hint of 16 kB.
const MAX_CANDIDATES: usize = 1 << 15;
/// The fewest and the most fractional bits of a gradient or a curvature. An objective or weights that need
/// headroom may take up to three bits off the fewest.
const FRACTION_BITS: std::ops::RangeInclusive<u32> = 6..=12;

/// The widths of the numbers in one fit.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// The fractional bits of a gradient or a curvature.
    pub fraction: u32,
    /// The modulus of their sums, which stay within a quarter of it.
    pub sum_bits: u32,
    /// The bits below a sum that hold the errors of pads.
    pub guard_bits: u32,
    /// The bits of a sum of curvatures with twice the penalty.
    pub weight_bits: u32,
    /// The fractional bits of a score and of a leaf's value.
    pub score_fraction: u32,
    pub score_bits: u32,
}

impl Precision {
    pub fn new(task @ Task { settings, rows, .. }: Task) -> Result<Self> {
        // The bits by which a mean gradient may pass 1, and a mean curvature 1/4.
        let headroom = match task.objective.power() {
            Some(_) => 5,
            None if task.objective.is_logistic() => task.units.weight_bits().is_some().into(),
            None => 3,
        };
        let bits = |bound: f64| bound.log2().floor() as u32 + 1;
        // A node's sums come by subtraction from those of its ancestors. Their errors must stay within 3/8.
        let guard_bits = bits(error_bound(rows * settings.depth) * 8.0 / 3.0);
        let score_fraction = 10 + (0.3 / settings.learning_rate).log2().ceil().clamp(0.0, 10.0) as u32;
        let with_fraction = |fraction: u32| Self {
            fraction,
            sum_bits: bits(rows as f64) + headroom + fraction + 2,
            guard_bits,
            weight_bits: bits((rows << headroom) as f64 / 4.0 + 2.0 * settings.l2 + 1.0) + fraction,
            score_fraction,
            score_bits: bits(score_bound(settings))
                + 1
                + u32::from(!task.objective.is_logistic())
                + score_fraction,
        };
        let fits =
            |precision: &Self| precision.product_bits() <= 64 && precision.sum_bits + guard_bits <= MAX_BITS;
        match (FRACTION_BITS.start() - headroom.min(3)..=*FRACTION_BITS.end())
            .rev()
            .map(with_fraction)
            .find(fits)
        {
            Some(precision) => Ok(precision),
            None => refuse!(
                "`l2` is too large for sealed trees on {} rows of this outcome; lower it, or use fewer rows",
                grouped(rows)
            ),
        }
    }

    /// Returns the modulus of a sum of gradients times a sum of curvatures.
    pub fn product_bits(self) -> u32 {
        self.sum_bits - 1 + self.weight_bits
    }

    /// Returns the fixed-point value of a gradient or a curvature of 1.
    pub fn unit(self) -> f64 {
        f64::from(1 << self.fraction)
    }

    /// Returns the fixed-point value of a score of 1.
    pub fn score_unit(self) -> f64 {
        f64::from(1 << self.score_fraction)
    }

    /// Rounds a score to its fixed point, so that the model holds just what training added up.
    pub fn rounded(self, score: f64) -> f64 {
        (score * self.score_unit()).round() / self.score_unit()
    }
}

/// Returns a bound on every score: what all trees can add, and room for the base score.
pub(super) fn score_bound(settings: &Settings) -> f64 {
    MAX_SEALED_VALUE * settings.trees as f64 + 64.0
}

/// Refuses a depth, rows or candidate splits that would take too much memory.
pub(super) fn check_size(settings: &Settings, rows: usize, candidates: usize) -> Result<()> {
    if settings.depth > MAX_SEALED_DEPTH || rows << (settings.depth - 1) > MAX_NODE_ROWS {
        refuse!(
            "sealed trees have a `depth` of at most {MAX_SEALED_DEPTH}, and training rows × 2^`depth` of at \
             most {}; lower `depth`",
            grouped(2 * MAX_NODE_ROWS)
        );
    }
    if candidates > MAX_CANDIDATES {
        refuse!(
            "sealed trees take at most {} candidate splits a party, and this one has {}; drop columns, or \
             lower `model.bins`",
            grouped(MAX_CANDIDATES),
            grouped(candidates)
        );
    }
    Ok(())
}

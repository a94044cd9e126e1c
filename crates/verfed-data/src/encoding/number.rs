//! A numeric column: imputed, perhaps clipped, and z-scored.

use super::scaling::moments;
use super::{Scaling, Unusable, extremes};
use crate::table::MIN_LEVEL_ROWS;

/// The standard encoding of a numeric column.
#[derive(Clone)]
pub struct Standardised {
    /// The number that stands in for a missing value.
    pub fill: f64,
    /// Codes that are no quantity, and count as missing.
    pub special: Vec<f64>,
    /// The range that values are clipped to before they are scaled.
    pub clip: Option<[f64; 2]>,
    pub scaling: Scaling,
}

/// The limit on a z-score, which no training row reaches. It keeps a wild value in a new row finite.
const FARTHEST: f64 = 1e9;

impl Standardised {
    /// Learns the fill value, the range to clip to and the scaling from the training rows.
    pub fn fit(
        numbers: &[f64],
        train: &[usize],
        special: &[f64],
        clip_sigma: Option<f64>,
    ) -> Result<Self, Unusable> {
        let values = || train.iter().map(|&row| numbers[row]);
        let present = || values().filter(|value| !value.is_nan() && !special.contains(value));
        let ordinary = extremes::ordinary_range(present().collect());
        let [low, high] = ordinary.unwrap_or([f64::MIN, f64::MAX]);
        let present = moments(present().map(|value| value.clamp(low, high)))?;
        let reach = clip_sigma.map(|sigmas| sigmas * present.scale);
        let within = |reach| [low.max(present.centre - reach), high.min(present.centre + reach)];
        let clip = reach.map(within).or(ordinary);
        let mut fitted = Self { fill: present.centre, special: special.into(), clip, scaling: present };
        fitted.scaling = moments(values().map(|value| fitted.cleaned(value)))?;
        Ok(fitted)
    }

    /// Returns a value's z-score, after filling and clipping.
    pub fn encode(&self, value: f64) -> f64 {
        let Scaling { centre, scale } = self.scaling;
        // Halved, so that the difference of two huge values is finite.
        ((0.5 * self.cleaned(value) - 0.5 * centre) / scale * 2.0).clamp(-FARTHEST, FARTHEST)
    }

    /// Checks that a stored range to clip to has its ends in order.
    pub fn is_sound(&self) -> bool {
        self.clip.is_none_or(|[low, high]| low <= high)
    }

    fn cleaned(&self, value: f64) -> f64 {
        let value = if value.is_nan() || self.special.contains(&value) { self.fill } else { value };
        self.clip.map_or(value, |[low, high]| value.clamp(low, high))
    }
}

/// Tells whether fewer than `least` training rows, and a minority, differ from the commonest value. The
/// column's coefficient would then reveal something of those few, as a rare level's would.
pub(super) fn is_nearly_constant(numbers: &[f64], train: &[usize], special: &[f64], least: usize) -> bool {
    let least = least.min(MIN_LEVEL_ROWS).min(train.len().div_ceil(2));
    let present =
        || train.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan() && !special.contains(value));
    // If there is such a value, it is among the first `least`.
    present()
        .take(least)
        .any(|commonest| present().filter(|&value| value != commonest).take(least).count() < least)
}

//! A numeric column: imputed with its mean, perhaps clipped, and z-scored.

use super::{Scaling, Unusable, extremes};
use crate::table::MIN_LEVEL_ROWS;

#[derive(Clone)]
pub struct Standardised {
    /// What stands in for a missing value.
    pub fill: f64,
    /// Codes that are no quantity, and count as missing.
    pub special: Vec<f64>,
    pub clip: Option<[f64; 2]>,
    pub scaling: Scaling,
}

/// No training row is this many deviations out. It keeps a wild value in a new row finite.
const FARTHEST: f64 = 1e9;

impl Standardised {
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

    pub fn encode(&self, value: f64) -> f64 {
        let Scaling { centre, scale } = self.scaling;
        // Halved, so that the difference of two huge values is finite.
        ((0.5 * self.cleaned(value) - 0.5 * centre) / scale * 2.0).clamp(-FARTHEST, FARTHEST)
    }

    pub fn is_sound(&self) -> bool {
        self.clip.is_none_or(|[low, high]| low <= high)
    }

    fn cleaned(&self, value: f64) -> f64 {
        let value = if value.is_nan() || self.special.contains(&value) { self.fill } else { value };
        self.clip.map_or(value, |[low, high]| value.clamp(low, high))
    }
}

/// Whether under `least` training rows, and a minority, are off the commonest value. Its coefficient would then
/// speak about those few, as a rare level's would.
pub(super) fn is_nearly_constant(numbers: &[f64], train: &[usize], special: &[f64], least: usize) -> bool {
    let least = least.min(MIN_LEVEL_ROWS).min(train.len().div_ceil(2));
    let present =
        || train.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan() && !special.contains(value));
    // If there is such a value, it is among the first `least`.
    present()
        .take(least)
        .any(|commonest| present().filter(|&value| value != commonest).take(least).count() < least)
}

/// The mean, and the root of the mean square about it.
pub(super) fn moments(values: impl Iterator<Item = f64> + Clone) -> Result<Scaling, Unusable> {
    let (low, high, count) = values.clone().fold((f64::MAX, f64::MIN, 0.0), |(low, high, count), value| {
        (low.min(value), high.max(value), count + 1.0)
    });
    // Working in units of the range, about its middle, neither overflows nor cancels.
    let (middle, unit) = (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low);
    // Fractions that agree to the precision of a FLOAT differ only by rounding.
    let is_rounding =
        unit <= f64::from(f32::EPSILON) * middle.abs() && [low, high].iter().any(|end| end.fract() != 0.0);
    if unit < 1e-290 || is_rounding {
        return Err(Unusable::Constant);
    }
    let relative = |value: f64, origin: f64| (0.5 * value - 0.5 * origin) / unit * 2.0;
    let centre = middle + unit * (values.clone().map(|value| relative(value, middle)).sum::<f64>() / count);
    let variance = values.map(|value| relative(value, centre).powi(2)).sum::<f64>() / count;
    Ok(Scaling { centre, scale: unit * variance.sqrt() })
}

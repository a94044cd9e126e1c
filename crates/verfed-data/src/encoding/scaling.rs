//! The centring and scaling of a column of the matrix.

use super::Unusable;

/// The centre and scale of a column of the matrix, which holds `(value − centre)/scale`.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub centre: f64,
    pub scale: f64,
}

/// Computes the mean, and the root of the mean square about it.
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

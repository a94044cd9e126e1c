//! The place of a cut between two neighbouring values.
//!
//! A value's last digits depend on how it was stored: `0.7` as a FLOAT is `0.69999999` as a DOUBLE. A cut
//! that no value lies on puts both in the same bin.

/// Twice the relative error of a number that has been stored as a FLOAT.
pub(super) const FLOAT_ERROR: f64 = f32::EPSILON as f64;
const MAX_DECIMALS: usize = 6;

/// Finds the shortest decimal number in the middle half of the gap, or `high` if the gap has room for none.
///
/// If the column is written with so many `decimals`, a later row could have that very number. Unless a
/// FLOAT holds it exactly, the cut then goes half a last digit lower.
pub(super) fn cut_between(low: f64, high: f64, decimals: Option<usize>) -> f64 {
    let (middle, slack) = (0.5 * low + 0.5 * high, 0.25 * high - 0.25 * low);
    let by_length = (0..17).map(|digits| parsed(format!("{middle:.digits$e}")));
    let is_inside = |&cut: &f64| low < cut && cut < high && (cut - middle).abs() <= slack;
    // Adding zero turns −0 into 0.
    let Some(cut) = std::iter::once(0.0).chain(by_length).find(is_inside) else { return high + 0.0 };
    let is_exact = f64::from(cut as f32) == cut;
    let lower = decimals
        .filter(|&decimals| !is_exact && has_decimals(cut, decimals))
        .map(|decimals| parsed(format!("{:.*}", decimals + 1, cut - 0.5 / 10f64.powi(decimals as i32))));
    lower.filter(|&lower| low < lower).unwrap_or(cut)
}

/// Finds the number of decimals that all these values are written with, if it is small.
pub(super) fn decimals(values: impl Iterator<Item = f64> + Clone) -> Option<usize> {
    (0..=MAX_DECIMALS).find(|&decimals| values.clone().all(|value| has_decimals(value, decimals)))
}

fn has_decimals(value: f64, decimals: usize) -> bool {
    let scaled = value * 10f64.powi(decimals as i32);
    (scaled - scaled.round()).abs() <= (FLOAT_ERROR * scaled.abs()).min(0.01)
}

/// Parses a printed number, which gives the number that prints as that text.
fn parsed(text: String) -> f64 {
    text.parse().expect("it is a printed number")
}

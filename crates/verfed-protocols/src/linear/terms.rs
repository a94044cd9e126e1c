//! One party's sines and cosines, laid out as the two sides of a cross product.
//!
//! A product's rows are the terms of the series, row after row of the data.

use std::f64::consts::TAU;
use std::ops::Range;

use verfed_crypto::integers::spread;
use verfed_data::algebra::dot;
use verfed_data::objective::{Objective, shift};

use super::rarity::Rarity;
use crate::cross_product::{Columns, Factor, Operand, Shape, fixed};
use crate::series::{Series, Wave};

/// The fractional bits of the encrypted and the plain side alike, in an ordinary fit.
const BITS: f64 = 16.0;
/// The longest period that `BITS` serves. A longer one's harmonics are so many and so small that they need
/// more.
const ORDINARY_PERIOD: f64 = 288.0;
/// The most bits of a sum, which must fit a 64-bit integer.
const MAX_SUM_BITS: f64 = 62.0;

/// One party's terms of the series, for one pass.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub series: &'a Series,
    pub phases: &'a [u64],
    pub objective: Objective,
    /// The scale of the fixed point.
    pub scale: f64,
    /// The labels, if this party has them. Under the flipped objective, a term is its value at `a` less that
    /// at `a + sε`.
    pub labels: Option<&'a [bool]>,
}

impl<'a> Terms<'a> {
    /// Lays out `sin ωa, cos ωa`, perhaps times a column, for a peer with that many plain columns.
    pub fn encrypted(self, peer_columns: usize, times: Option<&'a [f64]>) -> Factor<'a> {
        let width = 2 * self.series.harmonics();
        let columns = Columns::by_block(move |terms| {
            let (rows, waves, skip) = self.waves(terms);
            let scales: Vec<_> =
                rows.map(|row| times.map_or(self.scale, |column| self.scale * column[row])).collect();
            move |_, out: &mut [i64]| spread(&scales, &waves.as_flattened()[skip..], width, width - skip, out)
        });
        Factor {
            shape: terms_shape(self.series, self.objective, self.scale, self.phases.len(), peer_columns),
            columns,
        }
    }

    /// Lays out `x·c·cos ωb, x·c·sin ωb` for each column `x`; then, for the loss, what gives `ω₁·(c/ω)·cos
    /// ωz`. The factor `ω₁` keeps that column within the others' bound.
    pub fn plain(self, own: &'a [&'a [f64]], with_loss: bool) -> Factor<'a> {
        let (series, width) = (self.series, 2 * self.series.harmonics());
        let columns = Columns::by_block(move |terms| {
            let (rows, waves, skip) = self.waves(terms);
            let weighted = |weights: &[f64], term: fn(Wave, f64) -> Wave, scale: f64| -> Vec<f64> {
                let by_row = waves.chunks(weights.len()).flat_map(|row| row.iter().zip(weights));
                by_row.map(|(&wave, weight)| term(wave, scale * weight)).collect::<Vec<_>>().into_flattened()
            };
            let slopes = weighted(&series.sigmoid, |[sine, cosine], c| [c * cosine, c * sine], self.scale);
            let loss = with_loss.then(|| {
                weighted(
                    &series.softplus,
                    |[sine, cosine], c| [-c * sine, c * cosine],
                    self.scale * series.fundamental(),
                )
            });
            move |column, out: &mut [i64]| match &loss {
                Some(loss) if column == own.len() => {
                    for (slot, &term) in out.iter_mut().zip(&loss[skip..]) {
                        *slot = fixed(term);
                    }
                }
                _ => spread(&own[column][rows.clone()], &slopes[skip..], width, width - skip, out),
            }
        });
        Factor {
            shape: terms_shape(
                series,
                self.objective,
                self.scale,
                self.phases.len(),
                own.len() + usize::from(with_loss),
            ),
            columns,
        }
    }

    /// Returns the data rows that a range of terms touches, their waves, and how many terms precede the
    /// range.
    fn waves(self, terms: Range<usize>) -> (Range<usize>, Vec<Wave>, usize) {
        let harmonics = self.series.harmonics();
        let rows = terms.start / (2 * harmonics)..terms.end.div_ceil(2 * harmonics);
        let mut waves = vec![[0.0; 2]; rows.len() * harmonics];
        for (out, &phase) in waves.chunks_mut(harmonics).zip(&self.phases[rows.clone()]) {
            self.series.waves(phase, out);
        }
        if let (Objective::FlippedLogistic(epsilon), Some(labels)) = (self.objective, self.labels) {
            let mut shifted = vec![[0.0; 2]; harmonics];
            for (out, row) in waves.chunks_mut(harmonics).zip(rows.clone()) {
                self.series.waves(
                    self.phases[row].wrapping_add(self.series.phase(shift(epsilon, labels[row]))),
                    &mut shifted,
                );
                for (term, shifted) in out.as_flattened_mut().iter_mut().zip(shifted.as_flattened()) {
                    *term -= shifted;
                }
            }
        }
        (rows, waves, terms.start % (2 * harmonics))
    }
}

/// Chooses the scale for terms of this series. Rows with equal values round alike, so their errors add up,
/// and the scale must follow the tolerance.
pub(super) fn terms_scale(series: &Series, objective: Objective, rarity: Rarity, rows: usize) -> f64 {
    let longer = (TAU / series.fundamental() / ORDINARY_PERIOD).max(1.0);
    let Shape { encrypted, plain, .. } = terms_shape(series, objective, BITS.exp2(), rows, 1);
    finer_scale(longer.powi(2) / rarity.factor(), encrypted.norm * plain.norm / (2.0 * BITS).exp2())
}

/// Chooses the scale for z-scored columns in `Xᵀ(1/2 − y)`.
pub(super) fn columns_scale(rarity: Rarity, rows: usize) -> f64 {
    finer_scale(1.0 / rarity.factor(), rows as f64)
}

pub(super) fn unscaled(sums: Vec<i64>, scale: f64) -> Vec<f64> {
    sums.into_iter().map(|sum| sum as f64 / (scale * scale)).collect()
}

/// Returns the shape of a product of terms. A sine and its cosine together have norm 1, and a difference of
/// two such pairs at most 2.
pub(super) fn terms_shape(
    series: &Series,
    objective: Objective,
    scale: f64,
    data_rows: usize,
    plain_columns: usize,
) -> Shape {
    let rows = data_rows * 2 * series.harmonics();
    let scale = if matches!(objective, Objective::Logistic) { scale } else { 2.0 * scale };
    let norm = |row_square: f64| scale * (data_rows as f64 * row_square).sqrt() + (rows as f64).sqrt();
    Shape {
        rows,
        encrypted: Operand { columns: 1, norm: norm(series.harmonics() as f64) },
        plain: Operand { columns: plain_columns, norm: norm(dot(&series.sigmoid, &series.sigmoid)) },
    }
}

/// Returns a power of two that is `times` the ordinary scale, or as near as leaves room for `largest_sum`.
fn finer_scale(times: f64, largest_sum: f64) -> f64 {
    let room = ((MAX_SUM_BITS - largest_sum.log2()) / 2.0).floor();
    (BITS + times.log2().ceil()).min(room).max(BITS).exp2()
}

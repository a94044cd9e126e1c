//! From shares of each row's score to shares of its residual, between the label party and one partner.
//!
//! ```text
//! label ⇄ partner   row product   each party's sines and cosines, whose inner product is the series
//! label ⇄ partner   comparisons   if scores may have long tails: whether each is beyond the series, and
//!                   selection     then 0 or 1 in its place
//! ```
//!
//! The series is periodic, so any two shares of a score serve as its parts, and only their sum need be in
//! range. Under the flipped objective the residual is `σ(z) − σ(z + sε)`, which changes only the label
//! party's factors.

use std::ops::Range;

use verfed_core::Result;
use verfed_crypto::integers::scale_into;
use verfed_data::objective::{Objective, shift};

use super::rarity::Rarity;
use super::score_bound::MAX_SERIES_BOUND;
use crate::cross_product::{CrossProduct, RowFactors, RowShape};
use crate::series::{DITHER, SCORE_BITS, Series, fixed_score};
use crate::shares::{Bits, Pair, Shares};

/// The rows that are worked on together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 17;
/// The unit, as a power of two, to which scores are rounded for the comparisons.
const COARSE_BITS: u32 = 2;
const COARSE_STEP: f64 = (1 << COARSE_BITS) as f64;
/// The least score beyond which the sigmoid is taken as 0 or 1.
const MIN_THRESHOLD: f64 = 12.0;
/// The factor on the tolerance when scores have long tails. Many probabilities are then close to 0 or 1,
/// where a small error moves the weights most.
const FINER_IN_TAILS: f64 = 0.1;
/// Half the step of the central difference that estimates a residual's slope, which is the curvature.
const HALF_STEP: f64 = 1.0 / 16.0;

/// The public choices of one pass, which every party works out alike.
pub(super) struct ResidualPlan {
    objective: Objective,
    series: Series,
    /// The fractional bits of a residual.
    bits: u32,
    tails: Option<Tails>,
    /// Whether it gives curvatures in place of residuals.
    is_slope: bool,
}

/// Where the series ends, in coarse steps, and the modulus that the comparisons need.
#[derive(Clone, Copy)]
struct Tails {
    threshold: i64,
    bits: u32,
}

/// Returns the fractional bits of a residual, half from each party's factor.
pub(super) fn residual_bits(rarity: Rarity) -> u32 {
    if rarity.factor() < 0.05 { 30 } else { 24 }
}

impl ResidualPlan {
    /// Plans for scores within `±bound`, and residuals that are exact to about `tolerance`.
    pub fn new(objective: Objective, rarity: Rarity, bound: f64, tolerance: f64) -> Self {
        let (shift, bits) = (objective.largest_shift(), residual_bits(rarity));
        let tolerance = if bound > MAX_SERIES_BOUND { tolerance * FINER_IN_TAILS } else { tolerance };
        let threshold = ((shift - tolerance.ln()).max(MIN_THRESHOLD) / COARSE_STEP).ceil();
        let reach = (threshold + 1.0) * COARSE_STEP;
        let tails = (bound > reach.max(MAX_SERIES_BOUND)).then(|| Tails {
            threshold: threshold as i64,
            bits: (bound / COARSE_STEP + threshold + 3.0).log2().ceil() as u32 + 1,
        });
        let series = Series::new(if tails.is_some() { reach } else { bound } + shift, tolerance);
        Self { objective, series, bits, tails, is_slope: false }
    }

    /// Returns the series, if it alone gives every residual.
    pub fn series(&self) -> Option<&Series> {
        self.tails.is_none().then_some(&self.series)
    }

    /// Returns the shape of the row product for some of `all_rows`.
    pub fn shape(&self, rows: usize, all_rows: usize) -> RowShape {
        RowShape { rows, terms: self.series.terms(), sum_bits: self.bits, all_rows }
    }

    /// Returns the fractional bits of its results.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Makes it compute each residual's slope in the score, which is the curvature.
    pub fn of_curvatures(self) -> Self {
        Self { is_slope: true, ..self }
    }

    /// Computes this party's shares of the residuals. The label party gives the `labels`.
    pub fn shares(
        &self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        scores: &Shares,
        labels: Option<&[bool]>,
    ) -> Result<Shares> {
        let mut residuals = Vec::with_capacity(scores.len());
        for first in (0..scores.len()).step_by(ROWS_AT_ONCE) {
            let rows = first..scores.len().min(first + ROWS_AT_ONCE);
            let (own, labels) = (scores.range(rows.clone()), labels.map(|labels| &labels[rows]));
            let half = 1 << (self.bits - 1);
            let factors = RowFactors {
                shape: self.shape(own.len(), scores.len()),
                factors: &|rows| self.factors(&own, labels, rows),
                centre: &|row| match (self.objective, labels) {
                    (Objective::FlippedLogistic(_), Some(labels)) if !self.is_slope => {
                        if labels[row] {
                            -half
                        } else {
                            half
                        }
                    }
                    _ => 0,
                },
            };
            let series = product.row_shares(pair, factors)?;
            let shares = match self.objective {
                Objective::Logistic if !self.is_slope => {
                    let probabilities = self.with_tails(pair, &own, pair.plus(series, half), 2 * half)?;
                    let labels = labels.unwrap_or_default().iter();
                    probabilities.plus(labels.map(|&label| (u64::from(label) << self.bits).wrapping_neg()))
                }
                _ => self.with_tails(pair, &own, series, 0)?,
            };
            residuals.extend(shares.words());
        }
        Ok(Shares::new(residuals, 64))
    }

    /// Computes this party's factors of some rows, in fixed point.
    fn factors(&self, scores: &Shares, labels: Option<&[bool]>, rows: Range<usize>) -> Vec<i64> {
        let (series, is_first) = (&self.series, labels.is_some());
        let dither = if is_first { DITHER } else { DITHER.wrapping_neg() };
        let phase =
            |row: usize| series.phase(scores.words()[row]).wrapping_add(dither.wrapping_mul(row as u64));
        let at = |moved: &dyn Fn(usize) -> f64| {
            let phases =
                rows.clone().map(|row| phase(row).wrapping_add(series.phase(fixed_score(moved(row)))));
            series.factors(&Vec::from_iter(phases), is_first)
        };
        let of_residuals = |step: f64| match (self.objective, labels) {
            (Objective::FlippedLogistic(epsilon), Some(labels)) => {
                difference(at(&|_| step), at(&|row| step + shift(epsilon, labels[row])), 1.0)
            }
            _ => at(&|_| step),
        };
        let factors = match self.is_slope && is_first {
            true => difference(of_residuals(HALF_STEP), of_residuals(-HALF_STEP), 0.5 / HALF_STEP),
            false => of_residuals(0.0),
        };
        let mut integers = vec![0; factors.len()];
        scale_into(&factors, f64::from(1 << (self.bits / 2)), &mut integers);
        integers
    }

    /// Replaces the values of scores below the series' range with zero, and of those above it with `top`.
    fn with_tails(&self, pair: &mut Pair, scores: &Shares, values: Shares, top: i64) -> Result<Shares> {
        let Some(Tails { threshold, bits }) = self.tails else { return Ok(values) };
        // A score is within one step of its coarse value, either way.
        let shift = SCORE_BITS + COARSE_BITS;
        let coarse = pair.plus(scores.clone(), 1 << shift).high_bits(shift, bits);
        let ends = [pair.plus(coarse.clone(), -threshold - 1), pair.plus(coarse, threshold)];
        let (signs, rows) = (pair.is_negative(&Shares::concat(&ends))?, scores.len());
        let (not_above, below) = (signs.range(0..rows), signs.range(rows..2 * rows));
        let inside = &not_above ^ &below;
        if top == 0 {
            return pair.select(&inside, &values);
        }
        let tops = pair.plus(Shares::zeros(rows, 64), top);
        let selected =
            pair.select(&Bits::concat([&inside, &pair.not(&not_above)]), &Shares::concat([&values, &tops]))?;
        Ok(&selected.range(0..rows) + &selected.range(rows..2 * rows))
    }
}

fn difference(first: Vec<f64>, second: Vec<f64>, scale: f64) -> Vec<f64> {
    first.into_iter().zip(second).map(|(first, second)| scale * (first - second)).collect()
}

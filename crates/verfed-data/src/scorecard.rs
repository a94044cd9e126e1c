//! A model on WOE columns as a table of whole points. More points mean less risk.
//!
//! A bin's points are measured from the average row, so those below zero are what held a row back.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

use crate::encoding::Feature;
use crate::table::Column;

/// The `[scorecard]` table: so many `points` at these `odds`, and `double` more for twice the odds.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScorecardSettings {
    #[serde(deserialize_with = "ranges::non_negative")]
    pub points: f64,
    #[serde(deserialize_with = "ranges::positive")]
    pub odds: f64,
    #[serde(deserialize_with = "ranges::at_least_one")]
    pub double: f64,
}

/// One party's part of the table of points.
#[derive(Clone)]
pub struct Scorecard {
    /// Points for one unit of log odds.
    pub factor: f64,
    /// The points that every row starts from. It is zero at a feature party.
    pub base: i64,
    /// The points of each bin of each feature.
    pub points: Vec<Vec<i64>>,
}

impl Scorecard {
    /// Converts a party's weights to points. A feature party's points are multiples of its `score_step`,
    /// since their sum is what it sends.
    pub fn new(
        settings: &ScorecardSettings,
        features: &[Feature],
        weights: &[f64],
        intercept: Option<f64>,
        step: f64,
    ) -> Self {
        let factor = settings.double / LN_2;
        let unit = (step * factor).round().max(1.0);
        let table = |(feature, weight): (&Feature, &f64)| {
            feature
                .encoded_bins()
                .into_iter()
                .map(|value| ((-factor * weight * value / unit).round() * unit) as i64)
                .collect()
        };
        let base =
            intercept.map_or(0.0, |intercept| settings.points - factor * (settings.odds.ln() + intercept));
        Self { factor, base: base.round() as i64, points: features.iter().zip(weights).map(table).collect() }
    }

    /// Computes each row's points, given the sum of the other parties' parts of its log odds.
    pub fn row_points(
        &self,
        features: &[Feature],
        columns: &[&Column],
        rows: &[usize],
        others: &[f64],
    ) -> Vec<i64> {
        let mut totals: Vec<_> =
            others.iter().map(|&part| self.base.saturating_add(self.points_of(part))).collect();
        for (index, (feature, column)) in features.iter().zip(columns).enumerate() {
            for (total, points) in totals.iter_mut().zip(self.feature_points(index, feature, column, rows)) {
                *total = total.saturating_add(points);
            }
        }
        totals
    }

    /// Returns the points that the feature at this index gives each row.
    pub fn feature_points(
        &self,
        index: usize,
        feature: &Feature,
        column: &Column,
        rows: &[usize],
    ) -> impl Iterator<Item = i64> {
        let bins = feature.bins.place(&column.values, rows).into_iter();
        bins.map(move |bin| bin.map_or(0, |bin| self.points[index][usize::from(bin)]))
    }

    /// Converts a part of the log odds to points.
    pub fn points_of(&self, part: f64) -> i64 {
        (-part * self.factor).round() as i64
    }

    /// Checks that a stored scorecard has a positive factor, and points for every bin of these features.
    pub fn fits(&self, features: &[Feature]) -> bool {
        self.factor > 0.0
            && self.points.iter().map(Vec::len).eq(features.iter().map(|feature| feature.bins.count()))
    }
}

impl Default for ScorecardSettings {
    fn default() -> Self {
        Self { points: 600.0, odds: 20.0, double: 50.0 }
    }
}

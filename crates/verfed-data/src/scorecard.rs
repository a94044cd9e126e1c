//! A model on WOE columns as a table of whole points. More points mean less risk.
//!
//! A bin's points are measured from the average row, so those below zero are what held a row back.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

use crate::encoding::Feature;
use crate::table::Column;

/// The most reasons that are given for one row's points.
pub const REASONS: usize = 4;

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

/// One row's total points, and the reasons that they are not higher.
pub struct RowPoints {
    pub points: i64,
    /// The features that cost the row most, worst first. The index one past the features is the partners.
    pub reasons: Vec<usize>,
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

    /// Computes each row's points and reasons, given the sum of the other parties' parts of its log odds.
    pub fn row_points(
        &self,
        features: &[Feature],
        columns: &[&Column],
        rows: &[usize],
        others: &[f64],
    ) -> Vec<RowPoints> {
        let codes: Vec<_> = features
            .iter()
            .zip(columns)
            .map(|(feature, column)| feature.bins.place(&column.values, rows))
            .collect();
        let row_points = |(row, others): (usize, &f64)| {
            let own = self
                .points
                .iter()
                .zip(&codes)
                .map(|(points, codes)| codes[row].map_or(0, |bin| points[usize::from(bin)]));
            let mut items: Vec<_> = own.chain([(-others * self.factor).round() as i64]).zip(0..).collect();
            items.sort_unstable();
            let reasons = items.iter().take(REASONS).filter(|item| item.0 < 0).map(|item| item.1).collect();
            RowPoints {
                points: items.iter().fold(self.base, |total, item| total.saturating_add(item.0)),
                reasons,
            }
        };
        others.iter().enumerate().map(row_points).collect()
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

//! The features that raise a row's risk most, under a linear model.
//!
//! A feature's cost is what it adds to the log odds beyond the average training row or, under a scorecard,
//! the points that it takes away.

use crate::encoding::{self, Feature};
use crate::model::Linear;
use crate::table::Column;

/// The most reasons that are given for one row.
pub const REASONS: usize = 4;

/// Each row's largest costs so far, worst first, with the number of the reason for each. A cost of zero is
/// none.
pub struct Reasons(pub Vec<[(f64, usize); REASONS]>);

impl Reasons {
    /// Enters a reason if it is among the row's largest. Of equal ones, the earlier stays ahead.
    pub fn offer(&mut self, row: usize, reason: usize, cost: f64) {
        let largest = &mut self.0[row];
        if let Some(rank) = largest.iter().position(|known| cost > known.0) {
            largest[rank..].rotate_right(1);
            largest[rank] = (cost, reason);
        }
    }

    /// Lists each row's reasons, without their costs.
    pub fn ranked(&self) -> Vec<Vec<usize>> {
        self.0.iter().map(|row| row.iter().filter(|item| item.0 > 0.0).map(|item| item.1).collect()).collect()
    }
}

impl Linear {
    /// Finds the reasons among this party's features, which are numbered in their order.
    pub fn reasons(&self, features: &[Feature], columns: &[&Column], rows: &[usize]) -> Reasons {
        let (mut reasons, mut weights) = (Reasons(vec![Default::default(); rows.len()]), &self.weights[..]);
        let factors = self.row_norm.map(|norm| encoding::clip_factors(features, columns, rows, norm));
        for (index, (feature, column)) in features.iter().zip(columns).enumerate() {
            let own;
            (own, weights) = weights.split_at(feature.columns().len());
            let costs = match &self.scorecard {
                Some(card) => {
                    card.feature_points(index, feature, column, rows).map(|points| -points as f64).collect()
                }
                None => encoding::weighted_sums(std::slice::from_ref(feature), &[column], own, rows),
            };
            for (row, cost) in costs.into_iter().enumerate() {
                reasons.offer(row, index, factors.as_ref().map_or(cost, |factors| cost * factors[row]));
            }
        }
        reasons
    }

    /// Converts a part of the log odds to a cost.
    pub fn cost_of(&self, part: f64) -> f64 {
        self.scorecard.as_ref().map_or(part, |scorecard| -scorecard.points_of(part) as f64)
    }
}

//! A feature as trees see it: a slot of its histogram for each training row.

use serde::{Deserialize, Serialize};
use verfed_crypto::bits::Bits;
use verfed_data::bins::{self, Bins, ColumnRules, LevelLimit};
use verfed_data::encoding::Feature;
use verfed_data::forest::{Span, Split};
use verfed_data::table::Column;

/// One of this party's features, binned for trees.
pub struct TreeFeature {
    pub bins: Bins,
    /// The slot of each bin.
    pub slots: Vec<u8>,
    /// The training rows in each bin.
    pub sizes: Vec<usize>,
    pub layout: Layout,
    /// The slot of each row.
    pub codes: Vec<u8>,
}

/// All that the label party is told of a partner's feature.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Layout {
    pub slots: usize,
    /// How many of the first slots are in order. Each other one may go either way.
    pub ordered: usize,
}

impl TreeFeature {
    /// Bins a feature. One that is encoded by bin is split on those values, a category on its levels, and a
    /// number on its `cuts`, or else on up to `count` bins.
    pub fn new(
        feature: &Feature,
        column: &Column,
        rules: &ColumnRules,
        rows: &[usize],
        count: usize,
        limit: LevelLimit,
    ) -> Self {
        let (bins, slots, ordered): (_, Vec<u8>, _) = match feature.woe() {
            Some(values) => {
                let mut distinct = values.to_vec();
                distinct.sort_by(f64::total_cmp);
                distinct.dedup();
                let rank = |value: &f64| distinct.partition_point(|other| other < value) as u8;
                (feature.bins.clone(), values.iter().map(rank).collect(), distinct.len())
            }
            None => {
                let bins = bins::for_trees(&column.values, rows, rules, count, limit);
                let ordered = if matches!(bins, Bins::Ranges { .. }) { bins.ordinary() } else { 0 };
                let slots = 0..bins.count();
                (bins, slots.map(|slot| slot as u8).collect(), ordered)
            }
        };
        let codes = bins.assign(&column.values, rows);
        let sizes = bins.sizes(&codes);
        let codes = codes.into_iter().map(|bin| slots[usize::from(bin)]).collect();
        let layout = Layout { slots: slots.iter().max().map_or(1, |&last| usize::from(last) + 1), ordered };
        Self { bins, slots, sizes, layout, codes }
    }

    /// Builds a split as it is stored, from whether each slot goes left.
    pub(super) fn split(&self, feature: usize, left: &[bool], span: Span) -> Split {
        let bins = self.slots.iter().enumerate().filter(|(_, slot)| left[usize::from(**slot)]);
        Split { feature, left: bins.map(|(bin, _)| bin as u8).collect(), span }
    }

    /// Finds whether each row goes left at a stored split on this feature.
    pub(super) fn sides(&self, split: &Split) -> Bits {
        let mut left = vec![false; self.layout.slots];
        for &bin in &split.left {
            left[usize::from(self.slots[usize::from(bin)])] = true;
        }
        Bits::looked_up(&self.codes, &left)
    }

    pub(super) fn goes_left(&self, left: &[bool], row: usize) -> bool {
        left[usize::from(self.codes[row])]
    }
}

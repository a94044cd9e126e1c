//! Merging pre-bins by their counts, which is all that the label party knows of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use verfed_core::Epsilon;

use super::contrast::Contrast;
use super::counts::{Classes, bounded, rate};
use super::settings::{BinSettings, Method, Trend};
use super::{BinCounts, optimal};

/// The 95% point of χ² with one degree of freedom.
const SIGNIFICANT: f64 = 3.841;

/// Which of a column's ordinary bins may be merged.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum Merging {
    /// Neighbours.
    Ranges(Trend),
    /// Any.
    Groups,
    FixedRanges,
    FixedGroups,
}

/// Pre-bins in the order in which they may merge.
pub(super) struct Run {
    cumulative: Vec<(f64, f64)>,
    pub totals: Classes,
    /// `min_share` of the rows that have an ordinary value.
    pub min_rows: f64,
    pub max_bins: usize,
    pub contrast: Contrast,
}

impl Merging {
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Ranges(_) | Self::FixedRanges)
    }
}

/// The new bin of each of the first `ordinary` bins. New bins are numbered as they first appear, so
/// that the numbers do not tell a column's owner how its groups rank.
pub fn merge(
    tally: &BinCounts,
    ordinary: usize,
    merging: Merging,
    settings: &BinSettings,
    flipped: Option<Epsilon>,
) -> Vec<u8> {
    let mut order: Vec<_> = (0..ordinary).collect();
    let trend = match merging {
        Merging::FixedRanges | Merging::FixedGroups => {
            return order.into_iter().map(|bin| bin as u8).collect();
        }
        Merging::Ranges(trend) => trend,
        Merging::Groups => {
            order.sort_by(|&a, &b| rate(tally.classes([a])).total_cmp(&rate(tally.classes([b]))));
            Trend::Ascending
        }
    };
    let cumulative = tally.cumulative(&order);
    let run = Run {
        min_rows: settings.min_share * cumulative[ordinary].0,
        cumulative,
        totals: tally.totals(),
        max_bins: settings.count,
        contrast: Contrast::new(flipped),
    };
    let ends = match settings.method {
        Method::Chimerge => run.chimerge(),
        _ => optimal::partition(&run, trend),
    };

    let mut segments = vec![0; ordinary];
    order
        .iter()
        .enumerate()
        .for_each(|(place, &bin)| segments[bin] = ends.partition_point(|&end| end <= place));
    let mut seen = Vec::new();
    let number = |segment| {
        let known = seen.iter().position(|&other| other == segment);
        seen.extend(known.is_none().then_some(segment));
        known.unwrap_or(seen.len() - 1) as u8
    };
    segments.into_iter().map(number).collect()
}

impl Run {
    pub fn classes(&self, bins: Range<usize>) -> Classes {
        let (start, end) = (self.cumulative[bins.start], self.cumulative[bins.end]);
        bounded(end.0 - start.0, end.1 - start.1)
    }

    pub fn size(&self) -> usize {
        self.cumulative.len() - 1
    }

    /// Kerber's ChiMerge: joins the most alike neighbours while they do not differ significantly or
    /// there are too many bins, and then those that are too small and do not stand apart.
    fn chimerge(&self) -> Vec<usize> {
        let mut edges: Vec<_> = (0..self.cumulative.len()).collect();
        loop {
            let pair = |edge: usize| {
                [self.classes(edges[edge - 1]..edges[edge]), self.classes(edges[edge]..edges[edge + 1])]
            };
            let most_alike = |among: &dyn Fn([Classes; 2]) -> bool| {
                let edges = (1..edges.len() - 1).filter(|&edge| among(pair(edge)));
                edges.min_by(|&a, &b| chi_squared(pair(a)).total_cmp(&chi_squared(pair(b))))
            };
            let needless =
                most_alike(&|pair| edges.len() - 1 > self.max_bins || chi_squared(pair) < SIGNIFICANT);
            let too_small = |pair: [Classes; 2]| {
                pair.iter().any(|bin| bin[0] + bin[1] < self.min_rows) && !self.contrast.sets_apart(pair)
            };
            match needless.or_else(|| most_alike(&too_small)) {
                Some(edge) => edges.remove(edge),
                None => return edges.split_off(1),
            };
        }
    }
}

fn chi_squared([[a, b], [c, d]]: [Classes; 2]) -> f64 {
    let margins = (a + b) * (c + d) * (a + c) * (b + d);
    if margins > 0.0 { (a + b + c + d) * (a * d - b * c).powi(2) / margins } else { 0.0 }
}

//! Merging pre-bins by their counts, which is all that the label party knows of them.

use serde::{Deserialize, Serialize};
use verfed_core::Epsilon;

use super::contrast::Contrast;
use super::counts::{Classes, rate};
use super::pre_bins::PreBins;
use super::settings::{BinSettings, Method, Trend};
use super::{BinCounts, optimal};

/// The 95% point of χ² with one degree of freedom.
const SIGNIFICANT: f64 = 3.841;

/// The rule for which of a column's ordinary bins may be merged.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum Merging {
    /// Neighbouring ranges may merge, to follow this trend.
    Ranges(Trend),
    /// Any groups may merge.
    Groups,
    /// The ranges stay as they are.
    FixedRanges,
    /// The groups stay as they are.
    FixedGroups,
}

impl Merging {
    /// Tells whether the bins are ranges, which have an order.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Ranges(_) | Self::FixedRanges)
    }
}

/// Chooses the new bin of each of the first `ordinary` bins. New bins are numbered as they first appear, so
/// that the numbers do not tell a column's owner how its groups rank.
pub fn merge(
    counts: &BinCounts,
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
            order.sort_by(|&a, &b| rate(counts.classes([a])).total_cmp(&rate(counts.classes([b]))));
            Trend::Ascending
        }
    };
    let cumulative = counts.cumulative(&order);
    let pre_bins = PreBins {
        min_rows: settings.min_share * cumulative[ordinary].0,
        cumulative,
        totals: counts.totals(),
        max_bins: settings.count,
        contrast: Contrast::new(flipped),
    };
    let ends = match settings.method {
        Method::Chimerge => chimerge(&pre_bins),
        _ => optimal::partition(&pre_bins, trend),
    };

    let mut segments = vec![0; ordinary];
    for (place, &bin) in order.iter().enumerate() {
        segments[bin] = ends.partition_point(|&end| end <= place);
    }
    let mut seen = Vec::new();
    let number = |segment| {
        let known = seen.iter().position(|&other| other == segment);
        if known.is_none() {
            seen.push(segment);
        }
        known.unwrap_or(seen.len() - 1) as u8
    };
    segments.into_iter().map(number).collect()
}

/// Returns the end of each bin, by Kerber's ChiMerge. It joins the most alike neighbours while they do
/// not differ significantly or there are too many bins, and then those that are too small and do not
/// stand apart.
fn chimerge(pre_bins: &PreBins) -> Vec<usize> {
    let mut edges: Vec<_> = (0..=pre_bins.size()).collect();
    loop {
        let pair = |edge: usize| {
            [pre_bins.classes(edges[edge - 1]..edges[edge]), pre_bins.classes(edges[edge]..edges[edge + 1])]
        };
        let most_alike = |among: &dyn Fn([Classes; 2]) -> bool| {
            let edges = (1..edges.len() - 1).filter(|&edge| among(pair(edge)));
            edges.min_by(|&a, &b| chi_squared(pair(a)).total_cmp(&chi_squared(pair(b))))
        };
        let needless =
            most_alike(&|pair| edges.len() - 1 > pre_bins.max_bins || chi_squared(pair) < SIGNIFICANT);
        let too_small = |pair: [Classes; 2]| {
            pair.iter().any(|bin| bin[0] + bin[1] < pre_bins.min_rows) && !pre_bins.contrast.sets_apart(pair)
        };
        match needless.or_else(|| most_alike(&too_small)) {
            Some(edge) => edges.remove(edge),
            None => return edges.split_off(1),
        };
    }
}

fn chi_squared([[a, b], [c, d]]: [Classes; 2]) -> f64 {
    let margins = (a + b) * (c + d) * (a + c) * (b + d);
    if margins > 0.0 { (a + b + c + d) * (a * d - b * c).powi(2) / margins } else { 0.0 }
}

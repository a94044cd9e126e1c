//! The partition of pre-bins with the most information value that follows a trend.
//!
//! It is exact, by dynamic programming over the last bin.

use super::contrast::BEYOND_DOUBT;
use super::counts::{Classes, disclosed, is_nearly_pure, rate, woe_and_iv};
use super::pre_bins::PreBins;
use super::settings::Trend;

/// The least ratio of a peak's or a valley's IV to a slope's, since a turn is harder to explain.
const MIN_GAIN_OF_A_TURN: f64 = 1.1;

/// A test of whether a bin with the second rate of positives may follow one with the first.
type Direction = fn(f64, f64) -> bool;

const RISING: Direction = |before, after| before < after;
const FALLING: Direction = |before, after| before > after;

/// Finds the best partition that follows the trend, and returns the end of each bin.
pub(super) fn partition(pre_bins: &PreBins, trend: Trend) -> Vec<usize> {
    let legs: &[Direction] = match trend {
        Trend::Ascending => &[RISING],
        Trend::Descending => &[FALLING],
        Trend::None => &[|_, _| true],
        Trend::Auto => return with_any_trend(pre_bins).ends,
    };
    best(pre_bins, legs).remove(0).ends
}

struct Partition {
    information_value: f64,
    ends: Vec<usize>,
}

/// A run of pre-bins that could be a bin.
#[derive(Clone, Copy)]
struct Candidate {
    classes: Classes,
    rate: f64,
    information_value: f64,
    /// Whether it is below `min_share` or nearly pure, and so allowed only if it stands apart from its
    /// neighbours.
    is_weak: bool,
}

/// The best way found to cover the pre-bins up to the end of some bin.
#[derive(Clone, Copy)]
struct Path {
    information_value: f64,
    /// Where the bin before starts, and the leg that it is on.
    previous: (usize, usize),
}

/// Chooses the better slope, unless a peak or a valley is better beyond doubt.
fn with_any_trend(pre_bins: &PreBins) -> Partition {
    let better = |a: Partition, b: Partition| if a.information_value >= b.information_value { a } else { b };
    let mut shapes = best(pre_bins, &[RISING, FALLING]).into_iter().zip(best(pre_bins, &[FALLING, RISING]));
    let [slope, turn] = [(); 2].map(|()| shapes.next().map(|(a, b)| better(a, b)).expect("two legs"));
    let deviance = |Partition { ends, .. }: &Partition| -> f64 {
        let starts = std::iter::once(&0).chain(ends);
        starts.zip(ends).map(|(&start, &end)| pre_bins.contrast.deviance(pre_bins.classes(start..end))).sum()
    };
    let is_clear = turn.information_value >= MIN_GAIN_OF_A_TURN * slope.information_value
        && deviance(&slope) >= deviance(&turn) + BEYOND_DOUBT;
    if is_clear { turn } else { slope }
}

/// Finds, for each leg, the best partition whose rates follow the legs in order and finish on that one. Where
/// there is none, it gives a single bin.
fn best(pre_bins: &PreBins, legs: &[Direction]) -> Vec<Partition> {
    let (size, most) = (pre_bins.size(), pre_bins.max_bins.min(pre_bins.size()));
    // The candidate bins, indexed as `[end][start]`.
    let bins: Vec<Vec<_>> =
        (0..=size).map(|end| (0..end).map(|start| candidate(pre_bins, start, end)).collect()).collect();
    // The path that ends with the bin `start..end` on this leg, after `earlier` other bins.
    let place = |start: usize, end: usize, leg: usize, earlier: usize| {
        ((end * (end - 1) / 2 + start) * legs.len() + leg) * most + earlier
    };
    let mut paths = vec![Path::NONE; place(0, size + 1, 0, 0)];

    for (start, end) in (1..=size).flat_map(|end| (0..end).map(move |start| (start, end))) {
        let Some(bin) = bins[end][start] else { continue };
        if start == 0 {
            paths[place(0, end, 0, 0)].information_value = bin.information_value;
        }
        for (from, before) in bins[start].iter().enumerate() {
            let Some(before) = before.filter(|before| may_meet(pre_bins, before, &bin)) else { continue };
            for leg in (0..legs.len()).filter(|&leg| legs[leg](before.rate, bin.rate)) {
                for last_leg in leg.saturating_sub(1)..=leg {
                    let (source, target) = (place(from, start, last_leg, 0), place(start, end, leg, 1));
                    for earlier in 0..(most - 1).min(from + 1) {
                        let information_value =
                            paths[source + earlier].information_value + bin.information_value;
                        if information_value >= paths[target + earlier].information_value {
                            paths[target + earlier] = Path { information_value, previous: (from, last_leg) };
                        }
                    }
                }
            }
        }
    }

    let finishing_on = |mut leg: usize| {
        // Of equals the last is taken, which has the fewest bins.
        let finishes = (0..most).rev().flat_map(|earlier| (0..size).map(move |start| (start, earlier)));
        let value = |&(start, earlier): &_| paths[place(start, size, leg, earlier)].information_value;
        let best = finishes.filter(|finish| value(finish).is_finite());
        let Some((mut start, earlier)) = best.max_by(|a, b| value(a).total_cmp(&value(b))) else {
            return Partition { information_value: 0.0, ends: vec![size] };
        };
        let (information_value, mut ends) = (value(&(start, earlier)), vec![size]);
        for earlier in (1..=earlier).rev() {
            let previous = paths[place(start, ends[0], leg, earlier)].previous;
            ends.insert(0, start);
            (start, leg) = previous;
        }
        Partition { information_value, ends }
    };
    (0..legs.len()).map(finishing_on).collect()
}

impl Path {
    const NONE: Self = Self { information_value: f64::NEG_INFINITY, previous: (0, 0) };
}

/// Values the pre-bins `start..end` as one bin, if they can stand alone. A nearly pure bin is valued by its
/// capped counts, so that the search does not chase purity.
fn candidate(pre_bins: &PreBins, start: usize, end: usize) -> Option<Candidate> {
    let classes = pre_bins.classes(start..end);
    let is_weak = classes[0] + classes[1] < pre_bins.min_rows || is_nearly_pure(classes);
    let counts = if is_weak { disclosed(classes, pre_bins.totals)? } else { classes };
    Some(Candidate {
        classes,
        rate: rate(counts),
        information_value: woe_and_iv(counts, pre_bins.totals).1,
        is_weak,
    })
}

fn may_meet(pre_bins: &PreBins, before: &Candidate, after: &Candidate) -> bool {
    !(before.is_weak || after.is_weak) || pre_bins.contrast.sets_apart([before.classes, after.classes])
}

//! The bins that a column's owner makes by itself, with no labels. Some methods then merge them.

use super::{Bins, Merging};
use crate::job::{BinSettings, Method, Trend};
use crate::table::Values;

pub const MAX_PRE_BINS: usize = 100;
/// A count of labels among fewer rows is mostly noise, and whether it merges speaks about those rows.
const MIN_PRE_BIN_ROWS: usize = 20;

/// What a party's private table says about one column.
#[derive(Clone, Default)]
pub struct Hints {
    pub special_numbers: Vec<f64>,
    pub special_levels: Vec<String>,
    pub cuts: Option<Vec<f64>>,
    pub groups: Option<Vec<Vec<String>>>,
    pub trend: Trend,
    pub keep: bool,
}

pub fn start(
    values: &Values,
    train: &[usize],
    hints: &Hints,
    settings: &BinSettings,
    min_level: f64,
) -> (Bins, Merging) {
    let merges = matches!(settings.method, Method::Monotonic | Method::Chimerge);
    match values {
        Values::Numbers(numbers) => {
            let special = hints.special_numbers.clone();
            let ordinary: Vec<_> = train
                .iter()
                .map(|&row| numbers[row])
                .filter(|value| !value.is_nan() && !special.contains(value))
                .collect();
            let cuts = hints.cuts.clone().unwrap_or_else(|| match settings.method {
                Method::Width => width_cuts(&ordinary, settings.count),
                Method::Quantile => quantile_cuts(ordinary, settings.count),
                _ => {
                    let count = (ordinary.len() / MIN_PRE_BIN_ROWS).clamp(1, MAX_PRE_BINS);
                    without_small_bins(quantile_cuts(ordinary.clone(), count), &ordinary)
                }
            });
            let merging = if merges && hints.cuts.is_none() {
                Merging::Ranges(hints.trend)
            } else {
                Merging::FixedRanges
            };
            (Bins::Ranges { cuts, special }, merging)
        }
        Values::Categories { levels, codes } => {
            let mut ranked = ranked_levels(levels, codes, train);
            ranked.retain(|(_, level)| !level.is_empty() && !hints.special_levels.contains(level));
            let least = if merges { MIN_PRE_BIN_ROWS } else { 1 };
            let common = |size: usize| size >= least && size as f64 >= min_level * train.len() as f64;
            let mut groups = hints.groups.clone().unwrap_or_else(|| {
                ranked
                    .iter()
                    .take_while(|level| common(level.0))
                    .take(MAX_PRE_BINS - 1)
                    .map(|level| vec![level.1.clone()])
                    .collect()
            });
            // The other levels get a bin if they fill one, and otherwise join the commonest.
            let unlisted = ranked.iter().filter(|level| !groups.iter().any(|group| group.contains(level.1)));
            let own_bin =
                common(unlisted.map(|level| level.0).sum()) || groups.is_empty() || hints.groups.is_some();
            let rest = if own_bin { groups.len() } else { 0 };
            groups.extend(own_bin.then(Vec::new));
            let merging =
                if merges && hints.groups.is_none() { Merging::Groups } else { Merging::FixedGroups };
            (Bins::Groups { groups, rest, special: hints.special_levels.clone() }, merging)
        }
    }
}

/// The levels that occur in these rows, with their sizes, commonest first.
pub fn ranked_levels<'a>(levels: &'a [String], codes: &[u32], rows: &[usize]) -> Vec<(usize, &'a String)> {
    let mut sizes = vec![0; levels.len()];
    rows.iter().for_each(|&row| sizes[codes[row] as usize] += 1);
    let mut ranked: Vec<_> = sizes.into_iter().zip(levels).filter(|level| level.0 > 0).collect();
    ranked.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
    ranked
}

/// Cuts for at most `count` bins of about equal size. Each cut is one of the values.
///
/// A value that fills a bin by itself gets one, and the other values share out the remaining bins.
/// Plain quantiles would spend most of theirs on it.
pub fn quantile_cuts(mut values: Vec<f64>, count: usize) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let distinct: Vec<(f64, usize)> = values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    let mut size = values.len() as f64 / count as f64;
    loop {
        let heavy = distinct.iter().filter(|value| value.1 as f64 >= size);
        let (bins, rows) = heavy.fold((0, 0), |(bins, rows), value| (bins + 1, rows + value.1));
        let shared = (values.len() - rows) as f64 / count.saturating_sub(bins).max(1) as f64;
        if shared >= size || rows == values.len() {
            break;
        }
        size = shared;
    }

    // Each bin's first value and its rows.
    let (mut bins, mut light_rows, mut last_slot) = (Vec::<(f64, usize)>::new(), 0.0, None);
    for &(value, rows) in &distinct {
        let slot = ((rows as f64) < size).then(|| ((light_rows + rows as f64 / 2.0) / size) as usize);
        match bins.last_mut() {
            Some(bin) if slot.is_some() && slot == last_slot => bin.1 += rows,
            _ => bins.push((value, rows)),
        }
        light_rows += slot.map_or(0.0, |_| rows as f64);
        last_slot = slot;
    }
    // A heavy value splits the bin that it falls in, which can make a few too many.
    while let Some(joined) =
        (1..bins.len()).min_by_key(|&bin| bins[bin - 1].1 + bins[bin].1).filter(|_| bins.len() > count)
    {
        bins[joined - 1].1 += bins.remove(joined).1;
    }
    // Adding zero turns −0 into 0.
    bins.iter().skip(1).map(|bin| bin.0 + 0.0).collect()
}

/// Values between two heavy ones can make a bin of a row or two, which joins the next.
fn without_small_bins(mut cuts: Vec<f64>, values: &[f64]) -> Vec<f64> {
    let mut sizes = vec![0; cuts.len() + 1];
    values.iter().for_each(|&value| sizes[cuts.partition_point(|&cut| cut <= value)] += 1);
    let (mut sizes, mut open, mut below) = (sizes.into_iter(), 0, 0);
    cuts.retain(|_| {
        let size = sizes.next().unwrap_or(0);
        (open, below) = (open + size, below + size);
        let kept = open >= MIN_PRE_BIN_ROWS && values.len() - below >= MIN_PRE_BIN_ROWS;
        open = if kept { 0 } else { open };
        kept
    });
    cuts
}

fn width_cuts(values: &[f64], count: usize) -> Vec<f64> {
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let width = high / count as f64 - low / count as f64;
    let mut cuts: Vec<_> =
        (1..count).map(|bin| low + width * bin as f64).filter(|&cut| low < cut && cut <= high).collect();
    cuts.dedup();
    cuts
}

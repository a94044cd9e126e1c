//! The bins that a column's owner makes by itself, with no labels. Some methods then merge them.

use super::cuts::{Distinct, MIN_PRE_BIN_ROWS};
use super::settings::{BinSettings, LevelLimit, MAX_LEVELS, Method, Trend};
use super::{Bins, MAX_BINS, Merging};
use crate::table::{Excluded, Values};

/// The rules that a party's private table gives for one column.
#[derive(Clone, Default)]
pub struct ColumnRules {
    pub special_numbers: Vec<f64>,
    pub special_levels: Vec<String>,
    pub cuts: Option<Vec<f64>>,
    pub groups: Option<Vec<Vec<String>>>,
    pub trend: Trend,
    /// The number that is imputed, in place of the mean.
    pub fill: Option<f64>,
    /// The level that the others' effects are measured against.
    pub reference: Option<String>,
    /// Whether `keep` lists the column.
    pub keep: bool,
    /// What the column is, if that keeps it out of a model.
    pub excluded: Option<Excluded>,
}

/// Makes a column's first bins from its training rows, and says which of them may then be merged.
pub fn initial_bins(
    values: &Values,
    train: &[usize],
    rules: &ColumnRules,
    settings: &BinSettings,
    limit: LevelLimit,
) -> (Bins, Merging) {
    let merges = matches!(settings.method, Method::Monotonic | Method::Chimerge);
    match values {
        Values::Numbers(numbers) => {
            let special = rules.special_numbers.clone();
            let cuts = rules.cuts.clone().unwrap_or_else(|| {
                let distinct = Distinct::new(ordinary_values(numbers, train, rules));
                match settings.method {
                    Method::Width => distinct.width_cuts(settings.count),
                    Method::Quantile => distinct.quantile_cuts(settings.count),
                    Method::Monotonic | Method::Chimerge => distinct.pre_bin_cuts(),
                }
            });
            let merging = if merges && rules.cuts.is_none() {
                Merging::Ranges(rules.trend)
            } else {
                Merging::FixedRanges
            };
            (Bins::Ranges { cuts, special }, merging)
        }
        Values::Categories { levels, codes } => {
            let mut ranked = ranked_levels(levels, codes, train);
            ranked.retain(|(_, level)| !level.is_empty() && !rules.special_levels.contains(level));
            let least = if merges { MIN_PRE_BIN_ROWS } else { 1 };
            let common = |size: usize| size >= least && size >= limit.rows;
            let mut groups = rules.groups.clone().unwrap_or_else(|| {
                ranked
                    .iter()
                    .take_while(|level| common(level.0))
                    .take(MAX_LEVELS.min(MAX_BINS - 2 - rules.special_levels.len()))
                    .map(|level| vec![level.1.clone()])
                    .collect()
            });
            // The other levels get a bin if they fill one, and are otherwise counted with the commonest.
            let unlisted = ranked.iter().filter(|level| !groups.iter().any(|group| group.contains(level.1)));
            let has_pool = common(unlisted.map(|level| level.0).sum());
            let own_bin = has_pool || groups.is_empty() || rules.groups.is_some();
            let rest = if own_bin { groups.len() } else { 0 };
            if own_bin {
                groups.push(Vec::new());
            }
            let merging =
                if merges && rules.groups.is_none() { Merging::Groups } else { Merging::FixedGroups };
            (Bins::Groups { groups, rest, has_pool, special: rules.special_levels.clone() }, merging)
        }
    }
}

/// Makes the bins that trees split a column on: at most `count` ranges, or a bin for each common level.
pub fn for_trees(
    values: &Values,
    train: &[usize],
    rules: &ColumnRules,
    count: usize,
    limit: LevelLimit,
) -> Bins {
    match values {
        Values::Numbers(numbers) if rules.cuts.is_none() => Bins::Ranges {
            cuts: Distinct::new(ordinary_values(numbers, train, rules)).tree_cuts(range_count(count, rules)),
            special: rules.special_numbers.clone(),
        },
        _ => {
            let settings = BinSettings { method: Method::Quantile, count, min_share: 0.0 };
            initial_bins(values, train, rules, &settings, limit).0
        }
    }
}

/// Tells whether [`for_trees`] gives other ranges than plain quantiles would.
pub fn ends_change_tree_bins(values: &Values, train: &[usize], rules: &ColumnRules, count: usize) -> bool {
    let (Values::Numbers(numbers), None) = (values, &rules.cuts) else { return false };
    let (distinct, count) =
        (Distinct::new(ordinary_values(numbers, train, rules)), range_count(count, rules));
    distinct.tree_cuts(count) != distinct.quantile_cuts(count)
}

/// Lists the levels that occur in these rows, with their sizes, commonest first.
pub fn ranked_levels<'a>(levels: &'a [String], codes: &[u32], rows: &[usize]) -> Vec<(usize, &'a String)> {
    let mut sizes = vec![0; levels.len()];
    for &row in rows {
        sizes[codes[row] as usize] += 1;
    }
    let mut ranked: Vec<_> = sizes.into_iter().zip(levels).filter(|level| level.0 > 0).collect();
    ranked.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
    ranked
}

/// Lowers a `count` of ranges as far as is needed to leave room for the special and missing values.
fn range_count(count: usize, rules: &ColumnRules) -> usize {
    count.min(MAX_BINS - 1 - rules.special_numbers.len())
}

/// Collects the values of these rows that are neither missing nor special.
fn ordinary_values(numbers: &[f64], rows: &[usize], rules: &ColumnRules) -> Vec<f64> {
    let values = rows.iter().map(|&row| numbers[row]);
    values.filter(|value| !value.is_nan() && !rules.special_numbers.contains(value)).collect()
}

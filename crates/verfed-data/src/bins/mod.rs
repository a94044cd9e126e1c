//! Bins: where a column's values fall, and what the labels in each bin say.
//!
//! A column's bins are its ordinary ones, then one for each special value, then the missing one.
//! Edges, and each row's bin, stay with the column's owner.

mod contrast;
mod counts;
mod cuts;
mod gap;
mod merge;
mod optimal;
mod settings;
mod start;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use counts::{BinCounts, strength};
pub use cuts::quantile_cuts;
pub use merge::{Merging, merge};
pub use settings::{BinSettings, LevelLimit, MAX_LEVELS, Method, Trend};
pub use start::{ColumnRules, MAX_PRE_BINS, ends_change_tree_bins, for_trees, ranked_levels, start};

use crate::table::{ColumnKind, MAX_ROWS, Values};

/// So that a row's bin is one byte.
pub const MAX_BINS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum Bins {
    /// A value on a cut belongs to the bin above it.
    Ranges { cuts: Vec<f64>, special: Vec<f64> },
    /// Group `rest` also counts every level that is not listed. Unless enough such rows were there to make a
    /// pool, a model takes them as average.
    Groups { groups: Vec<Vec<String>>, rest: usize, has_pool: bool, special: Vec<String> },
}

impl Bins {
    pub fn ordinary(&self) -> usize {
        match self {
            Self::Ranges { cuts, .. } => cuts.len() + 1,
            Self::Groups { groups, .. } => groups.len(),
        }
    }

    pub fn count(&self) -> usize {
        let special = match self {
            Self::Ranges { special, .. } => special.len(),
            Self::Groups { special, .. } => special.len(),
        };
        self.ordinary() + special + 1
    }

    pub fn kind(&self) -> ColumnKind {
        if matches!(self, Self::Ranges { .. }) { ColumnKind::Number } else { ColumnKind::Category }
    }

    /// The bin of each of these rows. `values` must be of this kind.
    pub fn assign(&self, values: &Values, rows: &[usize]) -> Vec<u8> {
        let (ordinary, missing) = (self.ordinary(), self.count() - 1);
        match (self, values) {
            (Self::Ranges { cuts, special }, Values::Numbers(numbers)) => {
                let bin = |value: f64| match special.iter().position(|&code| code == value) {
                    _ if value.is_nan() => missing,
                    Some(index) => ordinary + index,
                    None => cuts.partition_point(|&cut| cut <= value),
                };
                rows.iter().map(|&row| bin(numbers[row]) as u8).collect()
            }
            (Self::Groups { groups, rest, special, .. }, Values::Categories { levels, codes }) => {
                let grouped = groups
                    .iter()
                    .enumerate()
                    .flat_map(|(bin, group)| group.iter().map(move |level| (level.as_str(), bin)));
                let specials = special.iter().map(String::as_str).zip(ordinary..);
                let listed: HashMap<_, _> = grouped.chain(specials).chain([("", missing)]).collect();
                let by_level: Vec<_> =
                    levels.iter().map(|level| *listed.get(level.as_str()).unwrap_or(rest) as u8).collect();
                rows.iter().map(|&row| by_level[codes[row] as usize]).collect()
            }
            _ => unreachable!("a column is read as its bins' kind"),
        }
    }

    /// The bin that a model takes each of these rows to be in. `None` for a level that counts as average.
    pub fn place(&self, values: &Values, rows: &[usize]) -> Vec<Option<u8>> {
        let bins = self.assign(values, rows).into_iter();
        let (Self::Groups { groups, has_pool: false, special, .. }, Values::Categories { levels, codes }) =
            (self, values)
        else {
            return bins.map(Some).collect();
        };
        let listed: HashSet<_> = groups.iter().flatten().chain(special).collect();
        let is_known: Vec<_> =
            levels.iter().map(|level| level.is_empty() || listed.contains(level)).collect();
        bins.zip(rows).map(|(bin, &row)| is_known[codes[row] as usize].then_some(bin)).collect()
    }

    /// Whether these stored numbers of rows fit these bins.
    pub fn could_have(&self, sizes: &[usize]) -> bool {
        sizes.len() == self.count() && sizes.iter().all(|&size| size <= MAX_ROWS)
    }

    /// How many of these rows are in each bin.
    pub fn sizes(&self, codes: &[u8]) -> Vec<usize> {
        let mut sizes = vec![0; self.count()];
        codes.iter().for_each(|&bin| sizes[usize::from(bin)] += 1);
        sizes
    }

    /// What each bin holds, with every edge in full.
    pub fn names(&self) -> Vec<String> {
        let (ordinary, special): (Vec<_>, Vec<_>) = match self {
            Self::Ranges { cuts, special } => {
                let lows = std::iter::once("(-inf".into()).chain(cuts.iter().map(|cut| format!("[{cut}")));
                let highs = cuts.iter().chain([&f64::INFINITY]);
                (
                    lows.zip(highs).map(|(low, high): (String, _)| format!("{low}, {high})")).collect(),
                    special.iter().map(f64::to_string).collect(),
                )
            }
            Self::Groups { groups, rest, special, .. } => {
                let name = |(bin, group): (usize, &Vec<String>)| {
                    group
                        .iter()
                        .map(String::as_str)
                        .chain((bin == *rest).then_some("(other)"))
                        .collect::<Vec<_>>()
                        .join(" | ")
                };
                (groups.iter().enumerate().map(name).collect(), special.clone())
            }
        };
        let special = special.into_iter().map(|value| format!("(special) {value}"));
        ordinary.into_iter().chain(special).chain(["(missing)".into()]).collect()
    }

    /// The bins in which ordinary bin `i` has joined bin `targets[i]`. `None` unless new bins are
    /// numbered in the order in which they appear, and ranges join only their neighbours.
    pub fn merged(&self, targets: &[u8]) -> Option<Self> {
        let next = |count: usize, &target: &u8| {
            (usize::from(target) <= count).then(|| count.max(usize::from(target) + 1))
        };
        let count = targets.iter().try_fold(0, next).filter(|_| targets.len() == self.ordinary())?;
        match self {
            Self::Ranges { cuts, special } => {
                let kept = cuts.iter().zip(targets.windows(2)).filter(|(_, pair)| pair[0] != pair[1]);
                targets.is_sorted().then(|| Self::Ranges {
                    cuts: kept.map(|(&cut, _)| cut).collect(),
                    special: special.clone(),
                })
            }
            Self::Groups { groups, rest, has_pool, special } => {
                let mut joined = vec![Vec::new(); count];
                groups
                    .iter()
                    .zip(targets)
                    .for_each(|(group, &target)| joined[usize::from(target)].extend_from_slice(group));
                Some(Self::Groups {
                    groups: joined,
                    rest: targets[*rest].into(),
                    has_pool: *has_pool,
                    special: special.clone(),
                })
            }
        }
    }

    /// Moves each cut up to the lowest of these rows' values in the bin above it. No row changes its bin.
    pub fn raise_cuts_to_values(&mut self, values: &Values, rows: &[usize]) {
        let codes = self.assign(values, rows);
        let (Self::Ranges { cuts, .. }, Values::Numbers(numbers)) = (self, values) else { return };
        let mut lowest = vec![None::<f64>; MAX_BINS];
        for (&row, bin) in rows.iter().zip(codes) {
            let least = lowest[usize::from(bin)].get_or_insert(numbers[row]);
            // Adding zero turns −0 into 0.
            *least = least.min(numbers[row]) + 0.0;
        }
        for (cut, lowest) in cuts.iter_mut().zip(&lowest[1..]) {
            *cut = lowest.unwrap_or(*cut);
        }
    }

    /// Whether stored bins are ones that could have been made.
    pub fn is_sound(&self) -> bool {
        self.count() <= MAX_BINS
            && match self {
                Self::Ranges { cuts, .. } => cuts.is_sorted(),
                Self::Groups { groups, rest, .. } => *rest < groups.len(),
            }
    }
}

//! One column's bins, and the placing of its rows in them.

use std::collections::{HashMap, HashSet};

use crate::table::{ColumnKind, MAX_ROWS, Values};

/// The most bins of one column, so that a row's bin is one byte.
pub const MAX_BINS: usize = 256;

/// The bins of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Bins {
    /// Ranges of a numeric column. A value on a cut belongs to the bin above it.
    Ranges { cuts: Vec<f64>, special: Vec<f64> },
    /// Groups of a category's levels. Group `rest` also counts every level that is not listed. Unless enough
    /// such rows were there to make a pool, a model takes them as average.
    Groups { groups: Vec<Vec<String>>, rest: usize, has_pool: bool, special: Vec<String> },
}

impl Bins {
    /// Counts the bins that hold neither special nor missing values.
    pub fn ordinary(&self) -> usize {
        match self {
            Self::Ranges { cuts, .. } => cuts.len() + 1,
            Self::Groups { groups, .. } => groups.len(),
        }
    }

    /// Counts all the bins, with the special ones and the missing one.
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

    /// Finds the bin of each of these rows. `values` must be of this kind.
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

    /// Finds the bin that a model takes each of these rows to be in, or `None` for a level that counts as
    /// average.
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

    /// Checks that these stored numbers of rows fit these bins.
    pub fn could_have(&self, sizes: &[usize]) -> bool {
        sizes.len() == self.count() && sizes.iter().all(|&size| size <= MAX_ROWS)
    }

    /// Counts the rows in each bin, given each row's bin.
    pub fn sizes(&self, codes: &[u8]) -> Vec<usize> {
        let mut sizes = vec![0; self.count()];
        for &bin in codes {
            sizes[usize::from(bin)] += 1;
        }
        sizes
    }

    /// Names each bin by what it holds, with every edge in full.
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

    /// Joins each ordinary bin `i` into bin `targets[i]`. Returns `None` unless the new bins are numbered in
    /// the order in which they appear, and ranges join only their neighbours.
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
                for (group, &target) in groups.iter().zip(targets) {
                    joined[usize::from(target)].extend_from_slice(group);
                }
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

    /// Checks that stored bins are ones that could have been made.
    pub fn is_sound(&self) -> bool {
        self.count() <= MAX_BINS
            && match self {
                Self::Ranges { cuts, .. } => cuts.is_sorted(),
                Self::Groups { groups, rest, .. } => *rest < groups.len(),
            }
    }
}

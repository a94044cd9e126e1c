//! A party's settings for single columns, matched to the columns of its file.

use std::collections::BTreeMap;

use crate::bins::{Hints, MAX_BINS};
use crate::error::{Result, refuse};
use crate::job::Private;
use crate::table::{Column, Table, Values, canonical};
use crate::words::quoted;

/// More than this would not leave room for the pre-bins.
const MAX_SPECIAL: usize = 100;

/// The hints for each of `candidates`. A setting for a column that is dropped does no harm.
pub(super) fn resolve(table: &Table, candidates: &[Column], private: &Private) -> Result<Vec<Hints>> {
    let (special, cuts) =
        (by_column(table, &private.special, "`special`")?, by_column(table, &private.cuts, "`cuts`")?);
    let (groups, trend) =
        (by_column(table, &private.groups, "`groups`")?, by_column(table, &private.trend, "`trend`")?);
    let keep = table.find_all(&private.keep, "`keep`")?;
    let hints = |Column { name, values }: &Column| {
        let (key, column) = (name.as_str(), quoted(name));
        let mut hints = Hints {
            cuts: cuts.get(key).map(|cuts| cuts.0.clone()),
            groups: groups.get(key).map(|groups| groups.iter().map(|group| spelled(&group.0)).collect()),
            trend: trend.get(key).map_or_else(Default::default, |&&trend| trend),
            keep: keep.iter().any(|&kept| table.names()[kept] == *name),
            ..Hints::default()
        };
        let special = special.get(key).map_or_else(Vec::new, |special| spelled(&special.0));
        match values {
            Values::Numbers(_) => {
                let numbers =
                    special.iter().map(|code| code.parse().ok().filter(|code: &f64| code.is_finite()));
                let Some(numbers) = numbers.collect() else {
                    refuse!("{column} is numeric, so its `special` values must be numbers")
                };
                hints.special_numbers = numbers;
            }
            _ if cuts.contains_key(key) || trend.contains_key(key) => {
                refuse!("{column} is categorical, so it takes `groups`, not `cuts` or a `trend`")
            }
            _ => hints.special_levels = special.clone(),
        }
        let mut levels: Vec<_> = hints.groups.iter().flatten().flatten().chain(&special).collect();
        levels.sort_unstable();
        if let Some(pair) = levels.windows(2).find(|pair| pair[0] == pair[1]) {
            refuse!("{} is listed twice in the `groups` and `special` values of {column}", quoted(pair[0]));
        }
        let listed = hints.cuts.as_ref().map_or(0, Vec::len) + hints.groups.as_ref().map_or(0, Vec::len);
        if special.len() > MAX_SPECIAL || listed + special.len() + 2 > MAX_BINS {
            refuse!("{column} can have at most {MAX_SPECIAL} special values, and {MAX_BINS} bins in all");
        }
        Ok(hints)
    };
    candidates.iter().map(hints).collect()
}

/// As cells that hold these levels are read.
fn spelled(levels: &[String]) -> Vec<String> {
    levels.iter().map(|level| canonical(level).into()).collect()
}

/// Keyed by the file's own spelling of each name.
fn by_column<'a, T>(
    table: &'a Table,
    settings: &'a BTreeMap<String, T>,
    key: &str,
) -> Result<BTreeMap<&'a str, &'a T>> {
    settings.iter().map(|(name, value)| Ok((table.names()[table.find(name, key)?].as_str(), value))).collect()
}

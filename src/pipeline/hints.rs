//! A party's settings for single columns, matched to the columns of its file.

use std::collections::BTreeMap;

use super::trial::Material;
use crate::bins::{Hints, MAX_BINS};
use crate::error::{Error, Result, refuse};
use crate::job::{Agreement, Kind, Method, Private, Trend};
use crate::table::{Column, Content, Inferred, Table, Values};
use crate::words::{quoted, suggestion};

/// More than this would not leave room for the pre-bins.
const MAX_SPECIAL: usize = 100;

/// The hints for each of `candidates`. A setting for a column that is dropped does no harm.
pub(super) fn resolve(table: &Table, candidates: &[Inferred], private: &Private) -> Result<Vec<Hints>> {
    let (special, cuts) =
        (by_column(table, &private.special, "`special`")?, by_column(table, &private.cuts, "`cuts`")?);
    let (groups, trend) =
        (by_column(table, &private.groups, "`groups`")?, by_column(table, &private.trend, "`trend`")?);
    let keep = table.find_all(&private.keep, "`keep`")?;
    let hints = |Inferred { schema, column: Column { name, values }, excluded }: &Inferred| {
        let (key, column) = (name.as_str(), quoted(name));
        let level = |text: &String| schema.level(text).unwrap_or(text).to_owned();
        let spelled = |levels: &[String]| levels.iter().map(level).collect::<Vec<_>>();
        let mut grouped =
            groups.get(key).into_iter().flat_map(|groups| groups.iter()).flat_map(|group| &group.0);
        if let Some(unknown) = grouped.find(|text| schema.level(text).is_none()) {
            let levels = if let Content::Levels(levels) = &schema.content { &levels.names[..] } else { &[] };
            refuse!(
                "`groups` lists {}, which is no level of {column}; {}",
                quoted(unknown),
                suggestion(unknown, levels)
            );
        }
        let mut hints = Hints {
            cuts: cuts.get(key).map(|cuts| cuts.0.clone()),
            groups: groups.get(key).map(|groups| groups.iter().map(|group| spelled(&group.0)).collect()),
            trend: trend.get(key).map_or_else(Default::default, |&&trend| trend),
            keep: keep.iter().any(|&kept| table.names()[kept] == *name),
            ..Hints::default()
        };
        hints.excluded = excluded.filter(|_| !hints.keep);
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

/// Refuses a setting for a column that training would ignore.
pub(super) fn check_used(agreement: &Agreement, material: &Material) -> Result<()> {
    let has_bins = agreement.needs_bins() || agreement.model.kind == Kind::Boost;
    let merges_by_trend = agreement.needs_bins() && agreement.bins.method == Method::Monotonic;
    let no_bins = "this model makes no bins; set encode = \"woe\"";
    for (column, hints) in material.candidates.iter().zip(&material.hints) {
        let (key, why) = match hints {
            Hints { cuts: Some(_), .. } if !has_bins => ("cuts", no_bins),
            Hints { groups: Some(_), .. } if !has_bins => ("groups", no_bins),
            Hints { trend: Trend::Auto, .. } => continue,
            Hints { cuts: Some(_), .. } => ("trend", "its `cuts` fix its bins; remove those"),
            _ if !merges_by_trend => {
                ("trend", "it takes encode = \"woe\" and method = \"monotonic\"; set those")
            }
            _ => continue,
        };
        refuse!("`{key}` would have no effect on {}: {why}, or remove `{key}`", quoted(&column.name));
    }
    Ok(())
}

/// Keyed by the file's own spelling of each name.
fn by_column<'a, T>(
    table: &'a Table,
    settings: &'a BTreeMap<String, T>,
    key: &str,
) -> Result<BTreeMap<&'a str, &'a T>> {
    settings.iter().map(|(name, value)| Ok((table.names()[table.find(name, key)?].as_str(), value))).collect()
}

/// The refusal of a column that spells out the label and is not in `keep`.
pub(super) fn copy_of_label(name: &str) -> Error {
    Error::own(format!(
        "{} spells out the label, so the model would only repeat it; list it under `drop`, or under `keep` if it \
         really is known before the outcome",
        quoted(name)
    ))
}

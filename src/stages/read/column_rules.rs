//! A party's settings for single columns, matched to the columns of its file.

use std::collections::BTreeMap;

use verfed_core::format::{quoted, suggestion};
use verfed_core::{Error, Result, refuse};
use verfed_data::bins::{ColumnRules, MAX_BINS, Method, Trend};
use verfed_data::model::ModelKind;
use verfed_data::table::{Column, Content, Inferred, Table, Values};

use crate::job::{Agreement, ColumnSettings};

/// The most special values of a column. More would not leave room for the pre-bins.
const MAX_SPECIAL: usize = 100;

/// Refuses a setting for a column that training would ignore.
pub fn check_rules_are_used(agreement: &Agreement, columns: &[Column], rules: &[ColumnRules]) -> Result<()> {
    let has_bins = agreement.needs_bins() || agreement.model.kind() == ModelKind::Boost;
    let merges_by_trend = agreement.needs_bins() && agreement.bins.method == Method::Monotonic;
    let no_bins = "this model makes no bins; set encode = \"woe\"";
    for (column, rules) in columns.iter().zip(rules) {
        let (key, why) = match rules {
            ColumnRules { cuts: Some(_), .. } if !has_bins => ("cuts", no_bins),
            ColumnRules { groups: Some(_), .. } if !has_bins => ("groups", no_bins),
            ColumnRules { trend: Trend::Auto, .. } => continue,
            ColumnRules { cuts: Some(_), .. } => ("trend", "its `cuts` fix its bins; remove those"),
            _ if !merges_by_trend => {
                ("trend", "it takes encode = \"woe\" and method = \"monotonic\"; set those")
            }
            _ => continue,
        };
        refuse!("`{key}` would have no effect on {}: {why}, or remove `{key}`", quoted(&column.name));
    }
    Ok(())
}

/// Returns the refusal of a column that spells out the label and is not in `keep`.
pub fn copy_of_label(name: &str) -> Error {
    Error::own(format!(
        "{} spells out the label, so the model would only repeat it; list it under `drop`, \
         or under `keep` if it really is known before the outcome",
        quoted(name)
    ))
}

/// Works out the rules for each of `candidates`. A setting for a column that is dropped does no harm.
pub(super) fn resolve(
    table: &Table,
    candidates: &[Inferred],
    settings: &ColumnSettings,
) -> Result<Vec<ColumnRules>> {
    let (special, cuts) =
        (by_column(table, &settings.special, "`special`")?, by_column(table, &settings.cuts, "`cuts`")?);
    let (groups, trend) =
        (by_column(table, &settings.groups, "`groups`")?, by_column(table, &settings.trend, "`trend`")?);
    let keep = table.find_all(&settings.keep, "`keep`")?;
    let rules = |Inferred { schema, column: Column { name, values }, excluded }: &Inferred| {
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
        let mut rules = ColumnRules {
            cuts: cuts.get(key).map(|cuts| cuts.0.clone()),
            groups: groups.get(key).map(|groups| groups.iter().map(|group| spelled(&group.0)).collect()),
            trend: trend.get(key).map_or_else(Default::default, |&&trend| trend),
            keep: keep.iter().any(|&kept| table.names()[kept] == *name),
            ..ColumnRules::default()
        };
        rules.excluded = excluded.filter(|_| !rules.keep);
        let special = special.get(key).map_or_else(Vec::new, |special| spelled(&special.0));
        match values {
            Values::Numbers(_) => {
                let numbers =
                    special.iter().map(|code| code.parse().ok().filter(|code: &f64| code.is_finite()));
                let Some(numbers) = numbers.collect() else {
                    refuse!("{column} is numeric, so its `special` values must be numbers")
                };
                rules.special_numbers = numbers;
            }
            _ if cuts.contains_key(key) || trend.contains_key(key) => {
                refuse!("{column} is categorical, so it takes `groups`, not `cuts` or a `trend`")
            }
            _ => rules.special_levels = special.clone(),
        }
        let mut levels: Vec<_> = rules.groups.iter().flatten().flatten().chain(&special).collect();
        levels.sort_unstable();
        if let Some(pair) = levels.windows(2).find(|pair| pair[0] == pair[1]) {
            refuse!("{} is listed twice in the `groups` and `special` values of {column}", quoted(pair[0]));
        }
        let listed = rules.cuts.as_ref().map_or(0, Vec::len) + rules.groups.as_ref().map_or(0, Vec::len);
        if special.len() > MAX_SPECIAL || listed + special.len() + 2 > MAX_BINS {
            refuse!("{column} can have at most {MAX_SPECIAL} special values, and {MAX_BINS} bins in all");
        }
        Ok(rules)
    };
    candidates.iter().map(rules).collect()
}

/// Keys the settings by the file's own spelling of each name.
fn by_column<'a, T>(
    table: &'a Table,
    settings: &'a BTreeMap<String, T>,
    key: &str,
) -> Result<BTreeMap<&'a str, &'a T>> {
    settings.iter().map(|(name, value)| Ok((table.names()[table.find(name, key)?].as_str(), value))).collect()
}

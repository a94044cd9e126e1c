//! A party's settings for single columns, matched to the columns of its file.

use std::collections::BTreeMap;

use verfed_core::format::{quoted, suggestion};
use verfed_core::{Error, Result, refuse};
use verfed_data::bins::{ColumnRules, MAX_BINS, Method, Trend};
use verfed_data::encoding::Encode;
use verfed_data::model::ModelKind;
use verfed_data::table::{Column, Content, Duplicates, Excluded, Inferred, Table, Values, fits};
use verfed_protocols::features::alias;

use super::rows::TableSpec;
use crate::job::{Agreement, ColumnSettings, Levels};

/// The most special values of a column. More would not leave room for the pre-bins.
const MAX_SPECIAL: usize = 100;

/// Refuses a setting for a column that training would ignore.
pub fn check_rules_are_used(agreement: &Agreement, columns: &[Column], rules: &[ColumnRules]) -> Result<()> {
    let has_bins = agreement.needs_bins() || agreement.model.kind() == ModelKind::Boost;
    let merges_by_trend = agreement.needs_bins() && agreement.bins.method == Method::Monotonic;
    let is_standard = agreement.model.is_linear() && agreement.prepare.encode == Encode::Standard;
    let no_bins = "this model makes no bins; set encode = \"woe\"";
    for (column, rules) in columns.iter().zip(rules) {
        let (key, why) = match rules {
            ColumnRules { cuts: Some(_), .. } if !has_bins => ("cuts", no_bins),
            ColumnRules { groups: Some(_), .. } if !has_bins => ("groups", no_bins),
            ColumnRules { fill: Some(_), .. } if !is_standard => (
                "fill",
                "bins and trees keep missing values apart; use a linear model under the standard encoding",
            ),
            ColumnRules { reference: Some(_), .. } if !is_standard => (
                "reference",
                "this model has no effect for each level; use a linear model under the standard encoding",
            ),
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
    let values: BTreeMap<_, _> =
        candidates.iter().map(|Inferred { column, .. }| (&*column.name, &column.values)).collect();
    let is_numeric = |name: &str| matches!(values.get(name), Some(Values::Numbers(_)));
    let are_codes = |name: &str, codes: &Levels| {
        !is_numeric(name) || codes.0.iter().all(|code| code.parse::<f64>().is_ok())
    };
    let special = by_column(table, &settings.special, "`special`", are_codes)?;
    let cuts = by_column(table, &settings.cuts, "`cuts`", |name, _| is_numeric(name))?;
    let groups = by_column(table, &settings.groups, "`groups`", |_, _| true)?;
    let trend = by_column(table, &settings.trend, "`trend`", |name, _| is_numeric(name))?;
    let fill = by_column(table, &settings.fill, "`fill`", |name, _| is_numeric(name))?;
    let reference = by_column(table, &settings.reference, "`reference`", |name, _| !is_numeric(name))?;
    let keep = table.find_all(&settings.keep, "`keep`")?;
    let rules = |Inferred { schema, column: Column { name, values }, excluded }: &Inferred| {
        let (key, column) = (name.as_str(), quoted(name));
        let level = |text: &String| schema.level(text).unwrap_or(text).to_owned();
        let spelled = |levels: &[String]| levels.iter().map(level).collect::<Vec<_>>();
        let grouped = groups.get(key).into_iter().flat_map(|groups| groups.iter()).flat_map(|group| &group.0);
        let reference = reference.get(key).map(|levels| &levels.0[0]);
        let mut named = grouped.map(|text| ("groups", text)).chain(reference.map(|text| ("reference", text)));
        if let Some((key, unknown)) = named.find(|(_, text)| schema.level(text).is_none()) {
            let Content::Levels(levels) = &schema.content else {
                refuse!("{column} is numeric, so it has no `{key}` level; list it under `categorical`")
            };
            refuse!(
                "`{key}` lists {}, which is no level of {column}; {}",
                quoted(unknown),
                suggestion(unknown, &levels.names)
            );
        }
        let mut rules = ColumnRules {
            cuts: cuts.get(key).map(|cuts| cuts.0.clone()),
            groups: groups.get(key).map(|groups| groups.iter().map(|group| spelled(&group.0)).collect()),
            trend: trend.get(key).map_or_else(Default::default, |&&trend| trend),
            fill: fill.get(key).map(|&&fill| fill),
            reference: reference.map(level),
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
            _ if fill.contains_key(key) => refuse!(
                "{column} is categorical, so a missing value is a level of its own, and takes no `fill`"
            ),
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

/// Excludes this party's columns that `select.drop` lists, by a name, a pattern or an alias.
pub(super) fn drop_listed(
    spec: &TableSpec,
    party: &str,
    candidates: &[Inferred],
    rules: &mut [ColumnRules],
) -> Result<()> {
    let names: Vec<_> = candidates.iter().map(|candidate| &*candidate.column.name).collect();
    for entry in &spec.agreement.select.drop {
        let Some((_, listed)) = entry.split_once('.').filter(|(owner, _)| *owner == party) else { continue };
        let aggregates = if spec.private.table.duplicates == Duplicates::Aggregate {
            format!("{listed}.*")
        } else {
            listed.into()
        };
        let is_listed = |name: &str| {
            !spec.hides_names && [listed, &aggregates].iter().any(|pattern| fits(pattern, name))
                || [8, 16].iter().any(|&digits| alias(name, digits, &spec.secret) == listed)
        };
        let places: Vec<_> = (0..names.len()).filter(|&place| is_listed(names[place])).collect();
        if places.is_empty() {
            let why = format!(
                "`select.drop` lists {}, which is no column or alias here; {}",
                quoted(entry),
                suggestion(listed, &names)
            );
            return Err(Error::own(why).by_rule("select.drop"));
        }
        for place in places {
            rules[place].excluded = Some(Excluded::Dropped);
        }
    }
    Ok(())
}

/// Keys the settings by the file's own spelling of each name. A pattern gives its value to the columns that
/// it fits and that value `suits`. A name goes before a pattern, and a longer pattern before a shorter one.
fn by_column<'a, T>(
    table: &'a Table,
    settings: &'a BTreeMap<String, T>,
    key: &str,
    suits: impl Fn(&str, &T) -> bool,
) -> Result<BTreeMap<&'a str, &'a T>> {
    let (mut entries, mut by_name) = (Vec::from_iter(settings), BTreeMap::new());
    entries.sort_by_key(|(name, _)| (table.position(name).is_some(), name.len()));
    for (name, value) in entries {
        let columns = table.find_all(std::slice::from_ref(name), key)?.into_iter();
        let columns = columns.map(|column| table.names()[column].as_str());
        let applies = |column: &&str| table.position(name).is_some() || suits(column, value);
        by_name.extend(columns.filter(applies).map(|column| (column, value)));
    }
    Ok(by_name)
}

//! Deserialisers for names, cells, conditions, dates and addresses, in each form that people write them.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use verfed_core::format::quoted;
use verfed_core::ranges;
use verfed_data::table::aggregate::Window;
use verfed_data::table::{Condition, parse_day};

/// Reads one name, or a list of them.
pub(super) fn names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let names = match toml::Value::deserialize(input)? {
        toml::Value::Array(list) => list.into_iter().map(scalar_text).collect(),
        single => scalar_text(single).map(|name| vec![name]),
    };
    names.ok_or_else(|| D::Error::custom("this is text, or a list of texts"))
}

/// Reads the value of a cell, which people write with or without quotes.
pub(super) fn cell<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = scalar_text(toml::Value::deserialize(input)?);
    text.map(Some).ok_or_else(|| D::Error::custom("this is one value, such as \"yes\" or 1"))
}

/// Reads the conditions of `require`, by column.
pub(super) fn conditions<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, Condition>, D::Error> {
    let condition = |(name, value): (String, toml::Value)| {
        let form =
            "needs a list of values, or numbers for `min` and `max` in that order, such as { min = 12 }";
        let condition =
            condition(value).ok_or_else(|| D::Error::custom(format!("{} {form}", quoted(&name))))?;
        Ok((name, condition))
    };
    toml::Table::deserialize(input)?.into_iter().map(condition).collect()
}

/// Reads a date, with or without quotes.
pub(super) fn day<'de, D: Deserializer<'de>>(input: D) -> Result<NaiveDate, D::Error> {
    let day = scalar_text(toml::Value::deserialize(input)?).and_then(|text| parse_day(&text));
    day.ok_or_else(|| D::Error::custom("this is a date, such as \"2025-07-31\""))
}

/// Reads the table `window`.
pub(super) fn window<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Window>, D::Error> {
    #[derive(Deserialize)]
    struct Day(#[serde(deserialize_with = "day")] NaiveDate);

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        column: String,
        #[serde(default, deserialize_with = "ranges::count")]
        days: Option<usize>,
        until: Option<Day>,
    }

    let Written { column, days, until } = Written::deserialize(input)?;
    Ok(Some(Window { column, days: days.map(|days| days as u64), until: until.map(|day| day.0) }))
}

/// Reads `host:port`.
pub(super) fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let address = String::deserialize(input)?;
    match address.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains('/') && port.parse().is_ok_and(|p: u16| p > 0) =>
        {
            Ok(Some(address))
        }
        _ => Err(D::Error::custom("an address is a host and a port, such as \"bank.example:7400\"")),
    }
}

fn condition(value: toml::Value) -> Option<Condition> {
    let toml::Value::Table(mut ends) = value else {
        return names(value).ok().filter(|values| !values.is_empty()).map(Condition::OneOf);
    };
    let is_empty = ends.is_empty();
    let mut end = |key, default| ends.remove(key).map_or(Some(default), |end| end.try_into().ok());
    let (min, max) = (end("min", f64::NEG_INFINITY)?, end("max", f64::INFINITY)?);
    (!is_empty && ends.is_empty() && min <= max).then_some(Condition::Range { min, max })
}

fn scalar_text(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text.trim().into()),
        toml::Value::Integer(_)
        | toml::Value::Float(_)
        | toml::Value::Boolean(_)
        | toml::Value::Datetime(_) => Some(value.to_string()),
        _ => None,
    }
}

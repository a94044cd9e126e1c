//! Deserialisers for names, cells and addresses, in each form that people write them.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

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

fn scalar_text(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text.trim().into()),
        toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => Some(value.to_string()),
        _ => None,
    }
}

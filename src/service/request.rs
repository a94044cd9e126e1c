//! The bodies of requests and answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::Cell;
use crate::words::quoted;

/// About what a cell takes besides its name.
const CELL_BYTES: usize = 64;

/// One row to score.
pub struct Query {
    /// A part for each id column.
    pub id: Vec<String>,
    /// Single values, for [`cell`].
    pub cells: BTreeMap<String, Value>,
}

pub type Answer = Result<Score, Refusal>;

#[derive(Serialize)]
pub struct Score {
    pub probability: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Vec<String>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub warning: String,
}

#[derive(Clone, Serialize)]
pub struct Refusal {
    pub status: u16,
    pub error: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Single {
    id: Value,
    features: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    pub requests: Vec<Single>,
}

impl Refusal {
    pub fn new(status: u16, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }
}

impl Single {
    /// `room` is the memory left for the request. A list repeats its name for each value, so it can
    /// take far more than its text.
    pub fn into_query(self, room: &mut usize) -> Result<Query, Refusal> {
        let parts = if let Value::Array(parts) = self.id { parts } else { vec![self.id] };
        // A long number would reach here rounded, and could name someone else.
        let part = |part: Value| {
            Some(part)
                .filter(|part| part.is_string() || part.is_u64() || part.is_i64())
                .map(|part| cell(&part).to_string())
        };
        let id = parts.into_iter().map(part).collect::<Option<_>>();
        let id =
            id.ok_or_else(|| Refusal::new(400, "`id` is a text, or a list with a text for each id column"))?;

        let mut cells = BTreeMap::new();
        for (name, value) in self.features.unwrap_or_default() {
            let nested =
                || Refusal::new(400, format!("{} is neither one value nor a list of them", quoted(&name)));
            match value {
                Value::Array(vector) => {
                    let left = room.checked_sub((name.len() + CELL_BYTES).saturating_mul(vector.len()));
                    *room = left.ok_or_else(|| Refusal::new(413, "the lists in `features` are too long"))?;
                    for (place, value) in vector.into_iter().enumerate() {
                        cells.insert(format!("{name}[{place}]"), single(value).ok_or_else(nested)?);
                    }
                }
                value => drop(cells.insert(name.clone(), single(value).ok_or_else(nested)?)),
            }
        }
        Ok(Query { id, cells })
    }
}

/// A single value of a request, as a table would hold it.
pub fn cell(value: &Value) -> Cell<'_> {
    match value {
        Value::String(text) => Cell::from_text(text),
        Value::Bool(truth) => Cell::Bool(*truth),
        Value::Number(number) => {
            number.as_i128().map(Cell::Integer).or(number.as_f64().map(Cell::Number)).unwrap_or(Cell::Empty)
        }
        _ => Cell::Empty,
    }
}

fn single(value: Value) -> Option<Value> {
    Some(value).filter(|value| !value.is_array() && !value.is_object())
}

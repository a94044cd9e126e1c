//! The bodies of requests, and the queries that they become.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use verfed_core::format::quoted;
use verfed_data::table::Cell;

use super::response::Refusal;

/// The most memory that the values of one request's lists may take.
pub(super) const MAX_LIST_BYTES: usize = 32 << 20;
const MAX_REQUEST_ID: usize = 200;
/// About what a value takes, besides its name and its text.
const VALUE_BYTES: usize = 64;
/// About what a row takes while it is scored.
const ROW_BYTES: usize = 1024;

/// One row to score.
pub struct Query {
    /// A part for each id column.
    pub id: Vec<String>,
    /// Single values by column name, which [`cell`] reads.
    pub cells: BTreeMap<String, Value>,
    pub request_id: Option<Box<str>>,
}

/// Reads a single value of a request, as a table would hold it.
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

/// One row to score.
#[derive(Deserialize, ToSchema)]
#[schema(as = Request)]
#[serde(deny_unknown_fields, expecting = "an object with `id`")]
pub(super) struct Item {
    /// A text or a whole number, or a list with one for each id column.
    id: Value,
    /// The label party's values by column, in place of its stored ones. A list is an embedding, and null is missing.
    features: Option<BTreeMap<String, Value>>,
    /// The caller's name for this request, which its result and the log of decisions repeat.
    #[schema(value_type = Option<String>, max_length = 200)]
    request_id: Option<Box<str>>,
}

/// Several rows to score. A bad item fails alone.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `requests`")]
pub(super) struct Batch {
    #[schema(value_type = Vec<Item>, max_items = 1000)]
    pub requests: Vec<Box<RawValue>>,
}

impl Query {
    /// Estimates how much memory it takes until it is answered.
    pub(super) fn bytes(&self) -> usize {
        let id = self.id.iter().map(String::len);
        let cells = self.cells.iter().map(|(name, value)| name.len() + value.as_str().map_or(0, str::len));
        ROW_BYTES + id.chain(cells).map(|text| text + VALUE_BYTES).sum::<usize>()
    }
}

impl Item {
    pub fn parse(json: &RawValue) -> Result<Self, Refusal> {
        serde_json::from_str(json.get()).map_err(|cause| Refusal::malformed("this item", &cause))
    }

    /// Returns the `request_id` to repeat.
    pub fn echo(&self) -> Option<Box<str>> {
        self.request_id.clone().filter(|id| id.chars().count() <= MAX_REQUEST_ID)
    }

    /// Checks the item, and spreads each list into a cell for each value. `room` is the memory left for the
    /// request's lists: each cell repeats its list's name, so they can take far more than their text.
    pub fn into_query(self, room: &mut usize) -> Result<Query, Refusal> {
        if self.request_id != self.echo() {
            return Err(Refusal::new(400, format!("`request_id` has at most {MAX_REQUEST_ID} characters")));
        }
        let Self { id, features, request_id } = self;
        let id = id_parts(id).ok_or_else(|| {
            Refusal::new(
                400,
                "`id` is a text or a whole number without a point, or a list with one for each id column",
            )
        })?;

        let mut cells = BTreeMap::new();
        for (name, value) in features.unwrap_or_default() {
            let nested =
                || Refusal::new(400, format!("{} is neither one value nor a list of them", quoted(&name)));
            match value {
                Value::Array(vector) => {
                    let left = room.checked_sub((name.len() + VALUE_BYTES).saturating_mul(vector.len()));
                    *room = left.ok_or_else(|| Refusal::new(413, "the lists in `features` are too long"))?;
                    for (place, value) in vector.into_iter().enumerate() {
                        cells.insert(format!("{name}[{place}]"), scalar(value).ok_or_else(nested)?);
                    }
                }
                value => drop(cells.insert(name.clone(), scalar(value).ok_or_else(nested)?)),
            }
        }
        Ok(Query { id, cells, request_id })
    }
}

/// Returns the text of each part of an id. Any number but a 64-bit integer is refused: it would arrive
/// rounded, and could name someone else.
fn id_parts(id: Value) -> Option<Vec<String>> {
    let parts = if let Value::Array(parts) = id { parts } else { vec![id] };
    let text =
        |part: &Value| (part.is_string() || part.is_u64() || part.is_i64()).then(|| cell(part).to_string());
    parts.iter().map(text).collect()
}

fn scalar(value: Value) -> Option<Value> {
    Some(value).filter(|value| !value.is_array() && !value.is_object())
}

//! Turning a client's query into a row of the label party's values.

use std::collections::HashMap;

use verfed_core::format::{count, quoted, suggestion};
use verfed_crypto::Id;
use verfed_data::fallback::Fallback;
use verfed_data::model::Predictor;
use verfed_data::table::{
    Column, Decimal, MONTH, ParseOptions, Schema, SkipReason, Value, exposure_fault, parse_day, truth,
};
use verfed_protocols::align::AlignSettings;

use super::http::{self, Query, Refusal};
use super::table::ServedTable;
use crate::job::TableSettings;

const NO_STORED_ROW: &str = "must be given, since this id has no stored row";

/// An id, and the values of the model's inputs.
pub type Row = (Id, Vec<Value>);

/// A reader of queries, which follows the rules that the party's file is read by.
pub struct QueryReader {
    /// The joint model's inputs, and then the fallback's.
    inputs: Vec<Schema>,
    /// The place of the joint model's exposure among them.
    exposure: Option<usize>,
    missing: Vec<String>,
    decimal: Option<Decimal>,
    align: AlignSettings,
    id_parts: usize,
    /// Whether an id ends in a month. Its spelling is then checked, or the fallback would score it as an
    /// unknown id.
    has_months: bool,
    /// The inputs that a request cannot replace, and why.
    fixed: HashMap<String, &'static str>,
}

impl QueryReader {
    pub fn new(
        predictor: &Predictor,
        fallback: Option<&Fallback>,
        table: &TableSettings,
        align: &AlignSettings,
    ) -> Self {
        let crossed = predictor.part.crosses().iter().map(|term| &term.factor.name);
        let crossed = crossed.map(|name| {
            (name.clone(), "is crossed with a partner's column, which two of its values would give away")
        });
        let is_protected =
            |name: &&String| table.embeddings.keys().any(|list| name.starts_with(&format!("{list}[")));
        let inputs: Vec<_> =
            predictor.schema.iter().chain(fallback.into_iter().flat_map(Fallback::inputs)).cloned().collect();
        let protected = inputs.iter().map(|input| &input.name).filter(is_protected);
        Self {
            exposure: predictor.exposure().map(|_| predictor.schema.len() - 1),
            missing: table.missing.clone(),
            decimal: table.decimal,
            align: align.clone(),
            id_parts: table.id.len(),
            has_months: fallback.is_some()
                && table.id[1..].last().is_some_and(|name| name.eq_ignore_ascii_case(MONTH)),
            fixed: crossed
                .chain(protected.map(|name| (name.clone(), "is clipped under `embeddings`")))
                .collect(),
            inputs,
        }
    }

    /// Reads the query's values, with the stored ones for those that it leaves out. An id that is refused
    /// here is never sent to a partner.
    pub fn row(&self, table: &ServedTable, Query { id, cells, .. }: &Query) -> Result<Row, Refusal> {
        if self.has_months
            && id.last().is_some_and(|month| {
                parse_day(month).is_none_or(|day| !day.to_string().starts_with(month) || month.len() < 7)
            })
        {
            return Err(Refusal::new(400, "the last part of an id is a month, written as 2025-07"));
        }
        let hash = self.align.id_rules().hash(id).map_err(|why| Refusal::new(400, why))?;
        let Some(id) = hash.filter(|_| id.len() == self.id_parts) else {
            return Err(Refusal::new(400, format!("an id has {}, none empty", count(self.id_parts, "part"))));
        };
        let stored = match table.rows.get(&id) {
            Some((_, Err(SkipReason::NoConsent))) => return Err(no_consent()),
            Some((_, Err(_))) => return Err(ineligible()),
            None if cells.is_empty() => {
                return Err(Refusal::new(404, "the label party does not have this id"));
            }
            stored => stored.and_then(|&(_, place)| place.ok()),
        };
        let unusable = |name: &str, why: &str| Refusal::new(422, format!("{} {why}", quoted(name)));
        if let Some(name) = cells.keys().find(|name| !table.names.contains(*name)) {
            return Err(unusable(
                name,
                &format!("is not a column; {}", suggestion(name, &Vec::from_iter(&table.names))),
            ));
        }
        // A request can withhold consent, but cannot give it in the place of a stored row that withholds it.
        if let Some(name) = &table.consent {
            match cells.get(name).map(|mark| truth(&http::cell(mark).text())) {
                None if stored.is_none() => return Err(unusable(name, NO_STORED_ROW)),
                None | Some(Some(true)) => {}
                Some(_) => return Err(no_consent()),
            }
        }
        let options = ParseOptions { missing: &self.missing, decimal: self.decimal };
        for (name, condition) in &table.require {
            match cells.get(name).map(|cell| condition.is_met(http::cell(cell), options)) {
                None if stored.is_none() => return Err(unusable(name, NO_STORED_ROW)),
                None | Some(Ok(true)) => {}
                Some(Ok(false)) => return Err(ineligible()),
                Some(Err(why)) => return Err(unusable(name, why)),
            }
        }
        let value = |(input, column): (&Schema, &Column)| match cells.get(&column.name) {
            Some(_) if self.fixed.contains_key(&input.name) => Err(unusable(
                &column.name,
                &format!("cannot be given in a request: it {}", self.fixed[&input.name]),
            )),
            Some(cell) => input.value(http::cell(cell), options).map_err(|why| unusable(&column.name, &why)),
            None => {
                stored.map(|row| column.values.get(row)).ok_or_else(|| unusable(&column.name, NO_STORED_ROW))
            }
        };
        let values: Vec<_> = self.inputs.iter().zip(&table.columns).map(value).collect::<Result<_, _>>()?;
        if let Some(place) = self.exposure
            && let Value::Number(exposure) = values[place]
            && let Some(why) = exposure_fault(exposure)
        {
            return Err(unusable(&self.inputs[place].name, &format!("cannot be used: {why}")));
        }
        Ok((id, values))
    }
}

fn ineligible() -> Refusal {
    Refusal::new(404, "this id fails the label party's `require`")
}

fn no_consent() -> Refusal {
    Refusal::new(404, "this id has no consent")
}

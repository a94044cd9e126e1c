//! The rows that a party serves from, read again when their file changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use verfed_crypto::Id;

use crate::error::Result;
use crate::model::Predictor;
use crate::pipeline::input::Labelling;
use crate::pipeline::party::Party;
use crate::pipeline::saved;
use crate::table::{Column, Ids, SkipReason, Source, Stamp, Value};
use crate::words::count;

/// A file is read once it has looked the same for this long, since it may still be being written.
const POLL: Duration = Duration::from_millis(250);

pub(super) struct Shelf {
    /// Each id's row in the file and, unless it has no consent, its place in `columns`.
    pub rows: HashMap<Id, (usize, Option<usize>)>,
    pub ids: Ids,
    /// The values of the model's inputs.
    pub columns: Vec<Column>,
    /// Of all the file's columns.
    pub names: BTreeSet<String>,
}

#[derive(Clone)]
pub(super) struct Current(Arc<Mutex<Arc<Shelf>>>);

pub(super) struct Watch {
    pub current: Current,
    read: Stamp,
    seen: Stamp,
}

impl Shelf {
    pub fn values(&self, place: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.values.get(place)).collect()
    }

    fn read(party: &mut Party, predictor: &Predictor) -> Result<Arc<Self>> {
        let (input, columns) = saved::read_for(party, predictor, Labelling::Ignored)?;
        saved::check_columns(&input, predictor, &columns)?;
        let withheld =
            (0..input.skipped.len()).filter(|&row| input.skipped[row] == Some(SkipReason::NoConsent));
        let places = input.rows.iter().copied().zip((0..).map(Some)).chain(withheld.map(|row| (row, None)));
        let rows = places.filter_map(|(row, place)| Some((input.ids.hash(row)?, (row, place)))).collect();
        Ok(Arc::new(Self {
            rows,
            columns,
            names: input.table.names().iter().cloned().collect(),
            ids: input.ids,
        }))
    }
}

impl Current {
    pub fn get(&self) -> Arc<Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Watch {
    pub fn start(party: &mut Party, predictor: &Predictor) -> Result<Self> {
        let stamp = stamp(party);
        Ok(Self {
            current: Current(Arc::new(Mutex::new(Shelf::read(party, predictor)?))),
            read: stamp.clone(),
            seen: stamp,
        })
    }

    /// Waits a little, and reloads if it is due. A file with a fault leaves the rows as they were.
    pub fn poll(&mut self, party: &mut Party, predictor: &Predictor) {
        thread::sleep(POLL);
        let before = std::mem::replace(&mut self.seen, stamp(party));
        if self.seen == self.read || self.seen != before {
            return;
        }
        self.read = self.seen.clone();
        match Shelf::read(party, predictor) {
            _ if stamp(party) != self.read => {}
            Ok(shelf) => {
                // The old rows are freed after the lock is.
                let _old = std::mem::replace(
                    &mut *self.current.0.lock().unwrap_or_else(PoisonError::into_inner),
                    shelf,
                );
                party.context.progress.note(format!(
                    "{} now serves from {}",
                    party.name(),
                    count(party.outcome.rows.own, "row")
                ));
            }
            Err(error) => party.context.progress.warn(format!("still serving the earlier table: {error}")),
        }
    }
}

/// Rows of values, as the columns of the predictor's inputs.
pub(super) fn columns(predictor: &Predictor, rows: &[Vec<Value>]) -> Vec<Column> {
    let inputs = predictor.inputs().enumerate();
    inputs
        .map(|(index, input)| {
            Column::of(&input.name, input.bins.kind(), rows.iter().map(|row| row[index].clone()))
        })
        .collect()
}

fn stamp(party: &Party) -> Stamp {
    party.private.data.as_ref().map(Source::stamp).unwrap_or_default()
}

/// The first doubt about a row of values, or nothing.
pub(super) fn warning(predictor: &Predictor, row: &[Value]) -> String {
    let mut values = predictor.schema.iter().zip(row);
    values.find_map(|(schema, value)| Some(schema.doubt(value)?.about(&schema.name))).unwrap_or_default()
}

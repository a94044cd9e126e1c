//! The rows that a party serves from.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use verfed_crypto::Id;
use verfed_data::encoding::Feature;
use verfed_data::model::Predictor;
use verfed_data::table::{Column, Ids, SkipReason, Value};
use verfed_protocols::scoring::Batch;
use verfed_protocols::scoring::lookup::TableState;

use crate::stages::read::ScoringData;

/// A party's table, indexed by id.
pub struct ServedTable {
    /// Each id's row in the file and, unless it has no consent, its place in `columns`.
    pub rows: HashMap<Id, (usize, Option<usize>)>,
    /// The number of rows that have consent.
    pub scorable_rows: usize,
    pub ids: Ids,
    /// The values of the model's inputs.
    pub columns: Vec<Column>,
    /// The names of all the file's columns.
    pub names: BTreeSet<String>,
    /// The file's name for the column that `consent` names.
    pub consent: Option<String>,
}

/// The table in service, if there is one, which the watcher replaces while other threads score from it.
#[derive(Clone)]
pub struct SharedTable(Arc<Mutex<Snapshot>>);

/// A table's state and, unless that is `Unavailable`, its rows.
type Snapshot = (TableState, Option<Arc<ServedTable>>);

impl ServedTable {
    pub fn new(ScoringData { input, columns }: ScoringData, consent: Option<&str>) -> Self {
        let consent = consent.and_then(|name| input.table.position(name));
        let withheld =
            (0..input.skipped.len()).filter(|&row| input.skipped[row] == Some(SkipReason::NoConsent));
        let places = input.rows.iter().copied().zip((0..).map(Some)).chain(withheld.map(|row| (row, None)));
        Self {
            rows: places.filter_map(|(row, place)| Some((input.ids.hash(row)?, (row, place)))).collect(),
            scorable_rows: input.rows.len(),
            columns,
            names: input.table.names().iter().cloned().collect(),
            consent: consent.map(|column| input.table.names()[column].clone()),
            ids: input.ids,
        }
    }

    /// Returns the model's inputs for the row at this place in `columns`.
    pub fn values(&self, place: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.values.get(place)).collect()
    }
}

impl SharedTable {
    pub fn new(table: ServedTable) -> Self {
        Self(Arc::new(Mutex::new((TableState::Current, Some(table.into())))))
    }

    pub fn get(&self) -> Snapshot {
        self.lock().clone()
    }

    pub fn state(&self) -> TableState {
        self.lock().0
    }

    /// Puts a table in service, or takes the present one out.
    pub fn replace(&self, table: Option<ServedTable>) {
        let state = if table.is_some() { TableState::Current } else { TableState::Unavailable };
        // The old rows are freed after the lock is.
        let _old = std::mem::replace(&mut *self.lock(), (state, table.map(Arc::new)));
    }

    /// Records that the rows in service differ from those of the file.
    pub fn mark_stale(&self) {
        self.lock().0 = TableState::Stale;
    }

    fn lock(&self) -> MutexGuard<'_, Snapshot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `score` on rows of values, as a batch of the predictor's inputs.
pub fn with_batch<T>(predictor: &Predictor, rows: &[Vec<Value>], score: impl FnOnce(Batch) -> T) -> T {
    let column = |(index, input): (usize, &Feature)| {
        Column::of(&input.name, input.bins.kind(), rows.iter().map(|row| row[index].clone()))
    };
    let columns: Vec<_> = predictor.inputs().enumerate().map(column).collect();
    score(Batch { predictor, columns: &Vec::from_iter(&columns), rows: &Vec::from_iter(0..rows.len()) })
}

/// Returns the first doubt about a row of values, or an empty text.
pub fn warning(predictor: &Predictor, row: &[Value]) -> String {
    let mut values = predictor.schema.iter().zip(row);
    values.find_map(|(schema, value)| Some(schema.doubt(value)?.about(&schema.name))).unwrap_or_default()
}

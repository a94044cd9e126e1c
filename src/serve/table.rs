//! The rows that a party serves from.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use verfed_crypto::Id;
use verfed_data::model::Predictor;
use verfed_data::table::{Column, Condition, Ids, Schema, SkipReason, Value};
use verfed_protocols::scoring::Batch;
use verfed_protocols::scoring::lookup::{List, TableState, TableStatus};

use crate::job::TableSettings;
use crate::stages::read::ScoringData;

/// A party's table, indexed by id.
pub struct ServedTable {
    /// Each id's row in the file, and its place in `columns`, or why it has none.
    pub rows: HashMap<Id, (usize, Result<usize, SkipReason>)>,
    /// The number of rows that have consent and meet `require`.
    pub scorable_rows: usize,
    pub file_rows: usize,
    pub ids: Ids,
    /// The values of the model's inputs, and then of the fallback's.
    pub columns: Vec<Column>,
    /// The names of all the file's columns.
    pub names: BTreeSet<String>,
    /// The file's name for the column that `consent` names.
    pub consent: Option<String>,
    /// The conditions of `require`, under the file's names for their columns.
    pub require: Vec<(String, Condition)>,
    /// When its file was written, or its query run.
    pub written: SystemTime,
    /// A feature party's list, and the Unix time at which that needs a new key.
    pub list: Option<Arc<List>>,
    pub key_expiry: Option<i64>,
}

/// The table in service, if there is one, which the watcher replaces while other threads score from it.
#[derive(Clone)]
pub struct SharedTable(Arc<Mutex<Snapshot>>);

/// A table's state and, unless that is `Unavailable`, its rows.
type Snapshot = (TableState, Option<Arc<ServedTable>>);

impl ServedTable {
    pub fn new(ScoringData { input, mut columns, fallback }: ScoringData, settings: &TableSettings) -> Self {
        columns.extend(fallback.into_iter().flat_map(|(_, columns)| columns));
        let own_name = |name: &String| Some(input.table.names()[input.table.position(name)?].clone());
        let withheld = input.skipped.iter().enumerate().filter_map(|(row, reason)| match reason {
            Some(reason @ (SkipReason::NoConsent | SkipReason::Ineligible)) => Some((row, Err(*reason))),
            _ => None,
        });
        let places = input.rows.iter().copied().zip((0..).map(Ok)).chain(withheld);
        let condition = |(name, condition): (_, &Condition)| Some((own_name(name)?, condition.clone()));
        Self {
            rows: places.filter_map(|(row, place)| Some((input.ids.hash(row)?, (row, place)))).collect(),
            scorable_rows: input.rows.len(),
            file_rows: input.table.rows(),
            columns,
            names: input.table.names().iter().cloned().collect(),
            consent: settings.consent.as_ref().and_then(own_name),
            require: settings.require.iter().filter_map(condition).collect(),
            ids: input.ids,
            written: SystemTime::now(),
            list: None,
            key_expiry: None,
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
        self.0.lock().clone()
    }

    pub fn state(&self) -> TableState {
        self.0.lock().0
    }

    /// Returns what the party says of its table, and the table's list.
    pub fn status(&self) -> (TableStatus, Option<Arc<List>>) {
        let (state, table) = self.get();
        let age = table.as_ref().and_then(|table| table.written.elapsed().ok()).unwrap_or_default().as_secs();
        (TableStatus { state, age }, table.and_then(|table| table.list.clone()))
    }

    /// Puts a table in service, or takes the present one out.
    pub fn replace(&self, table: Option<ServedTable>) {
        let state = if table.is_some() { TableState::Current } else { TableState::Unavailable };
        // The old rows are freed after the lock is released.
        let _old = std::mem::replace(&mut *self.0.lock(), (state, table.map(Arc::new)));
    }

    /// Records that the rows in service differ from those of the file.
    pub fn mark_stale(&self) {
        self.0.lock().0 = TableState::Stale;
    }
}

/// Runs `score` on rows of values, as a batch of the predictor's inputs.
pub fn with_batch<T>(predictor: &Predictor, rows: &[Vec<Value>], score: impl FnOnce(Batch) -> T) -> T {
    let columns = columns(&predictor.schema, rows);
    score(Batch { predictor, columns: &Vec::from_iter(&columns), rows: &Vec::from_iter(0..rows.len()) })
}

/// Collects the first values of some rows as columns with these schemas.
pub fn columns<'a>(
    schemas: impl IntoIterator<Item = &'a Schema>,
    rows: &[impl AsRef<[Value]>],
) -> Vec<Column> {
    let column = |(index, schema): (usize, &Schema)| {
        Column::of(&schema.name, schema.kind(), rows.iter().map(|row| row.as_ref()[index].clone()))
    };
    schemas.into_iter().enumerate().map(column).collect()
}

/// Tells whether any of a row's values is unlike those of training.
pub fn is_doubtful(schemas: &[Schema], row: &[Value]) -> bool {
    schemas.iter().zip(row).any(|(schema, value)| schema.doubt(value).is_some())
}

/// Returns the first doubt about a row of values, or an empty text.
pub fn warning<'a>(schemas: impl IntoIterator<Item = &'a Schema>, row: &[Value]) -> String {
    let mut values = schemas.into_iter().zip(row);
    values.find_map(|(schema, value)| Some(schema.doubt(value)?.about(&schema.name))).unwrap_or_default()
}

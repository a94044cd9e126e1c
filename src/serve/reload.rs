//! Reading a party's table again when its file changes, and what is served if the new one cannot be used.
//!
//! A table with `consent` or `require` fails closed, since the file that cannot be used may be the one that
//! withdraws a row. So does a table whose file is gone. Any other keeps its earlier rows in service.

use std::thread;
use std::time::{Duration, Instant};

use verfed_core::format::{count, grouped};
use verfed_core::{Error, Progress, Result, refuse};
use verfed_protocols::scoring::lookup::TableState;
use verfed_readers::{FileVersion, Source};

use super::table::{ServedTable, SharedTable};
use crate::clock;
use crate::job::TableSettings;

/// How often the file is looked at. It is read once it looks the same twice, since it may still be written
/// to.
const POLL: Duration = Duration::from_millis(250);
/// How long a file may keep changing before that counts as a fault.
const MAX_UNSETTLED: Duration = Duration::from_secs(2);
/// How often an unchanged file that failed is tried again, since the fault may have been the disk's.
const RETRY: Duration = Duration::from_secs(30);

/// How often a query is run again, since a database does not say when it has changed.
const QUERY_INTERVAL: Duration = Duration::from_secs(60);

/// A watcher that keeps a [`SharedTable`] in step with its file.
pub struct TableWatcher {
    table: SharedTable,
    source: Option<Source>,
    fails_closed: bool,
    max_shrink: f64,
    /// The number of ids in the last table that went into service.
    ids: usize,
    /// The file as it was at the last poll.
    seen: FileVersion,
    /// When the file first changed, if that version has not been read yet.
    changed_at: Option<Instant>,
    /// The last fault and when it was found, until a table loads.
    fault: Option<(String, Instant)>,
    read_at: Instant,
}

/// What a poll has done to the table in service.
pub enum TableChange {
    Loaded { rows: usize },
    KeptEarlier(Error),
    Withdrawn(Error),
}

impl TableWatcher {
    /// Loads the first table with `read`.
    pub fn start(settings: &TableSettings, read: impl FnOnce() -> Result<ServedTable>) -> Result<Self> {
        let seen = version(&settings.data);
        let table = dated(read()?, &seen);
        Ok(Self {
            ids: table.rows.len(),
            table: SharedTable::new(table),
            source: settings.data.clone(),
            fails_closed: settings.admission_columns().next().is_some(),
            max_shrink: settings.max_shrink,
            seen,
            changed_at: None,
            fault: None,
            read_at: Instant::now(),
        })
    }

    pub fn table(&self) -> SharedTable {
        self.table.clone()
    }

    /// Waits a little, and loads the table with `read` if that is due.
    pub fn poll(&mut self, read: impl FnOnce() -> Result<ServedTable>) -> Option<TableChange> {
        thread::sleep(POLL);
        if self.has_changed() {
            return self.wait_for_writer();
        }
        let is_database = matches!(self.source, Some(Source::Database(_)));
        let is_due = self
            .fault
            .as_ref()
            .map_or(is_database && self.read_at.elapsed() >= QUERY_INTERVAL, |(_, found)| {
                found.elapsed() >= RETRY
            });
        let key_expiry =
            self.table.get().1.and_then(|table| table.key_expiry).filter(|_| self.fault.is_none());
        if self.changed_at.is_none() && !is_due && key_expiry.is_none_or(|expiry| clock::now() < expiry) {
            return None;
        }
        if self.seen.is_empty() && !is_database {
            self.changed_at = None;
            return self.fail(Error::own(format!("{} is gone", self.file())), true);
        }
        let table = read().and_then(|table| self.check_size(table));
        self.read_at = Instant::now();
        // A reader refuses a file that changes under it. One that changed afterwards is read at the next
        // poll.
        if table.is_err() && self.has_changed() {
            return self.wait_for_writer();
        }
        self.changed_at = None;
        match table {
            Ok(table) => {
                let rows = table.scorable_rows;
                (self.ids, self.fault) = (table.rows.len(), None);
                self.table.replace(Some(dated(table, &self.seen)));
                Some(TableChange::Loaded { rows })
            }
            Err(error) => self.fail(error, self.fails_closed),
        }
    }

    /// Looks at the file, and says whether it differs from the last look.
    fn has_changed(&mut self) -> bool {
        let before = std::mem::replace(&mut self.seen, version(&self.source));
        before != self.seen
    }

    /// Handles a file that has just changed. One that never stands still would otherwise never be read.
    fn wait_for_writer(&mut self) -> Option<TableChange> {
        if self.changed_at.get_or_insert_with(Instant::now).elapsed() < MAX_UNSETTLED {
            return None;
        }
        let advice = "write it under another name, and then rename it";
        self.fail(Error::own(format!("{} keeps changing; {advice}", self.file())), self.fails_closed)
    }

    /// Refuses a table that has lost so many rows that its export has probably failed. A row that only
    /// withdraws its consent is not lost.
    fn check_size(&self, table: ServedTable) -> Result<ServedTable> {
        if (table.rows.len() as f64) < (1.0 - self.max_shrink) * self.ids as f64 {
            refuse!(
                "{} has shrunk from {} to {}; if that is meant, restart the service or raise `max_shrink`",
                self.file(),
                count(self.ids, "id"),
                grouped(table.rows.len())
            );
        }
        Ok(table)
    }

    /// Marks the rows in service as stale, or withdraws them. A fault that persists is reported once.
    fn fail(&mut self, error: Error, withdraw: bool) -> Option<TableChange> {
        let earlier = self.fault.replace((error.to_string(), Instant::now()));
        let is_new = earlier.is_none_or(|(earlier, _)| earlier != error.to_string());
        if withdraw || self.table.state() == TableState::Unavailable {
            self.table.replace(None);
            is_new.then_some(TableChange::Withdrawn(error))
        } else {
            self.table.mark_stale();
            is_new.then_some(TableChange::KeptEarlier(error))
        }
    }

    fn file(&self) -> String {
        self.source.as_ref().map(Source::name).unwrap_or_default()
    }
}

impl TableChange {
    /// Reports the change to the operator of `party`.
    pub fn report(self, party: &str, progress: &mut Progress) {
        let warning = match self {
            Self::Loaded { rows } => {
                return progress.note(format!("{party} now serves from {}", count(rows, "row")));
            }
            Self::KeptEarlier(error) => format!("still serving the earlier table: {error}"),
            Self::Withdrawn(error) => format!("scoring nothing until a good table loads: {error}"),
        };
        // A run prints each warning once, but a service must also tell of a fault that comes back.
        if progress.warnings().contains(&warning) {
            progress.fork().warn(warning);
        } else {
            progress.warn(warning);
        }
    }
}

fn dated(table: ServedTable, version: &FileVersion) -> ServedTable {
    ServedTable { written: version.modified().unwrap_or(table.written), ..table }
}

fn version(source: &Option<Source>) -> FileVersion {
    source.as_ref().map(Source::version).unwrap_or_default()
}

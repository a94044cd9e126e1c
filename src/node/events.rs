//! Where a node's events go: its log, standard error as lines of JSON, and the counts for Prometheus.

use std::io::{Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use verfed_core::Result;

use crate::clock::{self, DailyCounts};
use crate::store::node::{Entry, Store};

/// The events of a run that Prometheus counts.
pub const COUNTED: [&str; 6] = ["accepted", "refused", "finished", "interrupted", "failed", "warning"];
/// The daily limit on logged events that no quota covers, such as refusals. It applies to each partner, and
/// to all unknown callers together. More could fill the disk.
const MAX_FREE_EVENTS: usize = 1000;

/// The recorder of a node's events, which logs, prints and counts them.
pub struct EventLog {
    store: Store,
    pub events: Family<[(&'static str, String); 2], Counter>,
    pub scored_rows: Family<[(&'static str, String); 1], Counter>,
    /// Whether the last entry could not be written.
    pub is_failing: AtomicBool,
    /// Each partner's events today that no quota covers.
    free_events: Mutex<DailyCounts<Option<String>>>,
}

impl EventLog {
    /// Starts every count at zero, since Prometheus sees no rise in one that first appears at 1.
    pub fn new<'a>(store: Store, partners: impl Iterator<Item = &'a String>) -> Self {
        let log = Self {
            store,
            events: Family::default(),
            scored_rows: Family::default(),
            is_failing: false.into(),
            free_events: Mutex::default(),
        };
        for partner in partners {
            for event in COUNTED {
                log.count(partner, event, 0, 0);
            }
        }
        log
    }

    /// Logs, prints and counts an event. The daily quota of runs must bound how often it can happen.
    pub fn record(&self, event: &str, entry: Entry) -> Result<()> {
        if let Some(partner) = entry.partner.as_ref().filter(|_| COUNTED.contains(&event)) {
            self.count(partner, event, 1, entry.scored_rows.unwrap_or_default());
        }
        let appended = self.store.append(&print(event, entry));
        self.is_failing.store(appended.is_err(), Ordering::Relaxed);
        appended.inspect_err(|error| {
            drop(print("error", Entry { message: Some(error.to_string()), ..Entry::default() }))
        })
    }

    /// Records an event that no quota covers, unless there have been too many today. Prometheus counts it
    /// either way.
    pub fn record_limited(&self, event: &str, entry: Entry) {
        if self.free_events.lock().add(entry.partner.clone(), MAX_FREE_EVENTS, clock::now()).is_ok() {
            self.record(event, entry).ok();
        } else if let Some(partner) = entry.partner.as_ref().filter(|_| COUNTED.contains(&event)) {
            self.count(partner, event, 1, 0);
        }
    }

    fn count(&self, partner: &str, event: &str, events: u64, rows: usize) {
        self.events.get_or_create(&[("partner", partner.into()), ("event", event.into())]).inc_by(events);
        self.scored_rows.get_or_create(&[("partner", partner.into())]).inc_by(rows as u64);
    }
}

/// Writes an event to standard error alone, and returns it with its time.
pub fn print(event: &str, entry: Entry) -> Entry {
    let entry = Entry { time: clock::timestamp(), event: event.into(), ..entry };
    writeln!(stderr().lock(), "{}", entry.line()).ok();
    entry
}

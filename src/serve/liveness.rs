//! Whether the partners are answering, and what they last said of their tables.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use verfed_protocols::scoring::lookup::TableState;

use super::http::{DEADLINE, Health};

/// The partners' last reply, shared with the HTTP thread. It expires, since a partner can stay connected
/// and never answer.
#[derive(Clone, Default)]
pub struct Liveness(Arc<Mutex<Option<LastReply>>>);

struct LastReply {
    time: Instant,
    tables: Vec<TableState>,
}

impl Liveness {
    /// Records that every partner has just replied.
    pub fn record(&self, tables: Vec<TableState>) {
        *self.last() = Some(LastReply { time: Instant::now(), tables });
    }

    /// Records that the link is down.
    pub fn clear(&self) {
        *self.last() = None;
    }

    /// Returns the service's health, given the state of the label party's own table.
    pub fn health(&self, own: TableState) -> Health {
        self.health_at(own, Instant::now())
    }

    fn health_at(&self, own: TableState, now: Instant) -> Health {
        let last = self.last();
        let recent = last.as_ref().filter(|reply| now - reply.time < DEADLINE);
        let partners = recent.map_or(&[][..], |reply| &reply.tables[..]);
        let count = |state| partners.iter().chain([&own]).filter(|&&table| table == state).count();
        Health {
            partners_connected: recent.is_some(),
            stale_tables: count(TableState::Stale),
            unavailable_tables: count(TableState::Unavailable),
        }
    }

    fn last(&self) -> MutexGuard<'_, Option<LastReply>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partner_that_is_silent_past_the_deadline_is_not_connected() {
        let (liveness, start) = (Liveness::default(), Instant::now());
        let connected = |now| liveness.health_at(TableState::Current, now).partners_connected;
        liveness.record(vec![TableState::Current]);
        assert_eq!([start, Instant::now() + DEADLINE].map(connected), [true, false]);
        liveness.clear();
        assert!(!connected(start));
    }
}

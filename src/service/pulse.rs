//! Whether the partners are answering.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::DEADLINE;

/// When the scorer was last free. A partner that stays connected and never answers stops it.
#[derive(Clone, Default)]
pub struct Pulse(Arc<Mutex<Option<Instant>>>);

impl Pulse {
    pub fn beat(&self) {
        *self.last() = Some(Instant::now());
    }

    pub fn stop(&self) {
        *self.last() = None;
    }

    pub(super) fn is_alive(&self, now: Instant) -> bool {
        self.last().is_some_and(|beat| now - beat < DEADLINE)
    }

    fn last(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scorer_that_is_stuck_past_the_deadline_is_not_alive() {
        let (pulse, start) = (Pulse::default(), Instant::now());
        pulse.beat();
        assert_eq!([start, Instant::now() + DEADLINE].map(|now| pulse.is_alive(now)), [true, false]);
        pulse.stop();
        assert!(!pulse.is_alive(start));
    }
}

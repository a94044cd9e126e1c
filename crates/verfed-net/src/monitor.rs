//! A view of a link for another thread, which says whom the link is held up by.

use std::sync::Arc;

use verfed_core::PartyId;

use crate::link::Link;
use crate::queues::Shared;

/// A view of one link's state.
pub struct Monitor(Arc<Shared>);

impl Monitor {
    pub fn of(link: &Link) -> Self {
        Self(link.shared.clone())
    }

    /// Returns the party at which the link has failed, if it has.
    pub fn failed(&self) -> Option<PartyId> {
        self.0.lock().failure.as_ref().map(|failure| failure.party)
    }

    /// Returns that party, or else the one that the link last waited for.
    pub fn awaited(&self) -> Option<PartyId> {
        self.failed().or_else(|| self.0.lock().awaited)
    }
}

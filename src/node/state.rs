//! The state of a running node.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use verfed_core::{Error, Result};
use verfed_net::Key;

use super::events::EventLog;
use super::refusal::{denied, refusal, revoked};
use super::slots::{Running, Slots};
use crate::job::NodeFile;
use crate::policy::hosting::IdScores;
use crate::store;
use crate::store::node::{ModelState, RequestState, Store};

/// What the threads of a node share.
pub struct Node {
    pub file: NodeFile,
    pub key: Arc<Key>,
    pub store: Store,
    pub log: EventLog,
    pub slots: Slots,
    pub id_scores: BTreeMap<String, IdScores>,
    stop: Arc<AtomicBool>,
}

impl Node {
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn open(path: &Path, stop: Arc<AtomicBool>) -> Result<Self> {
        let file = NodeFile::load(path)?;
        let (settings, partners) = (&file.settings, file.settings.partners.keys());
        let (key, store) = (store::key::load(&settings.key)?.into(), Store::open(&settings.store)?);
        Ok(Self {
            key,
            log: EventLog::new(store.clone(), partners.clone()),
            slots: Slots::new(settings.max_jobs, partners.len()),
            id_scores: partners.map(|name| (name.clone(), IdScores::default())).collect(),
            store,
            file,
            stop,
        })
    }

    /// Finds why a run must stop: the node is stopping, the operator has revoked or denied it, or it is past
    /// `max_hours`.
    pub fn cause_to_stop(&self, run: &Running) -> Option<Error> {
        let (store, hours) = (self.store.partner(&run.partner), self.file.settings.max_hours);
        if self.is_stopping() {
            Some(Error::interruption("the node is stopping"))
        } else if let Some(model) = run.models.iter().find(|id| store.model_state(id) == ModelState::Revoked)
        {
            Some(revoked(model))
        } else if self.store.request_state(&run.request) == Some(RequestState::Denied) {
            Some(denied())
        } else {
            let is_late = !run.is_service && run.started.elapsed().as_secs_f64() > 3600.0 * hours;
            is_late.then(|| refusal("max_hours", format!("the run has taken over {hours} hours")))
        }
    }
}

//! A node from its start to its stop.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use verfed_core::{Error, Result};
use verfed_crypto::Engine;
use verfed_net::Key;

use super::journal::Journal;
use super::judge::{refusal, revoked};
use super::slots::{Running, Slots};
use super::{approval, callers, monitor};
use crate::job::NodeFile;
use crate::policy::hosting::IdScores;
use crate::store;
use crate::store::node::{Entry, ModelState, RequestState, Store};

const POLL: Duration = Duration::from_millis(100);
/// How long the runs may take to stop. One that is still working then is cut off, and resumes like the others.
const GRACE: Duration = Duration::from_secs(10);

/// What the threads of a node share.
pub struct Node {
    pub file: NodeFile,
    pub key: Arc<Key>,
    pub store: Store,
    pub journal: Journal,
    pub slots: Slots,
    pub id_scores: BTreeMap<String, IdScores>,
    stop: Arc<AtomicBool>,
}

/// Runs the node of this file until `stop` is set.
pub fn run(path: &Path, stop: Arc<AtomicBool>) -> Result<()> {
    Engine::from_environment().map_err(Error::own)?;
    let node = Arc::new(Node::open(path, stop)?);
    let _held = node.store.hold()?;
    let monitored = node.file.settings.monitor.map(|address| monitor::start(&node, address)).transpose()?;
    let meets = callers::start(&node)?
        .map_or("dialling the partners".into(), |address| format!("listening on {address}"));
    let monitored = monitored.map(|address| format!(", monitored on http://{address}")).unwrap_or_default();
    let message = Some(format!("Verfed {}, {meets}{monitored}", env!("CARGO_PKG_VERSION")));
    node.journal.record("started", Entry { message, ..Entry::default() })?;

    let mut stopped_at = None;
    while stopped_at.is_none_or(|at: Instant| node.slots.connections() > 0 && at.elapsed() < GRACE) {
        stopped_at = stopped_at.or(node.is_stopping().then(Instant::now));
        for run in node.slots.runs() {
            if let Some(cause) = node.cause_to_stop(&run) {
                run.stop(cause);
            }
        }
        thread::sleep(POLL);
    }
    node.journal.record("stopped", Entry::default())
}

impl Node {
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn open(path: &Path, stop: Arc<AtomicBool>) -> Result<Self> {
        let file = NodeFile::load(path)?;
        let (settings, partners) = (&file.settings, file.settings.partners.keys());
        let (key, store) = (store::key::load(&settings.key)?.into(), Store::open(&settings.store)?);
        Ok(Self {
            key,
            journal: Journal::new(store.clone(), partners.clone()),
            slots: Slots::new(settings.max_jobs, partners.len()),
            id_scores: partners.map(|name| (name.clone(), IdScores::default())).collect(),
            store,
            file,
            stop,
        })
    }

    /// Finds why a run may not go on: the node's own stop, the operator's decision, or its time.
    fn cause_to_stop(&self, run: &Running) -> Option<Error> {
        let (store, hours) = (self.store.partner(&run.partner), self.file.settings.max_hours);
        if self.is_stopping() {
            Some(Error::interruption("the node is stopping"))
        } else if let Some(model) = run.models.iter().find(|id| store.model_state(id) == ModelState::Revoked)
        {
            Some(revoked(model))
        } else if self.store.request_state(&run.request) == Some(RequestState::Denied) {
            Some(approval::denied())
        } else {
            let is_late = !run.is_service && run.started.elapsed().as_secs_f64() > 3600.0 * hours;
            is_late.then(|| refusal("max_hours", format!("the run has taken over {hours} hours")))
        }
    }
}

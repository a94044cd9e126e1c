//! The runs under way, and the limits on how many there are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use verfed_core::Error;

use crate::job::Token;
use crate::policy::hosting::RunStatus;

/// The most connections of one partner, running or waiting. A further one is dropped, and the partner dials
/// again.
const MAX_CONNECTIONS: usize = 32;

/// One run, as the node watches it.
#[derive(Clone)]
pub struct Running {
    pub partner: String,
    pub token: Token,
    pub request: String,
    pub dataset: String,
    pub models: Vec<String>,
    pub folder: PathBuf,
    pub is_service: bool,
    pub started: Instant,
    pub stop: Arc<AtomicBool>,
    pub status: Arc<RunStatus>,
}

/// The node's runs and connections, and the limits on their numbers.
pub struct Slots {
    /// The most runs in all, and of one partner. Services are counted apart from other runs, under the same
    /// limits.
    limits: [usize; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runs: Vec<Running>,
    connections: HashMap<String, usize>,
}

/// A run's slot, which is freed when this is dropped.
pub struct Slot<'a>(&'a Slots, PathBuf);

/// A partner's connection, which counts until it is dropped.
pub struct Connection<'a>(&'a Slots, &'a str);

impl Running {
    /// Asks the run to stop, and keeps the first cause that is given.
    pub fn stop(&self, cause: Error) {
        self.status.stop_cause.get_or_init(|| cause);
        self.stop.store(true, Ordering::Relaxed);
    }
}

impl Slots {
    /// Makes the slots for `max_jobs` runs. If there are several partners and several slots, one partner
    /// cannot take them all.
    pub fn new(max_jobs: usize, partners: usize) -> Self {
        Self {
            limits: [max_jobs, if partners > 1 { max_jobs.max(2) - 1 } else { max_jobs }],
            state: Mutex::default(),
        }
    }

    /// Counts a new connection, or returns `None` if the partner has too many.
    pub fn connect<'a>(&'a self, partner: &'a str) -> Option<Connection<'a>> {
        let mut state = self.state.lock();
        let count = state.connections.entry(partner.into()).or_default();
        (*count < MAX_CONNECTIONS).then(|| {
            *count += 1;
            Connection(self, partner)
        })
    }

    /// Gives the run a slot, or says what it must wait for. It stops any earlier attempt of the same run that
    /// has yet to notice its broken link.
    pub fn take(&self, run: &Running) -> Result<Slot<'_>, &'static str> {
        let runs = &mut self.state.lock().runs;
        if let Some(same) = runs.iter().find(|other| other.folder == run.folder) {
            if same.token == run.token {
                same.stop(Error::interruption("the partner has connected again"));
            }
            return Err("another run of the same job to end");
        }
        let alike = || runs.iter().filter(|other| other.is_service == run.is_service);
        // In a roll-out, a partner's next service starts before its last one ends.
        let own = alike().filter(|other| other.partner == run.partner).count();
        let is_next = run.is_service && own == 1;
        if !is_next && (alike().count() >= self.limits[0] || own >= self.limits[1]) {
            return Err("a free place (`max_jobs`)");
        }
        runs.push(Running { started: Instant::now(), ..run.clone() });
        Ok(Slot(self, run.folder.clone()))
    }

    pub fn runs(&self) -> Vec<Running> {
        self.state.lock().runs.clone()
    }

    /// Counts the partners' connections, whether they run or wait.
    pub fn connections(&self) -> usize {
        self.state.lock().connections.values().sum()
    }

    /// Calls `work` with the folders in use, while no run can start.
    pub fn with_folders(&self, work: impl FnOnce(&[&Path])) {
        work(&Vec::from_iter(self.state.lock().runs.iter().map(|run| run.folder.as_path())));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state.lock().runs.retain(|run| run.folder != self.1);
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.0.state.lock().connections.entry(self.1.into()).and_modify(|count| *count -= 1);
    }
}

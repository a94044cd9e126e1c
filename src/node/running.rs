//! A node from its start to its stop.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use verfed_core::{Error, Result};
use verfed_crypto::Engine;

use super::state::Node;
use super::{callers, monitor};
use crate::store::node::Entry;

const POLL: Duration = Duration::from_millis(100);
/// How long the runs may take to stop. One that is still working then is cut off, and resumes like the
/// others.
const GRACE: Duration = Duration::from_secs(10);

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
    node.log.record("started", Entry { message, ..Entry::default() })?;

    let mut stopped_at = None;
    while stopped_at.is_none_or(|at: Instant| node.slots.connections() > 0 && at.elapsed() < GRACE) {
        stopped_at = stopped_at.or(node.is_stopping().then(Instant::now));
        for run in node.slots.runs() {
            if let Some(cause) = node.cause_to_stop(&run) {
                run.stop(cause);
            }
        }
        if node.slots.runs().iter().all(|run| run.is_service) {
            release_memory();
        }
        thread::sleep(POLL);
    }
    node.log.record("stopped", Entry::default())
}

/// Gives freed memory back to the system. The allocator does that only as it allocates, which an idle node
/// does not.
#[allow(unsafe_code)]
fn release_memory() {
    // SAFETY: any thread may call it at any time, and it touches no memory that is in use.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

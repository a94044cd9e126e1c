//! Running the threads of a service until it is stopped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};

use verfed_core::Result;
use verfed_protocols::context::Context;

use super::http::{RequestQueue, Service};
use super::liveness::Liveness;
use super::reload::TableWatcher;
use super::session::{Scorer, SessionLoop};
use super::table::ServedTable;

/// The label party's HTTP service, with what it shares with the scoring thread.
pub struct HttpServer {
    pub service: Service,
    pub queue: RequestQueue,
    pub liveness: Liveness,
}

/// Scores until `sessions` is stopped or a thread fails, and returns the number of rows scored. Meanwhile
/// this thread loads each new version of the table with `read`.
pub fn run(
    context: &mut Context,
    sessions: SessionLoop,
    scorer: Box<dyn Scorer>,
    server: Option<HttpServer>,
    mut watcher: TableWatcher,
    mut read: impl FnMut(&mut Context) -> Result<ServedTable>,
) -> Result<usize> {
    let (stop, disconnect, stop_http) =
        (sessions.stop.clone(), sessions.disconnect.clone(), &AtomicBool::new(false));
    thread::scope(|scope| {
        let scoring = scope.spawn(|| sessions.run(scorer));
        let table = watcher.table();
        let http = server.map(|HttpServer { service, queue, liveness }| {
            scope.spawn(move || service.run(queue, move || liveness.health(table.state()), stop_http))
        });
        while !stop.load(Ordering::Relaxed)
            && !scoring.is_finished()
            && !http.as_ref().is_some_and(ScopedJoinHandle::is_finished)
        {
            if let Some(change) = watcher.poll(|| read(context)) {
                change.report(&context.name(), &mut context.progress);
            }
        }
        // The link outlasts the HTTP service, whose last requests need it.
        stop_http.store(true, Ordering::Relaxed);
        let served = http.map(ScopedJoinHandle::join).transpose();
        disconnect.store(true, Ordering::Relaxed);
        let (traffic, scored) =
            served.and(scoring.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        context.link.add_traffic(traffic);
        Ok(scored)
    })
}

//! Connecting a service to its peers, again and again. A session lasts from one connection to its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use std::time::Duration;

use parking_lot::Mutex;
use verfed_core::{Error, Fault, Progress, Result};
use verfed_crypto::Prg;
use verfed_net::{Connector, Link, MODELS_RULE, Traffic};
use verfed_protocols::context::Context;

use super::table::SharedTable;
use crate::policy::hosting::RunStatus;
use crate::session::{self, Handshake, Session};

/// How often a service checks its threads. It is also the wait after a failure, so that a peer that fails at
/// once is not dialled in a tight loop.
pub(super) const PAUSE: Duration = Duration::from_millis(250);

/// What all sessions of a service share.
pub struct Sessions {
    pub(super) handshake: Handshake,
    /// The link of the next session. The first is connected already in a simulation and at a node.
    next: Mutex<Link>,
    /// The means of connecting, which one session uses at a time. Without it there is only the first session.
    connector: Option<Mutex<Connector>>,
    pub(super) progress: Progress,
    /// A flag that is set when the service is to stop, after which a failure is not reported.
    stop: Arc<AtomicBool>,
    /// What it shares with its node, if it has one, such as why that has set `stop`.
    status: Arc<RunStatus>,
    has_connected: AtomicBool,
    traffic: Mutex<Traffic>,
    pub scored: AtomicUsize,
    /// The rows of the table that was last in service.
    pub own_rows: AtomicUsize,
}

/// How far a session came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Connecting,
    Scoring,
}

impl Sessions {
    /// Takes over the session's link, until `stop` is set.
    pub fn new(
        session: &mut Session,
        stop: Arc<AtomicBool>,
        status: Arc<RunStatus>,
        own_rows: usize,
    ) -> Self {
        let (link, connector) = session.take_link();
        Self {
            handshake: session.handshake.clone(),
            next: link.into(),
            connector: connector.map(Mutex::new),
            progress: session.context.progress.fork(),
            stop,
            status,
            has_connected: false.into(),
            traffic: Mutex::default(),
            scored: 0.into(),
            own_rows: own_rows.into(),
        }
    }

    /// Adds the traffic of all sessions to a link's.
    pub fn add_traffic_to(&self, link: &mut Link) {
        link.add_traffic(*self.traffic.lock());
    }

    /// Records the size and the state of the table that is served.
    pub(super) fn record_table(&self, table: &SharedTable) {
        let rows = table.get().1.map(|table| table.file_rows);
        self.status.is_table_unavailable.store(rows.is_none(), Ordering::Relaxed);
        if let Some(rows) = rows {
            self.own_rows.store(rows, Ordering::Relaxed);
        }
    }

    pub(super) fn can_connect(&self) -> bool {
        self.connector.is_some()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Makes the context of the next session, which fails once `disconnect` is set.
    pub(super) fn next(&self, disconnect: &Arc<AtomicBool>) -> Context {
        let mut context = self.offline();
        std::mem::swap(&mut context.link, &mut self.next.lock());
        context.link.stop_when(disconnect);
        context
    }

    /// Makes a context that never connects, for reading a table.
    pub(super) fn offline(&self) -> Context {
        let mut link = self.next.lock().unconnected_copy();
        link.stop_when(&self.stop);
        Context::new(link, Prg::from_entropy(), self.progress.fork())
    }

    /// Waits for the peers to connect. With `quiet_wait` it waits that long and prints nothing; otherwise it
    /// waits without limit, and says so.
    pub(super) fn connect(
        &self,
        context: &mut Context,
        proposal: Option<&[u8]>,
        quiet_wait: Option<Duration>,
    ) -> Result<()> {
        let Some(connector) = &self.connector else { return Ok(()) };
        let connector = loop {
            match connector.try_lock_for(PAUSE) {
                Some(connector) => break connector,
                None => context.link.check()?,
            }
        };
        if let Some(wait) = quiet_wait {
            connector.connect(&mut context.link, wait, proposal, &context.progress)
        } else {
            session::wait_for_peers(&connector, context, Duration::MAX, proposal).map(drop)
        }
    }

    /// Ends a session. Returns the failure after which another should follow, or fails if the service cannot
    /// go on.
    ///
    /// Until a session has succeeded, any fault but the network's or a missing model means that the job is
    /// wrong. After that it means that the peer has changed, so the service tries again.
    pub(super) fn end(
        &self,
        mut context: Context,
        phase: Phase,
        result: Result<()>,
        disconnect: &AtomicBool,
    ) -> Result<Option<Error>> {
        let has_connected = self.has_connected.load(Ordering::Relaxed);
        let mut traffic = self.traffic.lock();
        context.link.add_traffic(*traffic);
        *traffic = context.link.traffic();
        drop(traffic);

        let Some(error) = result.err().filter(|_| !self.is_stopping() && !disconnect.load(Ordering::Relaxed))
        else {
            match self.status.stop_cause.get() {
                Some(cause) => context.link.abort(cause),
                None => context.link.disconnect(),
            }
            return Ok(None);
        };
        let is_waited_for = self.can_connect() && error.rule() == Some(MODELS_RULE);
        context.link.abort(&if is_waited_for { Error::interruption("") } else { error.clone() });
        let is_transient = match error.fault() {
            Fault::Network => true,
            Fault::Own => has_connected && phase == Phase::Connecting,
            _ => has_connected,
        };
        if is_waited_for || (self.can_connect() && is_transient) { Ok(Some(error)) } else { Err(error) }
    }

    /// Checks that the peers mean the same job and model.
    pub(super) fn shake_hands(&self, context: &mut Context, model: Option<&str>) -> Result<()> {
        self.handshake.run(context, model).map(|_| self.has_connected.store(true, Ordering::Relaxed))
    }
}

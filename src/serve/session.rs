//! Connecting a service to its peers, again and again. A session lasts from one connection to its end.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use verfed_core::{Error, Fault, Progress, Result};
use verfed_crypto::Prg;
use verfed_net::{Connector, Link, MODELS_RULE, Traffic};
use verfed_protocols::context::Context;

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
    /// Why a node has set `stop`, which its partner is told.
    stop_cause: Option<Arc<OnceLock<Error>>>,
    has_connected: AtomicBool,
    traffic: Mutex<Traffic>,
    pub scored: AtomicUsize,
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
        stop_cause: Option<Arc<OnceLock<Error>>>,
    ) -> Self {
        let (link, connector) = session.take_link();
        Self {
            handshake: session.handshake.clone(),
            next: link.into(),
            connector: connector.map(Mutex::new),
            progress: session.context.progress.fork(),
            stop,
            stop_cause,
            has_connected: false.into(),
            traffic: Mutex::default(),
            scored: 0.into(),
        }
    }

    /// Adds the traffic of all sessions to a link's.
    pub fn add_traffic_to(&self, link: &mut Link) {
        link.add_traffic(*lock(&self.traffic));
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
        std::mem::swap(&mut context.link, &mut lock(&self.next));
        context.link.stop_when(disconnect);
        context
    }

    /// Makes a context that never connects, for reading a table.
    pub(super) fn offline(&self) -> Context {
        let mut link = lock(&self.next).unconnected_copy();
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
            match connector.try_lock() {
                Ok(connector) => break connector,
                Err(_) => context.link.check().map(|()| thread::sleep(PAUSE))?,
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
        let mut traffic = lock(&self.traffic);
        context.link.add_traffic(*traffic);
        *traffic = context.link.traffic();
        drop(traffic);

        let Some(error) = result.err().filter(|_| !self.is_stopping() && !disconnect.load(Ordering::Relaxed))
        else {
            match self.stop_cause.as_ref().and_then(|cause| cause.get()) {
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

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

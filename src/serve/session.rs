//! Keeping a link up for as long as the service runs. A session lasts from one connection to its failure.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use verfed_core::{Error, Fault, Progress, Result};
use verfed_crypto::Prg;
use verfed_net::{Connector, Link, Traffic};
use verfed_protocols::context::Context;

use crate::session::{self, Handshake, Session};

/// The wait between sessions, so that a peer that fails at once is not dialled without rest.
const PAUSE: Duration = Duration::from_millis(250);

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(2);

/// One party's side of online scoring.
pub trait Scorer: Send {
    /// Scores until something fails.
    fn session(&mut self, context: &mut Context) -> Result<()>;

    fn rows_scored(&self) -> usize;
}

/// A loop that connects to the peers, runs a [`Scorer`], and connects again when the link fails.
pub struct SessionLoop {
    handshake: Handshake,
    model: String,
    link: Link,
    /// The means of connecting. A simulation has none: its link is connected from the start, and cannot be
    /// made again.
    connector: Option<Connector>,
    progress: Progress,
    /// A flag that is set when the service is to stop, after which a failure is not reported.
    pub stop: Arc<AtomicBool>,
    /// A flag that ends the loop when it is set.
    pub disconnect: Arc<AtomicBool>,
    /// Why a node has set `stop`, which its partner is told.
    pub stop_cause: Option<Arc<OnceLock<Error>>>,
}

impl SessionLoop {
    /// Takes over the session's link, to score with the model of this id until `stop` is set.
    pub fn new(session: &mut Session, model: &str, stop: Arc<AtomicBool>) -> Self {
        let (link, connector) = session.take_link();
        Self {
            handshake: session.handshake.clone(),
            model: model.into(),
            link,
            connector,
            progress: session.context.progress.fork(),
            stop,
            disconnect: Arc::default(),
            stop_cause: None,
        }
    }

    /// Runs sessions until it is disconnected, and returns the traffic and the rows scored.
    ///
    /// Before the first connection, any fault but the network's ends it, since the job is wrong. After
    /// that, it is the peer that has changed.
    pub fn run(mut self, mut scorer: Box<dyn Scorer>) -> Result<(Traffic, usize)> {
        let mut has_connected = false;
        while !self.disconnect.load(Ordering::Relaxed) {
            let next = self.link.unconnected_copy();
            let link = std::mem::replace(&mut self.link, next);
            let mut context = Context::new(link, Prg::from_entropy(), self.progress.fork());
            context.link.stop_when(&self.disconnect);
            let connected = self.connect(&mut context);
            let in_session = connected.is_ok();
            has_connected |= in_session;
            let ended = connected.and_then(|()| scorer.session(&mut context));
            self.link.add_traffic(context.link.traffic());

            let Some(error) = ended.err().filter(|_| !self.stop.load(Ordering::Relaxed)) else {
                match self.stop_cause.as_ref().and_then(|cause| cause.get()) {
                    Some(cause) => context.link.abort(cause),
                    None => context.link.disconnect(),
                }
                break;
            };
            context.link.abort(&error);
            let is_transient = match error.fault() {
                Fault::Network => true,
                Fault::Own => has_connected && !in_session,
                _ => has_connected,
            };
            if (self.connector.is_none() || !is_transient) && !self.disconnect.load(Ordering::Relaxed) {
                return Err(error);
            }
            self.progress.note(format!("not scoring: {error}"));
            thread::sleep(if error.rule().is_some() { PAUSE_AFTER_REFUSAL } else { PAUSE });
        }
        Ok((self.link.traffic(), scorer.rows_scored()))
    }

    fn connect(&self, context: &mut Context) -> Result<()> {
        if let Some(connector) = self.connector.as_ref().filter(|_| !context.link.awaits_handshake()) {
            session::wait_for_peers(
                connector,
                context,
                Duration::MAX,
                Some(&self.handshake.proposal.to_bytes(Some(&self.model))),
            )?;
        }
        self.handshake.run(context, Some(&self.model)).map(drop)
    }
}

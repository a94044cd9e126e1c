//! Keeping a link up for as long as the service runs. A session lasts from one connection to its failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use verfed_crypto::Prg;

use crate::context::Context;
use crate::cross::Cross;
use crate::error::{Fault, Result};
use crate::job::Job;
use crate::link::{Link, Meeting, Traffic};
use crate::pipeline::caller::{self, Caller};
use crate::pipeline::party::Party;
use crate::progress::Progress;

/// The wait between sessions, so that a peer that fails at once is not dialled without rest.
const PAUSE: Duration = Duration::from_millis(250);

/// One party's side of online scoring.
pub(super) trait Scorer: Send {
    /// Scores until something fails.
    fn session(&mut self, context: &mut Context, cross: &mut Cross) -> Result<()>;

    fn rows_scored(&self) -> usize;
}

/// Connects to the peers, runs a [`Scorer`], and connects again when the link fails.
pub(super) struct SessionLoop<'a> {
    job: &'a Job,
    caller: Caller,
    link: Link,
    listen: Option<String>,
    /// A simulation's link is connected from the start, and cannot be made again.
    simulated: bool,
    progress: Progress,
    stop: Arc<AtomicBool>,
    /// Ends the loop when it is set.
    pub disconnect: Arc<AtomicBool>,
}

impl<'a> SessionLoop<'a> {
    /// Takes over the party's link, and leaves it an unconnected one.
    pub fn take_link(party: &mut Party<'a>, model: &str) -> Self {
        party.meeting = None;
        let idle = unconnected_copy(&party.context.link, party.job);
        Self {
            job: party.job,
            caller: party.caller(Some(model)),
            link: std::mem::replace(&mut party.context.link, idle),
            listen: party.private.listen.clone(),
            simulated: party.outcome.simulated,
            progress: party.context.progress.fork(),
            stop: party.stop.clone(),
            disconnect: Arc::default(),
        }
    }

    /// Runs sessions until it is disconnected, and returns the traffic and the rows scored.
    ///
    /// Before the first connection, any fault but the network's ends it, since the job is wrong. After
    /// that, it is the peer that has changed.
    pub fn run(mut self, mut scorer: Box<dyn Scorer>) -> Result<(Traffic, usize)> {
        let (settings, mut has_connected) = (&self.job.agreement.model, false);
        while !self.disconnect.load(Ordering::Relaxed) {
            let next = unconnected_copy(&self.link, self.job);
            let link = std::mem::replace(&mut self.link, next);
            let mut context = Context::new(link, Prg::from_entropy(), self.progress.fork());
            context.link.stop_when(&self.disconnect);
            let connected = self.connect(&mut context);
            let in_session = connected.is_ok();
            has_connected |= in_session;
            let ended = connected.and_then(|()| scorer.session(&mut context, &mut Cross::of(settings)));
            self.link.add_traffic(context.link.traffic());

            let Some(error) = ended.err().filter(|_| !self.stop.load(Ordering::Relaxed)) else {
                context.link.hang_up();
                break;
            };
            context.link.abort(error.fault());
            let is_transient = match error.fault() {
                Fault::Network => true,
                Fault::Peer => has_connected,
                Fault::Own => has_connected && !in_session,
            };
            if (self.simulated || !is_transient) && !self.disconnect.load(Ordering::Relaxed) {
                return Err(error);
            }
            self.progress.note(format!("not scoring: {error}"));
            thread::sleep(PAUSE);
        }
        Ok((self.link.traffic(), scorer.rows_scored()))
    }

    fn connect(&self, context: &mut Context) -> Result<()> {
        if !self.simulated && !context.link.awaits_greeting() {
            let meeting = Meeting::plan(self.job, &context.link, &self.caller.key, self.listen.as_deref())?;
            caller::wait_for_peers(meeting, context, Duration::MAX)?;
        }
        self.caller.greet(context).map(drop)
    }
}

fn unconnected_copy(link: &Link, job: &Job) -> Link {
    Link::new(link.roster().clone(), link.me(), job.agreement.link.timeout())
}

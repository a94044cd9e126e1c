//! One party's connection for one command: connecting, the handshake, and closing or aborting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use verfed_core::{Error, Progress, Result};
use verfed_net::{Closed, Connector, Fingerprint, Key, Link, RunId, Terms};
use verfed_protocols::context::Context;
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::pairwise_masks::PairwiseMasks;

use crate::job::{Command, Proposal};
use crate::output::Folder;
use crate::policy::notice::Notice;

/// How long a party that cannot start looks for peers that are waiting, to spare them the wait.
const ABORT_WAIT: Duration = Duration::from_secs(3);

/// A party's link to its peers, from before it connects until it closes.
pub struct Session {
    /// The link, generator and progress that the stages and protocols use.
    pub context: Context,
    pub notice: Notice,
    pub handshake: Handshake,
    /// The means of connecting. A simulation, whose links start connected, has none, and nor has a command
    /// that must not connect.
    connector: Option<Connector>,
    /// How long the peers may take to start.
    wait: Duration,
    state: State,
    run: Option<RunId>,
    time_connecting: Duration,
}

/// The key, terms and command that a party presents to its peers when a link opens.
#[derive(Clone)]
pub struct Handshake {
    pub key: Arc<Key>,
    /// Every party's fingerprint, in the roster's order.
    pub pins: Vec<Fingerprint>,
    pub agreement: Terms,
    pub command: Command,
    /// What a node is asked for.
    pub proposal: Proposal,
}

/// How far a session has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Connected,
    Open,
    Closed,
}

impl Session {
    pub fn new(
        context: Context,
        notice: Notice,
        handshake: Handshake,
        connector: Option<Connector>,
        wait: Duration,
    ) -> Self {
        Self {
            context,
            notice,
            handshake,
            connector,
            wait,
            state: State::New,
            run: None,
            time_connecting: Duration::ZERO,
        }
    }

    /// Prints what the command discloses, and then opens the link. Returns the id of the run.
    pub fn open(&mut self, disclosures: &[Disclosure], model: Option<&str>) -> Result<RunId> {
        self.announce(disclosures);
        self.open_silently(model)
    }

    /// Connects, and checks that the peers mean the same job, command and `model`.
    pub fn open_silently(&mut self, model: Option<&str>) -> Result<RunId> {
        let Self { context, handshake, connector, wait, state, time_connecting, .. } = self;
        let run = context.stage("connect", |context| {
            if let Some(connector) = connector.as_ref().filter(|_| *state == State::New) {
                *state = State::Connected;
                *time_connecting =
                    wait_for_peers(connector, context, *wait, Some(&handshake.proposal.to_bytes(model)))?;
            }
            handshake.run(context, model)
        })?;
        (self.state, self.run) = (State::Open, Some(run));
        Ok(run)
    }

    /// Prints and records what the command discloses.
    pub fn announce(&mut self, disclosures: &[Disclosure]) {
        self.notice.announce(disclosures, &self.context.progress);
    }

    /// Connects ahead of the handshake, and returns which model the coordinator holds. A service waits
    /// without limit.
    pub fn model_at_coordinator(&mut self) -> Result<Option<&str>> {
        if let Some(connector) = self.connector.as_ref().filter(|_| self.state == State::New) {
            let wait = if self.handshake.command == Command::Serve { Duration::MAX } else { self.wait };
            self.state = State::Connected;
            self.time_connecting = wait_for_peers(connector, &mut self.context, wait, None)?;
        }
        verfed_net::model_at_coordinator(&mut self.context.link)
    }

    /// Waits until the peers have staged their files too, and only then commits this party's.
    pub fn close(&mut self, folder: &mut Folder) -> Result<Closed> {
        self.state = State::Closed;
        verfed_net::close(&mut self.context.link, || folder.commit())
    }

    /// Gives up connecting, for a party that can finish alone. A simulation is connected already, and cannot.
    pub fn abandon(&mut self) -> Option<Closed> {
        self.connector.take().map(Connector::abandon)
    }

    /// Hands the link over to a service, which connects again whenever it fails.
    pub fn take_link(&mut self) -> (Link, Option<Connector>) {
        let unconnected = self.context.link.unconnected_copy();
        (std::mem::replace(&mut self.context.link, unconnected), self.connector.take())
    }

    /// Tells the peers that this party has failed, even those that are still waiting for it.
    pub fn abort(&mut self, error: &Error) {
        if let Some(connector) = self.connector.as_ref().filter(|_| self.state == State::New) {
            connector
                .connect(&mut self.context.link, ABORT_WAIT.min(self.wait), None, &Progress::silent())
                .ok();
        }
        self.context.link.abort(error);
    }

    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    /// Returns the id of the run, once the link has opened.
    pub fn run(&self) -> Option<RunId> {
        self.run
    }

    /// Returns the time spent waiting for peers to connect or to send.
    pub fn time_waiting(&self) -> Duration {
        self.context.link.traffic().waited + self.time_connecting
    }
}

impl Handshake {
    /// Checks that the peers mean the same job, command and `model`, and agrees on the masks of each pair.
    pub fn run(&self, context: &mut Context, model: Option<&str>) -> Result<RunId> {
        let Context { link, rng, masks, transfers, .. } = context;
        transfers.clear();
        let terms = self.agreement.clone().with("model", model.unwrap_or("none"));
        let run = verfed_net::handshake(link, &terms.with("command", &self.command.to_string()), rng)?;
        *masks = PairwiseMasks::agree(link, &self.key, &self.pins, run, rng)?;
        Ok(run)
    }
}

/// Connects to every peer, and returns how long that took.
pub fn wait_for_peers(
    connector: &Connector,
    Context { link, progress, .. }: &mut Context,
    wait: Duration,
    proposal: Option<&[u8]>,
) -> Result<Duration> {
    let names: Vec<_> = link.peers().into_iter().map(|peer| link.roster().name(peer)).collect();
    progress.note(format!("waiting for {}", names.join(", ")));
    let start = Instant::now();
    connector.connect(link, wait, proposal, progress).map(|()| start.elapsed())
}

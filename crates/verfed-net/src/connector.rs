//! Connecting a party to its peers. It dials each peer that has an address, and listens if it has one itself.
//!
//! If both of a pair have addresses, two connections may come up. The other party sends a byte on
//! each, and the coordinator answers on the one that it keeps. That byte also says whether its sender is a
//! node, which must then accept a proposal.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use verfed_core::{Error, PartyId, Progress, Result, Roster};

use crate::fingerprint::Fingerprint;
use crate::handshake::Closed;
use crate::key::Key;
use crate::link::Link;
use crate::listener::{Incoming, Listener, Subscription};
use crate::offer::{NODE_OFFER, OFFER, dial, send_byte};
use crate::proposal::{self, Verdict};
use crate::refusal::refusal;
use crate::tls::{Identity, Mismatch, TlsConnection};

/// A party's identity, with the addresses and fingerprints by which it reaches and recognises its peers.
pub struct Connector {
    identity: Identity,
    peers: Vec<Peer>,
    inbound: Inbound,
}

/// A party that this one needs a connection to.
#[derive(Clone)]
pub struct Peer {
    pub id: PartyId,
    pub fingerprint: Fingerprint,
    /// The address to dial, if the peer listens.
    pub address: Option<String>,
}

/// The way in which a party takes the connections that its peers open.
pub enum Inbound {
    /// No listener: the party only dials.
    None,
    /// Its own listener, on the first of these addresses that it can bind, for as long as it waits.
    Bind(Vec<String>),
    /// A listener that other jobs may share.
    Shared(Arc<Listener>),
}

/// Connects every party of a simulation over loopback.
pub fn loopback(roster: &Roster, keys: &[Key], timeout: Duration) -> Result<Vec<Link>> {
    let (coordinator, pins) = (roster.coordinator(), keys.iter().map(Key::fingerprint).collect());
    let any_port = [format!("{}:0", Ipv4Addr::LOCALHOST)];
    let listener = Arc::new(Listener::bind(&any_port, &keys[coordinator.index()], pins, timeout)?);
    let address =
        listener.address().map_err(|cause| Error::network(format!("cannot listen on loopback: {cause}")))?;
    let peer = |id: PartyId| Peer {
        id,
        fingerprint: keys[id.index()].fingerprint(),
        address: (id == coordinator).then(|| address.to_string()),
    };
    let connect = &|me: PartyId| {
        let inbound = if me == coordinator { Inbound::Shared(listener.clone()) } else { Inbound::None };
        let connector =
            Connector::new(&keys[me.index()], roster.peers_of(me).into_iter().map(peer).collect(), inbound);
        let mut link = Link::new(roster.clone(), me, timeout);
        connector
            .connect(&mut link, timeout.max(Duration::from_secs(10)), None, &Progress::silent())
            .map(|()| link)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = roster.ids().map(|me| scope.spawn(move || connect(me))).collect();
        threads.into_iter().map(|thread| thread.join().expect("connecting does not panic")).collect()
    })
}

const POLL: Duration = Duration::from_millis(5);
const REDIAL: Duration = Duration::from_millis(250);
/// The most notes about connections that are refused for one reason.
const MAX_NOTES: usize = 5;

/// The attempts at a connection. Each runs on a thread of its own, and reports to one channel.
#[derive(Clone)]
struct Attempts {
    identity: Identity,
    is_coordinator: bool,
    timeout: Duration,
    results: Sender<Attempt>,
}

/// The result of an attempt.
enum Attempt {
    /// A connection, with the byte that the peer sent on it.
    Offered(TlsConnection, u8),
    /// A failure to dial this peer, or to get its verdict.
    Failed(PartyId, io::Error),
    Waiting(PartyId, String),
    Decided(PartyId, TlsConnection, Verdict),
}

impl Connector {
    pub fn new(key: &Key, peers: Vec<Peer>, inbound: Inbound) -> Self {
        Self { identity: Identity::new(key), peers, inbound }
    }

    /// Attaches every peer to the link, or gives up after `wait`. A node is sent the `proposal`; without one
    /// it is left out.
    pub fn connect(
        &self,
        link: &mut Link,
        wait: Duration,
        proposal: Option<&[u8]>,
        progress: &Progress,
    ) -> Result<()> {
        let (timeout, pins) =
            (link.shared.timeout, Vec::from_iter(self.peers.iter().map(|peer| peer.fingerprint)));
        let listener = match &self.inbound {
            Inbound::None => None,
            Inbound::Bind(addresses) => {
                Some(Listener::bind_as(addresses, self.identity.clone(), pins.clone(), timeout)?.into())
            }
            Inbound::Shared(listener) => Some(listener.clone()),
        };
        let subscription = listener.as_ref().map(|listener| listener.subscribe(pins));
        let (results, finished) = channel();
        let attempts = Attempts {
            identity: self.identity.clone(),
            is_coordinator: link.is_coordinator(),
            timeout,
            results,
        };

        let (start, mut refusals) = (Instant::now(), HashMap::new());
        let pending = |peer: &Peer| PendingPeer {
            peer: peer.clone(),
            dial_at: Some(start),
            cause: None,
            decision: None,
        };
        let mut pending: Vec<_> = self.peers.iter().map(pending).collect();
        while let Some(first) = pending.first() {
            link.shared.lock().awaited = Some(first.peer.id);
            link.shared.lock().check()?;
            if start.elapsed() > wait {
                return Err(link.shared.fail(first.peer.id, first.timed_out(link.roster(), wait)));
            }
            for waiting in &mut pending {
                if waiting.dial_at.take_if(|due| *due <= Instant::now()).is_some() {
                    attempts.dial(&waiting.peer);
                }
            }
            match subscription.as_ref().and_then(Subscription::poll) {
                Some(Incoming::Authenticated(connection)) => attempts.confirm(None, || Ok(connection)),
                Some(Incoming::Refused { from, reason }) => {
                    let earlier = refusals.entry(reason).or_insert(0);
                    if *earlier < MAX_NOTES {
                        *earlier += 1;
                        progress.note(format!("refused a connection from {from}: {reason}"));
                    }
                }
                None => {}
            }
            if let Ok(attempt) = finished.recv_timeout(POLL) {
                let Some(place) = pending.iter().position(|waiting| attempt.concerns(waiting)) else {
                    continue;
                };
                let id = pending[place].peer.id;
                let is_settled = pending[place].advance(attempt, link, (&attempts, proposal), progress);
                if is_settled.map_err(|error| link.shared.fail(id, error))? {
                    pending.remove(place);
                }
            }
        }
        Ok(())
    }

    /// Gives up connecting, for a party that finishes alone. Its link then never opens.
    pub fn abandon(self) -> Closed {
        Closed(())
    }
}

/// A peer that has not connected yet.
struct PendingPeer {
    peer: Peer,
    /// The time of the next dial, or `None` while a dial is under way.
    dial_at: Option<Instant>,
    cause: Option<io::Error>,
    /// What the run waits for, as a node has reported after getting the proposal.
    decision: Option<String>,
}

impl Attempt {
    fn concerns(&self, waiting: &PendingPeer) -> bool {
        match self {
            Self::Offered(connection, _) => {
                connection.peer == waiting.peer.fingerprint && waiting.decision.is_none()
            }
            Self::Failed(peer, _) | Self::Waiting(peer, _) | Self::Decided(peer, ..) => {
                *peer == waiting.peer.id
            }
        }
    }
}

impl PendingPeer {
    /// Acts on an attempt's result, and returns whether the wait for this peer is over.
    fn advance(
        &mut self,
        attempt: Attempt,
        link: &mut Link,
        (attempts, proposal): (&Attempts, Option<&[u8]>),
        progress: &Progress,
    ) -> Result<bool> {
        let (id, name) = (self.peer.id, link.roster().name(self.peer.id));
        match attempt {
            Attempt::Offered(connection, NODE_OFFER) => {
                let Some(proposal) = proposal else { return Ok(true) };
                self.decision = Some(String::new());
                attempts.propose(id, connection, proposal.into());
            }
            Attempt::Offered(mut connection, _) => {
                if !link.is_coordinator() || send_byte(&mut connection, OFFER).is_ok() {
                    link.attach(id, connection.into());
                    return Ok(true);
                }
                self.dial_at = Some(Instant::now() + REDIAL);
            }
            Attempt::Failed(_, cause) => {
                self.decision = None;
                self.dial_failed(cause, link)?;
            }
            Attempt::Waiting(_, what) if self.decision.as_ref() != Some(&what) => {
                progress.note(format!("at {name}, this run waits for {what}"));
                self.decision = Some(what);
            }
            Attempt::Decided(_, connection, Verdict::Accepted { counts_first }) => {
                link.counts_first |= counts_first && link.peers().len() == 1;
                link.attach(id, connection.into());
                return Ok(true);
            }
            Attempt::Decided(_, _, Verdict::Refused { rule, why }) => {
                return Err(refusal(name, &rule, &why));
            }
            Attempt::Waiting(..) | Attempt::Decided(..) => {}
        }
        Ok(false)
    }

    fn dial_failed(&mut self, cause: io::Error, link: &Link) -> Result<()> {
        let (name, me) = (link.roster().name(self.peer.id), link.roster().name(link.me()));
        let address = self.peer.address.as_deref().unwrap_or_default();
        match Mismatch::of(&cause) {
            Some(Mismatch::TheirKey) => Err(Error::peer(format!(
                "the key at {address} does not have the fingerprint that this job gives for {name}"
            ))),
            Some(Mismatch::OurKey) => Err(Error::peer(format!(
                "{name} refused this party's key; check the fingerprint of {me} in its copy of the job, or \
                 in its node's file"
            ))),
            None => {
                (self.dial_at, self.cause) = (Some(Instant::now() + REDIAL), Some(cause));
                Ok(())
            }
        }
    }

    fn timed_out(&self, roster: &Roster, wait: Duration) -> Error {
        let waits = self
            .decision
            .as_ref()
            .filter(|what| !what.is_empty())
            .map(|what| format!("; the run still waits for {what}"));
        let dialled = self.peer.address.as_ref().map(|address| match &self.cause {
            Some(cause) => format!("; dialling {address} gave: {cause}"),
            None => format!("; {address} does not answer"),
        });
        let (name, seconds) = (roster.name(self.peer.id), wait.as_secs_f64());
        Error::network(format!(
            "{name} did not join within {seconds} s{}",
            waits.or(dialled).unwrap_or_default()
        ))
    }
}

impl Attempts {
    fn dial(&self, peer: &Peer) {
        let Some(address) = peer.address.clone() else { return };
        let (identity, timeout, fingerprint) = (self.identity.clone(), self.timeout, peer.fingerprint);
        self.confirm(Some(peer.id), move || dial(&identity, &address, fingerprint, timeout));
    }

    /// Opens a connection, and waits for the peer's byte: an offer at the coordinator, and its answer
    /// elsewhere.
    fn confirm(
        &self,
        dialled: Option<PartyId>,
        open: impl FnOnce() -> io::Result<TlsConnection> + Send + 'static,
    ) {
        let Self { is_coordinator, timeout, results, .. } = self.clone();
        thread::spawn(move || {
            let confirmed = open().and_then(|mut connection| {
                connection.set_timeout(timeout)?;
                if !is_coordinator {
                    send_byte(&mut connection, OFFER)?;
                }
                let mut byte = [0];
                connection.reader.read_exact(&mut byte).map(|()| Attempt::Offered(connection, byte[0]))
            });
            let attempt =
                confirmed.map(Some).unwrap_or_else(|cause| dialled.map(|peer| Attempt::Failed(peer, cause)));
            // No one listens once every peer is attached.
            attempt.and_then(|attempt| results.send(attempt).ok());
        });
    }

    /// Keeps a node's connection, and waits for its verdict on the proposal.
    fn propose(&self, node: PartyId, mut connection: TlsConnection, proposal: Vec<u8>) {
        let Self { timeout, results, .. } = self.clone();
        thread::spawn(move || {
            let on_wait = |what| results.send(Attempt::Waiting(node, what)).is_ok();
            let verdict = send_byte(&mut connection, OFFER)
                .and_then(|()| proposal::propose(&mut connection, &proposal, timeout, on_wait));
            results
                .send(verdict.map_or_else(
                    |cause| Attempt::Failed(node, cause),
                    |verdict| Attempt::Decided(node, connection, verdict),
                ))
                .ok();
        });
    }
}

//! Connecting a party to its peers. It dials each peer that has an address, and listens if it has one itself.
//!
//! If both of a pair have addresses, two connections may come up. The other party sends a byte on
//! each, and the coordinator answers on the one that it keeps.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream, ToSocketAddrs};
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
        connector.connect(&mut link, timeout.max(Duration::from_secs(10)), &Progress::silent()).map(|()| link)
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
    /// The channel for each result, with the peer that was dialled, if one was.
    results: Sender<(Option<PartyId>, io::Result<TlsConnection>)>,
}

impl Connector {
    pub fn new(key: &Key, peers: Vec<Peer>, inbound: Inbound) -> Self {
        Self { identity: Identity::new(key), peers, inbound }
    }

    /// Attaches every peer to the link, or gives up after `wait`.
    pub fn connect(&self, link: &mut Link, wait: Duration, progress: &Progress) -> Result<()> {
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
        let pending = |peer: &Peer| PendingPeer { peer: peer.clone(), dial_at: Some(start), cause: None };
        let mut pending: Vec<_> = self.peers.iter().map(pending).collect();
        while let Some(first) = pending.first() {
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
            match finished.recv_timeout(POLL) {
                Ok((_, Ok(mut connection))) => {
                    if let Some(place) =
                        pending.iter().position(|waiting| waiting.peer.fingerprint == connection.peer)
                        && (!link.is_coordinator() || send_confirmation(&mut connection).is_ok())
                    {
                        link.attach(pending.remove(place).peer.id, connection.into());
                    }
                }
                Ok((Some(dialled), Err(cause))) => {
                    if let Some(waiting) = pending.iter_mut().find(|waiting| waiting.peer.id == dialled) {
                        waiting.dial_failed(cause, link).map_err(|error| link.shared.fail(dialled, error))?;
                    }
                }
                _ => {}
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
}

impl PendingPeer {
    fn dial_failed(&mut self, cause: io::Error, link: &Link) -> Result<()> {
        let (name, me) = (link.roster().name(self.peer.id), link.roster().name(link.me()));
        let address = self.peer.address.as_deref().unwrap_or_default();
        match Mismatch::of(&cause) {
            Some(Mismatch::TheirKey) => Err(Error::peer(format!(
                "the key at {address} does not have the fingerprint that this job gives for {name}"
            ))),
            Some(Mismatch::OurKey) => Err(Error::peer(format!(
                "{name} refused this party's key; check the fingerprint of {me} in its copy of the job"
            ))),
            None => {
                (self.dial_at, self.cause) = (Some(Instant::now() + REDIAL), Some(cause));
                Ok(())
            }
        }
    }

    fn timed_out(&self, roster: &Roster, wait: Duration) -> Error {
        let dialled = self.peer.address.as_ref().map(|address| match &self.cause {
            Some(cause) => format!("; dialling {address} gave: {cause}"),
            None => format!("; {address} does not answer"),
        });
        let (name, seconds) = (roster.name(self.peer.id), wait.as_secs_f64());
        Error::network(format!("{name} did not join within {seconds} s{}", dialled.unwrap_or_default()))
    }
}

impl Attempts {
    fn dial(&self, peer: &Peer) {
        let Some(address) = peer.address.clone() else { return };
        let (identity, timeout, fingerprint) = (self.identity.clone(), self.timeout, peer.fingerprint);
        self.confirm(Some(peer.id), move || {
            let mut socket = Err(ErrorKind::NotFound.into());
            for resolved in address.to_socket_addrs()? {
                socket = socket.or_else(|_| TcpStream::connect_timeout(&resolved, timeout));
            }
            identity.dial(socket?, fingerprint, timeout)
        });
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
                    send_confirmation(&mut connection)?;
                }
                connection.reader.read_exact(&mut [0]).map(|()| connection)
            });
            // No one listens once every peer is attached.
            results.send((dialled, confirmed)).ok();
        });
    }
}

/// Sends the byte that offers a connection, or that keeps it.
fn send_confirmation(connection: &mut TlsConnection) -> io::Result<()> {
    connection.writer.write_all(&[1])?;
    connection.writer.flush()
}

//! Finding the peers. A party listens if it has an address, and dials each peer that has one.
//!
//! If both of a pair have addresses, two connections may come up. The other party sends a byte on
//! each, and the label party answers on the one that it keeps.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Link;
use super::tls::{Identity, Mismatch, Secured};
use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;
use crate::job::{Job, PartyId, Role, Roster};
use crate::key::Key;
use crate::progress::Progress;

const POLL: Duration = Duration::from_millis(5);
const REDIAL: Duration = Duration::from_millis(250);
/// The most unfinished handshakes. Past it the oldest is dropped, so idle connections cannot keep a peer out.
const MAX_HANDSHAKES: usize = 64;
/// The most notes about connections that are refused for one reason.
const MAX_NOTES: usize = 5;
/// The error for a connection that ends before its first byte, as a health check's does.
const NOTHING_SENT: ErrorKind = ErrorKind::NotConnected;

/// What a party needs to find its peers.
pub struct Meeting {
    identity: Identity,
    peers: Vec<Peer>,
    /// Where to listen: the first of these that can be bound.
    listen: Vec<String>,
    listener: Option<TcpListener>,
}

/// A party that this one needs a connection to.
#[derive(Clone)]
struct Peer {
    id: PartyId,
    fingerprint: Fingerprint,
    address: Option<String>,
}

/// One attempt at a connection, made on a thread of its own.
#[derive(Clone)]
struct Attempt {
    identity: Identity,
    chooses: bool,
    timeout: Duration,
    results: Sender<(Origin, io::Result<Secured>)>,
}

/// Which side opened a connection.
enum Origin {
    Dialled(Peer),
    Accepted(SocketAddr),
}

/// Connects every party of a simulation over loopback.
pub fn loopback(roster: &Roster, keys: &[Key], timeout: Duration) -> Result<Vec<Link>> {
    let no_loopback = |cause| Error::network(format!("cannot listen on loopback: {cause}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(no_loopback)?;
    let (address, hub) = (listener.local_addr().map_err(no_loopback)?.to_string(), roster.label_party());
    let mut listener = Some(listener);
    let peer = |id: PartyId| Peer {
        id,
        fingerprint: keys[id.index()].fingerprint(),
        address: (id == hub).then(|| address.clone()),
    };
    thread::scope(|scope| {
        let join = |me: PartyId| {
            let meeting = Meeting {
                identity: Identity::new(&keys[me.index()]),
                peers: roster.peers_of(me).into_iter().map(peer).collect(),
                listen: Vec::new(),
                listener: listener.take_if(|_| me == hub),
            };
            scope.spawn(move || {
                let mut link = Link::new(roster.clone(), me, timeout);
                meeting
                    .hold(&mut link, timeout.max(Duration::from_secs(10)), &mut Progress::new("", None))
                    .map(|()| link)
            })
        };
        let joining: Vec<_> = roster.ids().map(join).collect();
        joining.into_iter().map(|thread| thread.join().expect("meeting does not panic")).collect()
    })
}

impl Meeting {
    /// Checks that the job tells this party how to reach and recognise each peer.
    pub fn plan(job: &Job, link: &Link, key: &Key, listen: Option<&str>) -> Result<Self> {
        let (me, pins) = (link.me(), job.pins()?);
        let name = |party| job.roster.name(party);
        let address = |party| job.agreement.parties[name(party)].address.clone();
        if pins[me.index()] != key.fingerprint() {
            let actual = key.fingerprint();
            return Err(
                job.error(format!("the `fingerprint` of {} is not that of its key, {actual}", name(me)))
            );
        }
        let listen = listen.map(|given| vec![given.into()]).or(address(me).map(bindings)).unwrap_or_default();
        let peer = |id: PartyId| {
            if listen.is_empty() && address(id).is_none() {
                return Err(job.error(format!(
                    "{} or {} needs an `address` for the other to dial",
                    name(me),
                    name(id)
                )));
            }
            Ok(Peer { id, fingerprint: pins[id.index()], address: address(id) })
        };
        let peers = link.peers().into_iter().map(peer).collect::<Result<_>>()?;
        Ok(Self { identity: Identity::new(key), peers, listen, listener: None })
    }

    /// Attaches every peer to the link, or gives up after `wait`.
    pub fn hold(mut self, link: &mut Link, wait: Duration, progress: &mut Progress) -> Result<()> {
        let listener = self.bind()?;
        let (results, arrivals) = channel();
        let chooses = link.roster().role(link.me()) == Role::Label;
        let attempt = Attempt { identity: self.identity, chooses, timeout: link.shared.timeout, results };
        let start = Instant::now();
        let pinned: Vec<_> = self.peers.iter().map(|peer| peer.fingerprint).collect();
        let mut pending: Vec<_> = self
            .peers
            .into_iter()
            .map(|peer| PendingPeer { peer, dial_at: Some(start), cause: None })
            .collect();
        let (mut handshakes, mut refusals) = (VecDeque::new(), HashMap::new());

        while let Some(first) = pending.first() {
            link.shared.lock().check()?;
            if start.elapsed() > wait {
                return Err(link.shared.fail(first.peer.id, first.timed_out(link.roster(), wait)));
            }
            for waiting in &mut pending {
                waiting
                    .dial_at
                    .take_if(|due| *due <= Instant::now())
                    .inspect(|_| attempt.dial(&waiting.peer));
            }
            if let Some(Ok((socket, from))) = listener.as_ref().map(TcpListener::accept) {
                handshakes.retain(|socket: &Weak<TcpStream>| socket.strong_count() > 0);
                if handshakes.len() == MAX_HANDSHAKES {
                    handshakes.pop_front().and_then(|oldest| oldest.upgrade()?.shutdown(Shutdown::Both).ok());
                }
                handshakes.push_back(attempt.accept(socket, from, pinned.clone()));
            }
            match arrivals.recv_timeout(POLL) {
                Ok((_, Ok(mut secured))) => {
                    let place = pending.iter().position(|waiting| waiting.peer.fingerprint == secured.peer);
                    if let Some(place) = place.filter(|_| !chooses || signal(&mut secured).is_ok()) {
                        link.attach(pending.remove(place).peer.id, secured.into());
                    }
                }
                Ok((Origin::Dialled(peer), Err(cause))) => {
                    if let Some(waiting) = pending.iter_mut().find(|waiting| waiting.peer.id == peer.id) {
                        waiting.dial_failed(cause, link).map_err(|error| link.shared.fail(peer.id, error))?;
                    }
                }
                Ok((Origin::Accepted(from), Err(cause))) => {
                    if let Some(reason) = refusal(&cause) {
                        let earlier = refusals.entry(reason).or_insert(0);
                        if *earlier < MAX_NOTES {
                            *earlier += 1;
                            progress.note(format!("refused a connection from {from}: {reason}"));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn bind(&mut self) -> Result<Option<TcpListener>> {
        let mut bound = self.listener.take().map(Ok);
        for address in &self.listen {
            // A port in use is an answer; an address that is not this machine's is not.
            if bound
                .as_ref()
                .is_none_or(|last| last.as_ref().is_err_and(|e: &io::Error| e.kind() != ErrorKind::AddrInUse))
            {
                bound = Some(TcpListener::bind(address));
            }
        }
        let listener =
            bound.map(|bound| bound.and_then(|listener| listener.set_nonblocking(true).map(|()| listener)));
        listener.transpose().map_err(|cause| {
            Error::own(format!(
                "cannot listen on {}: {cause}",
                self.listen.first().map_or("loopback", String::as_str)
            ))
        })
    }
}

/// The addresses to try for listening on `address`.
///
/// A host name may stand for a gateway, or for loopback on the machine itself, so it means every
/// IPv4 interface. A literal address means itself, if it is this machine's.
fn bindings(address: String) -> Vec<String> {
    let (host, port) = address.rsplit_once(':').expect("checked when the job was read");
    let everywhere =
        [format!("[{}]:{port}", Ipv6Addr::UNSPECIFIED), format!("{}:{port}", Ipv4Addr::UNSPECIFIED)];
    match address.parse::<SocketAddr>() {
        _ if host == "localhost" => vec![address],
        Ok(literal) if literal.ip().is_loopback() => vec![address],
        Ok(literal) => vec![address, everywhere[usize::from(literal.is_ipv4())].clone()],
        Err(_) => vec![everywhere[1].clone()],
    }
}

/// A peer that has not connected yet.
struct PendingPeer {
    peer: Peer,
    /// `None` while a dial is under way.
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

impl Attempt {
    fn dial(&self, peer: &Peer) {
        let Some(address) = peer.address.clone() else { return };
        let (attempt, fingerprint) = (self.clone(), peer.fingerprint);
        self.spawn(Origin::Dialled(peer.clone()), move || {
            let mut socket = Err(ErrorKind::NotFound.into());
            for resolved in address.to_socket_addrs()? {
                socket = socket.or_else(|_| TcpStream::connect_timeout(&resolved, attempt.timeout));
            }
            attempt.identity.dial(socket?, fingerprint, attempt.timeout)
        });
    }

    /// Starts the handshake of an incoming connection. Returns a handle on the socket that lasts as long.
    fn accept(&self, socket: TcpStream, from: SocketAddr, allowed: Vec<Fingerprint>) -> Weak<TcpStream> {
        let (attempt, socket) = (self.clone(), Arc::new(socket));
        let handle = Arc::downgrade(&socket);
        self.spawn(Origin::Accepted(from), move || {
            socket.set_nonblocking(false)?;
            socket.set_read_timeout(Some(attempt.timeout))?;
            if !matches!(socket.peek(&mut [0]), Ok(1)) {
                return Err(NOTHING_SENT.into());
            }
            attempt.identity.accept(socket.try_clone()?, allowed, attempt.timeout)
        });
        handle
    }

    fn spawn(&self, origin: Origin, secure: impl FnOnce() -> io::Result<Secured> + Send + 'static) {
        let Self { chooses, results, .. } = self.clone();
        thread::spawn(move || {
            let confirmed = secure().and_then(|mut secured| {
                if !chooses {
                    signal(&mut secured)?;
                }
                secured.reader.read_exact(&mut [0]).map(|()| secured)
            });
            // No one listens once the meeting is over.
            results.send((origin, confirmed)).ok();
        });
    }
}

/// Sends the byte that offers a connection, or that keeps it.
fn signal(secured: &mut Secured) -> io::Result<()> {
    secured.writer.write_all(&[1])?;
    secured.writer.flush()
}

/// Why an incoming connection was refused, or `None` if it never tried to be a peer.
fn refusal(cause: &io::Error) -> Option<&'static str> {
    match Mismatch::of(cause) {
        Some(Mismatch::TheirKey) => Some("its key is not one that this job waits for"),
        Some(Mismatch::OurKey) => Some("it expects another key here"),
        None if cause.kind() == NOTHING_SENT => None,
        None => Some("it did not complete the handshake"),
    }
}

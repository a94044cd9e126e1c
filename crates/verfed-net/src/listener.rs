//! A port on which a party accepts its peers. It yields only connections whose key is pinned.
//!
//! It has no thread of its own: each job that waits for a peer polls it. So several jobs can share a port,
//! and each connection goes to the job that has waited longest for that key.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use verfed_core::{Error, Result};

use crate::fingerprint::Fingerprint;
use crate::key::Key;
use crate::proposal::Caller;
use crate::tls::{Identity, Mismatch, TlsConnection};

/// A bound port, with this party's key and the keys that may connect to it.
pub struct Listener {
    socket: TcpListener,
    identity: Identity,
    allowed: Vec<Fingerprint>,
    /// The longest silence in a TLS handshake.
    timeout: Duration,
    state: Arc<Mutex<State>>,
}

/// Lists the addresses to try for listening on `address`.
///
/// A host name may stand for a gateway, or for loopback on the machine itself, so it means every
/// IPv4 interface. A literal address means itself, if it is this machine's.
pub fn bind_addresses(address: String) -> Vec<String> {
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

const IDLE_POLL: Duration = Duration::from_millis(10);
/// The most unfinished handshakes. Past it the oldest is dropped, so idle connections cannot keep a peer out.
const MAX_HANDSHAKES: usize = 64;
/// The error for a connection that ends before its first byte, as a health check's does.
const NOTHING_SENT: ErrorKind = ErrorKind::NotConnected;

/// One job's claim on the connections of some peers, for as long as it waits for them.
pub(crate) struct Subscription<'a> {
    listener: &'a Listener,
    /// The claim itself. The listener holds it weakly, so it ends when it is dropped.
    _subscriber: Arc<Subscriber>,
    incoming: Receiver<Incoming>,
}

/// The outcome of an incoming connection.
pub(crate) enum Incoming {
    Authenticated(TlsConnection),
    Refused { from: SocketAddr, reason: &'static str },
}

#[derive(Default)]
struct State {
    handshakes: VecDeque<Weak<TcpStream>>,
    subscribers: Vec<Weak<Subscriber>>,
}

struct Subscriber {
    peers: Vec<Fingerprint>,
    incoming: Sender<Incoming>,
}

impl Listener {
    /// Binds the first of `addresses` that is this machine's.
    pub fn bind(
        addresses: &[String],
        key: &Key,
        allowed: Vec<Fingerprint>,
        timeout: Duration,
    ) -> Result<Self> {
        Self::bind_as(addresses, Identity::new(key), allowed, timeout)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Tells whether it was bound with this key, and lets all these peers in.
    pub fn serves(&self, key: Fingerprint, peers: &[Fingerprint]) -> bool {
        self.identity.fingerprint() == key && peers.iter().all(|peer| self.allowed.contains(peer))
    }

    /// Accepts a node's connections for as long as `goes_on` is true. It passes on each partner that
    /// connects, or else the address and the reason of a refusal.
    pub fn take_callers(
        &self,
        goes_on: impl Fn() -> bool,
        mut take: impl FnMut(Result<Caller, (SocketAddr, &'static str)>),
    ) {
        let subscription = self.subscribe(self.allowed.clone());
        while goes_on() {
            let pause = if self.accept() { Duration::ZERO } else { IDLE_POLL };
            match subscription.incoming.recv_timeout(pause) {
                Ok(Incoming::Authenticated(connection)) => take(Ok(Caller(connection))),
                Ok(Incoming::Refused { from, reason }) => take(Err((from, reason))),
                Err(_) => {}
            }
        }
    }

    pub(crate) fn bind_as(
        addresses: &[String],
        identity: Identity,
        allowed: Vec<Fingerprint>,
        timeout: Duration,
    ) -> Result<Self> {
        let mut bound = TcpListener::bind(&addresses[0]);
        for address in &addresses[1..] {
            // The next address is tried only if this one is not this machine's. A port in use is an error.
            if bound.as_ref().is_err_and(|cause| cause.kind() != ErrorKind::AddrInUse) {
                bound = TcpListener::bind(address);
            }
        }
        let socket = bound.and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        let socket =
            socket.map_err(|cause| Error::own(format!("cannot listen on {}: {cause}", addresses[0])))?;
        Ok(Self { socket, identity, allowed, timeout, state: Arc::default() })
    }

    pub(crate) fn subscribe(&self, peers: Vec<Fingerprint>) -> Subscription<'_> {
        let (sender, incoming) = channel();
        let subscriber = Arc::new(Subscriber { peers, incoming: sender });
        let subscribers = &mut self.state.lock().subscribers;
        subscribers.retain(|earlier| earlier.strong_count() > 0);
        subscribers.push(Arc::downgrade(&subscriber));
        Subscription { listener: self, _subscriber: subscriber, incoming }
    }

    /// Starts the TLS handshake of the next incoming connection, if there is one, on a thread of its own.
    /// Returns whether there was one.
    fn accept(&self) -> bool {
        let Ok((socket, from)) = self.socket.accept() else { return false };
        let socket = Arc::new(socket);
        self.state.lock().track_handshake(&socket);
        let (identity, allowed, timeout) = (self.identity.clone(), self.allowed.clone(), self.timeout);
        let state = self.state.clone();
        thread::spawn(move || {
            let result = authenticate(&socket, &identity, allowed, timeout);
            drop(socket);
            state.lock().deliver(from, result);
        });
        true
    }
}

impl Subscription<'_> {
    /// Returns the next connection for this job, if one is ready. It does not wait.
    pub fn poll(&self) -> Option<Incoming> {
        self.listener.accept();
        self.incoming.try_recv().ok()
    }
}

impl State {
    fn track_handshake(&mut self, socket: &Arc<TcpStream>) {
        self.handshakes.retain(|socket| socket.strong_count() > 0);
        if self.handshakes.len() == MAX_HANDSHAKES
            && let Some(oldest) = self.handshakes.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.shutdown(Shutdown::Both).ok();
        }
        self.handshakes.push_back(Arc::downgrade(socket));
    }

    /// Gives a connection to the job that waits for its key. If none does it is dropped, and the peer dials
    /// again.
    fn deliver(&self, from: SocketAddr, result: io::Result<TlsConnection>) {
        let mut subscribers = self.subscribers.iter().filter_map(Weak::upgrade);
        match result {
            Ok(connection) => {
                if let Some(subscriber) = subscribers.find(|job| job.peers.contains(&connection.peer)) {
                    subscriber.incoming.send(Incoming::Authenticated(connection)).ok();
                }
            }
            Err(cause) => {
                let Some(reason) = refusal(&cause) else { return };
                for subscriber in subscribers {
                    subscriber.incoming.send(Incoming::Refused { from, reason }).ok();
                }
            }
        }
    }
}

fn authenticate(
    socket: &TcpStream,
    identity: &Identity,
    allowed: Vec<Fingerprint>,
    timeout: Duration,
) -> io::Result<TlsConnection> {
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(timeout))?;
    if !matches!(socket.peek(&mut [0]), Ok(1)) {
        return Err(NOTHING_SENT.into());
    }
    identity.accept(socket.try_clone()?, allowed, timeout)
}

/// Says why an incoming connection was refused, or returns `None` if it never tried to be a peer.
fn refusal(cause: &io::Error) -> Option<&'static str> {
    match Mismatch::of(cause) {
        Some(Mismatch::TheirKey) => Some("its key is not one that this job waits for"),
        Some(Mismatch::OurKey) => Some("it expects another key here"),
        None if cause.kind() == NOTHING_SENT => None,
        None => Some("it did not complete the handshake"),
    }
}

//! A party's connections to its peers: typed, bounded messages that never leave it waiting on a failed peer.
//!
//! Sending only queues a message, so work overlaps with the network. Two threads a peer move the
//! bytes (`io_threads`), over TLS or, in tests, in memory.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use verfed_core::format::quoted;
use verfed_core::{Error, Fault, PartyId, Result, Roster};

use crate::frame::{self, Frame};
use crate::io_threads::{self, Connection};
use crate::message::{Array, Item, Message};
use crate::queues::Shared;
use crate::replay::Replay;
use crate::terms::Terms;

/// A hook that sees, and may alter, each message that a party receives: its sender, name and bytes.
pub type Tap = Box<dyn FnMut(PartyId, &'static str, &mut [u8]) + Send>;

/// A party's connections to its peers. Dropping a link that was not [`close`](crate::close)d tells the peers
/// that this party has failed.
pub struct Link {
    me: PartyId,
    roster: Roster,
    pub(crate) shared: Arc<Shared>,
    traffic: Traffic,
    /// The message that the last round waited for, and whether anything has been sent since.
    last_round: (&'static str, bool),
    /// The coordinator's terms, if they were read ahead of the handshake.
    pub(crate) early_terms: Option<Terms>,
    /// Whether this party is a node, which tells its partner the names of its rules.
    pub(crate) is_node: bool,
    /// Whether a node has asked for the common ids to be counted before any is disclosed.
    pub counts_first: bool,
    /// Whether the link broke after this party's commit, so that the coordinator may not know of that.
    pub is_unconfirmed: bool,
    pub tap: Option<Tap>,
    pub replay: Option<Replay>,
}

/// The bytes, rounds and waiting time of one link.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// The bytes of the messages sent, with their framing; heartbeats and TLS records are not counted.
    pub sent: u64,
    pub received: u64,
    /// The number of times that this party sent something and then waited for a new kind of message.
    pub rounds: u64,
    pub waited: Duration,
}

/// The longest wait for the peers to answer a closing frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

impl Link {
    /// Makes a link with no peer attached yet.
    pub fn new(roster: Roster, me: PartyId, timeout: Duration) -> Self {
        let shared = Arc::new(Shared::new(roster.clone(), timeout));
        Self {
            me,
            roster,
            shared,
            traffic: Traffic::default(),
            last_round: ("", false),
            early_terms: None,
            is_node: false,
            counts_first: false,
            is_unconfirmed: false,
            tap: None,
            replay: None,
        }
    }

    /// Makes a link with no connection, which plays back `received` and keeps what is sent.
    pub fn replaying(roster: Roster, me: PartyId, received: Vec<u8>) -> Self {
        let mut link = Self::new(roster, me, Duration::ZERO);
        link.replay = Some(Replay::new(received));
        link
    }

    /// Makes a link of the same party with no peer attached, for connecting again.
    pub fn unconnected_copy(&self) -> Self {
        Self::new(self.roster().clone(), self.me, self.shared.timeout)
    }

    pub fn me(&self) -> PartyId {
        self.me
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    /// Changes which of the same parties take part in the next steps, and returns the roster that it had.
    pub fn replace_roster(&mut self, roster: Roster) -> Roster {
        std::mem::replace(&mut self.roster, roster)
    }

    pub fn coordinator(&self) -> PartyId {
        self.roster().coordinator()
    }

    pub fn is_coordinator(&self) -> bool {
        self.me == self.coordinator()
    }

    pub fn peers(&self) -> Vec<PartyId> {
        self.roster().peers_of(self.me)
    }

    /// Tells whether the coordinator has connected and sent its terms, and waits for this party's.
    pub fn awaits_handshake(&self) -> bool {
        self.early_terms.is_some()
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Lets the next wait count as a round, even if it is for the same kind of message as the last. Such
    /// waits are otherwise taken for the chunks of one stream.
    pub fn begin_round(&mut self) {
        self.last_round.0 = "";
    }

    /// Counts another link's bytes and rounds as this one's.
    pub fn add_traffic(&mut self, other: Traffic) {
        self.traffic.sent += other.sent;
        self.traffic.received += other.received;
        self.traffic.rounds += other.rounds;
    }

    /// Watches a flag that stops the job. Once it is set, the next message fails, and any wait within a
    /// second.
    pub fn stop_when(&mut self, flag: &Arc<AtomicBool>) {
        self.shared.lock().stop = flag.clone();
    }

    /// Fails if the job has stopped or a peer has left. It is for a party with nothing to send or receive.
    pub fn check(&self) -> Result<()> {
        let state = self.shared.lock();
        for peer in self.peers() {
            self.shared.check_alive(&state, peer)?;
        }
        Ok(())
    }

    /// Ends a link that has no job to finish.
    pub fn disconnect(&mut self) {
        self.shared.close(Frame::Bye, CLOSE_TIMEOUT);
    }

    /// Returns the processor time of the threads that move this link's bytes.
    pub fn cpu_time(&self) -> Duration {
        self.shared.lock().cpu_time
    }

    pub fn send<T: Serialize>(&mut self, to: PartyId, kind: Message<T>, value: &T) -> Result<()> {
        self.send_bytes(to, kind.name, &postcard::to_stdvec(value).expect("messages are plain data"))
    }

    pub fn send_array<T: Item>(&mut self, to: PartyId, kind: Array<T>, items: &[T]) -> Result<()> {
        self.send_bytes(to, kind.name, bytemuck::cast_slice(items))
    }

    /// Sends bits eight to a byte, the first in the lowest bit.
    pub fn send_bits(&mut self, to: PartyId, kind: Array<u8>, bits: &[bool]) -> Result<()> {
        let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
        self.send_array(to, kind, &bits.chunks(8).map(byte).collect::<Vec<_>>())
    }

    /// Sends a message from the coordinator to every other party with a table.
    pub fn broadcast<T: Serialize>(&mut self, kind: Message<T>, value: &T) -> Result<()> {
        for to in self.roster().coordinated_parties() {
            self.send(to, kind, value)?;
        }
        Ok(())
    }

    /// Sends an array from the coordinator to every other party with a table.
    pub fn broadcast_array<T: Item>(&mut self, kind: Array<T>, items: &[T]) -> Result<()> {
        for to in self.roster().coordinated_parties() {
            self.send_array(to, kind, items)?;
        }
        Ok(())
    }

    pub fn receive<T: DeserializeOwned>(&mut self, from: PartyId, kind: Message<T>) -> Result<T> {
        let length = self.receive_start(from, kind.name, |length| length <= kind.max_bytes)?;
        let mut bytes = vec![0; length];
        self.receive_body(from, kind.name, &mut bytes)?;
        match postcard::take_from_bytes(&bytes) {
            Ok((value, [])) => Ok(value),
            _ => Err(self.violation(from, format!("a malformed `{}`", kind.name))),
        }
    }

    /// Receives exactly `count` items. That comes from this party's own sizes, or from checked ones.
    pub fn receive_array<T: Item>(&mut self, from: PartyId, kind: Array<T>, count: usize) -> Result<Vec<T>> {
        self.receive_start(from, kind.name, |length| length == count * size_of::<T>())?;
        let mut items = bytemuck::zeroed_vec(count);
        self.receive_body(from, kind.name, bytemuck::cast_slice_mut(&mut items))?;
        if !items.iter().all(T::is_valid) {
            return Err(self.violation(from, format!("a malformed `{}`", kind.name)));
        }
        Ok(items)
    }

    /// Receives exactly `count` bits from [`send_bits`](Self::send_bits).
    pub fn receive_bits(&mut self, from: PartyId, kind: Array<u8>, count: usize) -> Result<Vec<bool>> {
        let bytes = self.receive_array(from, kind, count.div_ceil(8))?;
        Ok((0..count).map(|place| bytes[place / 8] >> (place % 8) & 1 == 1).collect())
    }

    /// Receives `count` distinct indices below `bound`.
    pub fn receive_order(
        &mut self,
        from: PartyId,
        kind: Array<u32>,
        count: usize,
        bound: usize,
    ) -> Result<Vec<usize>> {
        let order: Vec<_> =
            self.receive_array(from, kind, count)?.into_iter().map(|index| index as usize).collect();
        let mut free = vec![true; bound];
        if !order.iter().all(|&index| free.get_mut(index).is_some_and(std::mem::take)) {
            return Err(self.violation(from, format!("a repeated or unknown row in `{}`", kind.name)));
        }
        Ok(order)
    }

    /// Fails the link, and returns the error, for something that a peer sent and the protocol does not allow.
    pub fn violation(&self, from: PartyId, what: impl Display) -> Error {
        self.shared.fail(from, self.shared.violation(from, what))
    }

    /// Tells the peers that the job has failed or was interrupted, and at which party. They learn nothing of
    /// why, but for the name of a node's rule.
    pub fn abort(&mut self, error: &Error) {
        let failed = self.shared.lock().failure.as_ref().map(|failure| failure.party);
        let party = failed.filter(|_| error.fault() != Fault::Own).unwrap_or(self.me).index() as u8;
        let rule = error.rule().filter(|_| self.is_node).unwrap_or_default();
        let frame =
            if error.is_interruption() { Frame::Interrupt(party) } else { Frame::Abort(party, rule.into()) };
        self.shared.close(frame, CLOSE_TIMEOUT);
    }

    pub(crate) fn attach(&mut self, peer: PartyId, connection: Connection) {
        io_threads::start(&self.shared, peer, connection);
    }

    fn send_bytes(&mut self, to: PartyId, name: &'static str, bytes: &[u8]) -> Result<()> {
        if let Some(replay) = &mut self.replay {
            Replay::write(name, bytes, &mut replay.sent);
            return Ok(());
        }
        let frames = Frame::split(name, bytes);
        self.traffic.sent += frames.iter().map(Frame::size).sum::<usize>() as u64;
        self.last_round.1 = true;
        self.timed_wait(|shared| shared.enqueue(to, frames))
    }

    fn receive_start(
        &mut self,
        from: PartyId,
        due: &'static str,
        fits: impl Fn(usize) -> bool,
    ) -> Result<usize> {
        if self.last_round.1 && self.last_round.0 != due {
            self.traffic.rounds += 1;
            self.last_round = (due, false);
        }
        match self.receive_frame(from)? {
            Frame::Start { name, .. } if name != due => {
                Err(self.violation(from, format!("{} where `{due}` was due", quoted(&name))))
            }
            Frame::Start { length, .. } => usize::try_from(length)
                .ok()
                .filter(|&length| fits(length))
                .ok_or_else(|| self.violation(from, format!("`{due}` in the wrong size, {length} bytes"))),
            _ => Err(self.violation(from, format!("stray bytes where `{due}` was due"))),
        }
    }

    fn receive_body(&mut self, from: PartyId, name: &'static str, body: &mut [u8]) -> Result<()> {
        for part in body.chunks_mut(frame::MAX_PAYLOAD) {
            match self.receive_frame(from)? {
                Frame::Part(bytes) if bytes.len() == part.len() => part.copy_from_slice(&bytes),
                _ => return Err(self.violation(from, format!("a broken `{name}`"))),
            }
        }
        if let Some(tap) = &mut self.tap {
            tap(from, name, body);
        }
        Ok(())
    }

    fn receive_frame(&mut self, from: PartyId) -> Result<Frame> {
        let frame = match self.replay.as_mut().map(Replay::next_frame) {
            Some(frame) => frame.ok_or_else(|| self.violation(from, "no whole message"))?,
            None => self.timed_wait(|shared| shared.dequeue(from))?,
        };
        self.traffic.received += frame.size() as u64;
        Ok(frame)
    }

    fn timed_wait<T>(&mut self, wait: impl FnOnce(&Shared) -> T) -> T {
        let start = Instant::now();
        let result = wait(&self.shared);
        self.traffic.waited += start.elapsed();
        result
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.abort(&Error::own(""));
    }
}

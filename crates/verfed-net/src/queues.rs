//! The queues between a party and its I/O threads, and the rules for waiting on them.
//!
//! A sender may be at most one window ahead of what its receiver has taken. So the reading thread never waits
//! for room, always sees heartbeats and aborts, and a peer cannot fill the memory. One failure, on any
//! connection, ends every wait.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use verfed_core::{Error, PartyId, Result, Roster};

use crate::frame::Frame;

/// The number of messages that a party may send before it must receive, if its peer is doing the same.
pub const LOOKAHEAD: usize = 3;

/// The most bytes that may be sent to a peer and not yet credited back.
pub(super) const WINDOW: usize = 16 << 20;

/// The part of a link that the party's own thread shares with the I/O threads.
pub(super) struct Shared {
    pub roster: Roster,
    pub timeout: Duration,
    state: Mutex<State>,
    /// The signal that wakes the party's own thread.
    for_party: Condvar,
    /// The signal that wakes the writing threads.
    for_writers: Condvar,
}

pub(super) struct State {
    peers: Vec<Queues>,
    pub failure: Option<Failure>,
    /// The peer that the party last waited for, to connect or to send.
    pub awaited: Option<PartyId>,
    /// The frame that ends every connection, once the party has chosen it.
    closing_frame: Option<Frame>,
    pub cpu_time: Duration,
    pub stop: Arc<AtomicBool>,
    running_threads: usize,
    shutdowns: Vec<Box<dyn FnOnce() + Send>>,
}

pub(super) struct Failure {
    pub party: PartyId,
    pub error: Error,
}

#[derive(Default)]
struct Queues {
    outbox: VecDeque<Frame>,
    unstarted_messages: usize,
    /// The bytes sent, and not yet credited back.
    in_flight: usize,
    inbox: VecDeque<Frame>,
    /// The bytes received, and not yet credited back.
    uncredited: usize,
    /// The part of `uncredited` that the party has taken.
    taken: usize,
    ended: bool,
}

impl Shared {
    pub fn new(roster: Roster, timeout: Duration) -> Self {
        let peers = roster.ids().map(|_| Queues::default()).collect();
        let state = State {
            peers,
            failure: None,
            awaited: None,
            closing_frame: None,
            cpu_time: Duration::ZERO,
            stop: Arc::default(),
            running_threads: 0,
            shutdowns: Vec::new(),
        };
        Self {
            roster,
            timeout,
            state: Mutex::new(state),
            for_party: Condvar::new(),
            for_writers: Condvar::new(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn violation(&self, party: PartyId, what: impl Display) -> Error {
        Error::peer(format!("{} sent {what}", self.roster.name(party)))
    }

    /// Records the first failure, and hands the error back.
    pub fn fail(&self, party: PartyId, error: Error) -> Error {
        self.lock().failure.get_or_insert_with(|| Failure { party, error: error.clone() });
        self.for_party.notify_all();
        error
    }

    /// Queues a message's frames, waiting while more than [`LOOKAHEAD`] others have yet to start.
    pub fn enqueue(&self, to: PartyId, message: Vec<Frame>) -> Result<()> {
        let mut state = self.lock();
        loop {
            self.check_alive(&state, to)?;
            let queues = &mut state.peers[to.index()];
            if queues.unstarted_messages <= LOOKAHEAD {
                queues.unstarted_messages += 1;
                queues.outbox.extend(message);
                self.for_writers.notify_all();
                return Ok(());
            }
            self.for_party.wait(&mut state);
        }
    }

    /// Waits for a peer's next frame. What arrived before a failure is still delivered: it may be the reason
    /// for that failure.
    pub fn dequeue(&self, from: PartyId) -> Result<Frame> {
        let mut state = self.lock();
        state.awaited = Some(from);
        loop {
            let queues = &mut state.peers[from.index()];
            if let Some(frame) = queues.inbox.pop_front() {
                queues.taken += frame.cost();
                if queues.owes_credit() {
                    self.for_writers.notify_all();
                }
                return Ok(frame);
            }
            self.check_alive(&state, from)?;
            self.for_party.wait(&mut state);
        }
    }

    /// Sends what is queued and then `closing_frame`, and disconnects once the peers have answered it.
    pub fn close(&self, closing_frame: Frame, timeout: Duration) {
        let mut state = self.lock();
        state.closing_frame.get_or_insert(closing_frame);
        self.for_writers.notify_all();
        self.for_party.wait_while_for(&mut state, |state| state.is_open(), timeout);
        for shut_down in state.shutdowns.drain(..) {
            shut_down();
        }
    }

    pub fn threads_started(&self, shut_down: Box<dyn FnOnce() + Send>) {
        let mut state = self.lock();
        state.running_threads += 2;
        state.shutdowns.push(shut_down);
    }

    pub fn thread_stopped(&self) {
        self.lock().running_threads -= 1;
        self.for_party.notify_all();
    }

    /// Waits for the next frame to write, or returns a heartbeat if `interval` passes without another.
    pub fn next_to_write(&self, to: PartyId, interval: Duration) -> Frame {
        let deadline = Instant::now() + interval;
        let mut state = self.lock();
        loop {
            let closing_frame = state.closing_frame.clone();
            let queues = &mut state.peers[to.index()];
            if queues.ended {
                return closing_frame.unwrap_or(Frame::Bye);
            }
            if queues.owes_credit() {
                queues.uncredited -= queues.taken;
                return Frame::Credit(std::mem::take(&mut queues.taken) as u32);
            }
            if queues.outbox.front().is_some_and(|frame| queues.in_flight + frame.cost() <= WINDOW) {
                let frame = queues.outbox.pop_front().expect("the front was just seen");
                queues.in_flight += frame.cost();
                if matches!(frame, Frame::Start { .. }) {
                    queues.unstarted_messages -= 1;
                    self.for_party.notify_all();
                }
                return frame;
            }
            match closing_frame {
                Some(Frame::Bye) if !queues.outbox.is_empty() => {}
                Some(closing_frame) => return closing_frame,
                None => {}
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                // Nothing else would wake a party that waits on a busy peer and is asked to stop.
                self.for_party.notify_all();
                return Frame::Heartbeat;
            };
            self.for_writers.wait_for(&mut state, left);
        }
    }

    /// Queues a message's frame. Returns false if the peer has overrun its window.
    pub fn deliver(&self, from: PartyId, frame: Frame) -> bool {
        let queues = &mut self.lock().peers[from.index()];
        queues.uncredited += frame.cost();
        queues.inbox.push_back(frame);
        self.for_party.notify_all();
        queues.uncredited <= WINDOW
    }

    pub fn credit(&self, from: PartyId, bytes: usize) {
        let queues = &mut self.lock().peers[from.index()];
        queues.in_flight = queues.in_flight.saturating_sub(bytes);
        self.for_writers.notify_all();
    }

    /// Records that nothing more will come from this peer.
    pub fn end(&self, from: PartyId) {
        self.lock().peers[from.index()].ended = true;
        self.for_party.notify_all();
        self.for_writers.notify_all();
    }

    pub fn check_alive(&self, state: &State, peer: PartyId) -> Result<()> {
        state.check()?;
        if state.peers[peer.index()].ended {
            return Err(Error::peer(format!("{} left before the job was done", self.roster.name(peer))));
        }
        Ok(())
    }
}

impl State {
    pub fn check(&self) -> Result<()> {
        match &self.failure {
            _ if self.stop.load(Ordering::Relaxed) => Err(Error::own("stopped on request")),
            Some(failure) => Err(failure.error.clone()),
            None => Ok(()),
        }
    }

    fn is_open(&self) -> bool {
        self.running_threads > 0 && !self.shutdowns.is_empty()
    }
}

impl Queues {
    fn owes_credit(&self) -> bool {
        self.taken >= WINDOW / 8
    }
}

//! A link with no connection: it plays back what the peers have sent so far, and keeps what is sent.
//!
//! With a repeatable generator, this lets a protocol be run in turns, and again after a crash.

use std::collections::VecDeque;

use crate::frame::Frame;

/// The recorded frames that a link reads, and those that it sends, in place of a connection.
pub struct Replay {
    /// The frames of all peers, in the order in which the party takes them.
    unread: VecDeque<u8>,
    pub sent: Vec<u8>,
    /// Whether the party went on to wait for more.
    pub ran_out: bool,
}

impl Replay {
    pub(crate) fn new(received: Vec<u8>) -> Self {
        Self { unread: received.into(), sent: Vec::new(), ran_out: false }
    }

    /// Appends one message's frames to `out`, in the form that a replay reads.
    pub fn write(name: &str, message: &[u8], out: &mut Vec<u8>) {
        for frame in Frame::split(name, message) {
            frame.write(out).expect("memory takes any bytes");
        }
    }

    /// Takes the next frame. Returns `None` at the end, and for bytes that are no frame.
    pub(super) fn next_frame(&mut self) -> Option<Frame> {
        self.ran_out = self.unread.is_empty();
        Frame::read(&mut self.unread).ok()?
    }
}

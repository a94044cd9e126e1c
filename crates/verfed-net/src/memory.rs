//! Connections in memory, under the same I/O threads as real ones.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use verfed_core::Roster;

use crate::io_threads::Connection;
use crate::link::Link;

/// Makes every party's link, already connected.
pub fn connect(roster: &Roster, timeout: Duration) -> Vec<Link> {
    let mut links: Vec<_> = roster.ids().map(|me| Link::new(roster.clone(), me, timeout)).collect();
    let coordinator = roster.coordinator();
    for peer in roster.peers_of(coordinator) {
        let [near, far] = pair(timeout);
        links[coordinator.index()].attach(peer, near);
        links[peer.index()].attach(coordinator, far);
    }
    links
}

pub(super) fn pair(timeout: Duration) -> [Connection; 2] {
    let ((to_far, from_near), (to_near, from_far)) = (channel(), channel());
    [(to_far, from_far), (to_near, from_near)].map(|(sender, receiver)| Connection {
        reader: Box::new(ChannelReader { receiver, unread: VecDeque::new(), timeout }),
        writer: Box::new(ChannelWriter(sender)),
        shut_down: Box::new(|| {}),
    })
}

struct ChannelReader {
    receiver: Receiver<Vec<u8>>,
    unread: VecDeque<u8>,
    timeout: Duration,
}

struct ChannelWriter(Sender<Vec<u8>>);

impl Read for ChannelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = match self.receiver.recv_timeout(self.timeout) {
                Ok(bytes) => bytes.into(),
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::TimedOut.into()),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            };
        }
        self.unread.read(buffer)
    }
}

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.into()).map(|()| bytes.len()).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

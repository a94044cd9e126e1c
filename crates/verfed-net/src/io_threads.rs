//! The two threads that move frames between a connection and its queues.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cpu_time::ThreadTime;
use verfed_core::{Error, PartyId};

use crate::frame::Frame;
use crate::queues::Shared;
use crate::refusal::refusal;

/// The two directions of a byte stream to one peer.
pub(super) struct Connection {
    /// The incoming bytes. A read fails with `TimedOut` after the link's timeout of silence.
    pub reader: Box<dyn Read + Send>,
    pub writer: Box<dyn Write + Send>,
    /// A call that ends a read or a write that is still waiting.
    pub shut_down: Box<dyn FnOnce() + Send>,
}

/// Starts the reading and the writing thread of one connection.
pub(super) fn start(shared: &Arc<Shared>, peer: PartyId, connection: Connection) {
    let Connection { mut reader, mut writer, shut_down } = connection;
    shared.threads_started(shut_down);
    let (for_reader, for_writer) = (shared.clone(), shared.clone());
    thread::spawn(move || {
        if let Some((party, error)) = read(&for_reader, peer, &mut reader) {
            for_reader.fail(party, error);
        }
        for_reader.end(peer);
        for_reader.thread_stopped();
    });
    thread::spawn(move || {
        write(&for_writer, peer, &mut writer);
        for_writer.thread_stopped();
    });
}

/// Reads to the end of the connection, and returns who failed and how, if anyone did.
fn read(shared: &Shared, peer: PartyId, reader: &mut dyn Read) -> Option<(PartyId, Error)> {
    let name = shared.roster.name(peer);
    let mut clock = ThreadTime::now();
    loop {
        let error = match Frame::read(reader) {
            Ok(Some(Frame::Bye)) => return None,
            Ok(Some(Frame::Heartbeat)) => None,
            Ok(Some(Frame::Credit(bytes))) => {
                shared.credit(peer, bytes as usize);
                None
            }
            Ok(Some(Frame::Abort(index, rule))) => return Some(aborted(shared, peer, index, &rule)),
            Ok(Some(Frame::Interrupt(index))) => return Some(interrupted(shared, peer, index)),
            Ok(Some(frame)) => {
                (!shared.deliver(peer, frame)).then(|| shared.violation(peer, "more than it had room for"))
            }
            Ok(None) => Some(shared.violation(peer, "bytes that are not Verfed's")),
            Err(cause) => Some(Error::interruption(match cause.kind() {
                ErrorKind::TimedOut | ErrorKind::WouldBlock => {
                    format!(
                        "{name} has been silent for {} s, so it or the network is down",
                        shared.timeout.as_secs_f64()
                    )
                }
                ErrorKind::UnexpectedEof => format!("{name} closed the connection before the job was done"),
                _ => format!("the connection to {name} broke: {cause}"),
            })),
        };
        if let Some(error) = error {
            return Some((peer, error));
        }
        add_cpu_time(shared, &mut clock);
    }
}

fn aborted(shared: &Shared, peer: PartyId, failed_party: u8, rule: &str) -> (PartyId, Error) {
    let failed_party = shared.roster.ids().nth(failed_party.into()).unwrap_or(peer);
    let name = shared.roster.name(peer);
    if !rule.is_empty() {
        return (peer, refusal(name, rule, "its log has the particulars"));
    }
    let message = if failed_party == peer {
        format!("{name} stopped on an error; its own log says why")
    } else {
        format!("{name} stopped the job because of {}", shared.roster.name(failed_party))
    };
    (failed_party, Error::peer(message))
}

fn interrupted(shared: &Shared, peer: PartyId, gone: u8) -> (PartyId, Error) {
    let gone = shared.roster.ids().nth(gone.into()).unwrap_or(peer);
    let name = shared.roster.name(peer);
    let message = if gone == peer {
        format!("{name} is shutting down")
    } else {
        format!("{name} has lost its connection to {}", shared.roster.name(gone))
    };
    (gone, Error::interruption(message))
}

/// Writes frames up to the closing one. A failed write is not reported: the reader sees the same break, after
/// any closing frame from the peer.
fn write(shared: &Shared, peer: PartyId, writer: &mut dyn Write) {
    let interval = (shared.timeout / 4).min(Duration::from_secs(1));
    let mut clock = ThreadTime::now();
    loop {
        let frame = shared.next_to_write(peer, interval);
        let written = frame.write(writer).and_then(|()| writer.flush());
        if written.is_err() || matches!(frame, Frame::Abort(..) | Frame::Interrupt(_) | Frame::Bye) {
            return;
        }
        add_cpu_time(shared, &mut clock);
    }
}

/// Adds this thread's processor time since `clock` to the link's, and restarts `clock`.
fn add_cpu_time(shared: &Shared, clock: &mut ThreadTime) {
    let before = std::mem::replace(clock, ThreadTime::now());
    shared.lock().cpu_time += clock.duration_since(before);
}

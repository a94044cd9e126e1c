//! The units on the wire: a kind byte, a little-endian 32-bit length, and a payload.

use std::io::{self, ErrorKind, Read, Write};

pub(super) const MAX_PAYLOAD: usize = 1 << 16;
const HEADER: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Frame {
    /// The start of a message. Its parts follow, each full but the last.
    Start {
        name: String,
        length: u64,
    },
    Part(Vec<u8>),
    /// The number of bytes that the sender has taken off its queue, so as many more may come.
    Credit(u32),
    Heartbeat,
    /// The index of the party at which the job has failed, and the name of a node's rule if that is why.
    Abort(u8, String),
    /// The index of a party that has gone and may return. The sender will connect again.
    Interrupt(u8),
    /// The last frame of a sender that has finished, and closes the connection.
    Bye,
}

impl Frame {
    /// Cuts a message into its start and its parts.
    pub fn split(name: &str, message: &[u8]) -> Vec<Self> {
        let start = Self::Start { name: name.into(), length: message.len() as u64 };
        std::iter::once(start)
            .chain(message.chunks(MAX_PAYLOAD).map(|part| Self::Part(part.into())))
            .collect()
    }

    /// Returns the length on the wire of a message's frame, and 0 for any other.
    pub fn size(&self) -> usize {
        match self {
            Self::Start { name, .. } => HEADER + 8 + name.len(),
            Self::Part(bytes) => HEADER + bytes.len(),
            _ => 0,
        }
    }

    /// Returns the credit that a message's frame uses. An empty one takes memory too.
    pub fn cost(&self) -> usize {
        self.size() + 64
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut emit = |kind: u8, first: &[u8], second: &[u8]| {
            let length = (first.len() + second.len()) as u32;
            out.write_all(&[&[kind], &length.to_le_bytes()[..], first].concat())?;
            out.write_all(second)
        };
        match self {
            Self::Start { name, length } => emit(1, &[&length.to_le_bytes(), name.as_bytes()].concat(), &[]),
            Self::Part(bytes) => emit(2, &[], bytes),
            Self::Credit(bytes) => emit(3, &bytes.to_le_bytes(), &[]),
            Self::Heartbeat => emit(4, &[], &[]),
            Self::Abort(party, rule) => emit(5, &[*party], rule.as_bytes()),
            Self::Interrupt(party) => emit(7, &[*party], &[]),
            Self::Bye => emit(6, &[], &[]),
        }
    }

    /// Reads one frame. Returns `Ok(None)` for bytes that are no frame.
    pub fn read(input: &mut dyn Read) -> io::Result<Option<Self>> {
        let mut header = [0; HEADER];
        input.read_exact(&mut header)?;
        let [kind, length @ ..] = header;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_PAYLOAD {
            return Ok(None);
        }
        let mut payload = Vec::with_capacity(length);
        if input.take(length as u64).read_to_end(&mut payload)? < length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(match (kind, &payload[..]) {
            (1, _) => payload.split_first_chunk().and_then(|(length, name)| {
                Some(Self::Start {
                    name: str::from_utf8(name).ok()?.into(),
                    length: u64::from_le_bytes(*length),
                })
            }),
            (2, _) => Some(Self::Part(payload)),
            (3, &[a, b, c, d]) => Some(Self::Credit(u32::from_le_bytes([a, b, c, d]))),
            (4, []) => Some(Self::Heartbeat),
            (5, [party, rule @ ..]) => str::from_utf8(rule).ok().map(|rule| Self::Abort(*party, rule.into())),
            (7, &[party]) => Some(Self::Interrupt(party)),
            (6, []) => Some(Self::Bye),
            _ => None,
        })
    }
}

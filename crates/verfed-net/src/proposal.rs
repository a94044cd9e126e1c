//! What comes before a link to a node: the partner proposes a run, and the node gives its verdict.
//!
//! ```text
//! partner → node   proposal   the run, in bytes that mean nothing here
//! node → partner   verdict    that the run must wait, again twice a second; then that it is accepted or refused
//! ```

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use verfed_core::PartyId;
use verfed_core::format::printable;

use crate::fingerprint::Fingerprint;
use crate::key::Key;
use crate::link::Link;
use crate::offer::{self, NODE_OFFER};
use crate::tls::{Identity, TlsConnection};

/// The most bytes of a proposal or a verdict.
const MAX_BYTES: usize = 1 << 16;
/// The shortest timeout for a node's verdict, however short the link's own is.
const MIN_VERDICT_TIMEOUT: Duration = Duration::from_secs(3);

/// A node's answer to a proposal.
#[derive(Deserialize, Serialize)]
pub enum Verdict {
    /// The run waits for this.
    Waiting(String),
    Accepted {
        counts_first: bool,
    },
    Refused {
        rule: String,
        why: String,
    },
}

/// A node's connection to a partner that has yet to get its verdict.
pub struct Caller(pub(crate) TlsConnection);

impl Caller {
    /// Connects a node that does not listen to a partner that does.
    pub fn dial(key: &Key, address: &str, partner: Fingerprint, timeout: Duration) -> io::Result<Self> {
        offer::dial(&Identity::new(key), address, partner, timeout).map(Self)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.0.peer
    }

    /// Says that this party is a node, and reads what the partner proposes.
    pub fn proposal(&mut self) -> io::Result<Vec<u8>> {
        offer::send_byte(&mut self.0, NODE_OFFER)?;
        self.0.reader.read_exact(&mut [0])?;
        read(&mut self.0)
    }

    pub fn answer(&mut self, verdict: &Verdict) -> io::Result<()> {
        write(&mut self.0, &postcard::to_stdvec(verdict).expect("a verdict is plain data"))
    }

    /// Accepts the proposal, and makes this the link's connection to `partner`.
    pub fn accept(mut self, link: &mut Link, partner: PartyId) -> io::Result<()> {
        self.answer(&Verdict::Accepted { counts_first: link.counts_first })?;
        self.0.set_timeout(link.shared.timeout)?;
        link.is_node = true;
        link.attach(partner, self.0.into());
        Ok(())
    }
}

/// Proposes a run, and returns the last verdict. `on_wait` gets each earlier one, and says whether to go on.
pub(crate) fn propose(
    connection: &mut TlsConnection,
    proposal: &[u8],
    timeout: Duration,
    on_wait: impl Fn(String) -> bool,
) -> io::Result<Verdict> {
    write(connection, proposal)?;
    connection.set_timeout(timeout.max(MIN_VERDICT_TIMEOUT))?;
    loop {
        match postcard::from_bytes(&read(connection)?).map_err(io::Error::other)? {
            Verdict::Waiting(what) if on_wait(printable(&what)) => {}
            verdict => return connection.set_timeout(timeout).map(|()| verdict),
        }
    }
}

fn write(connection: &mut TlsConnection, bytes: &[u8]) -> io::Result<()> {
    connection.writer.write_all(&[&(bytes.len() as u32).to_le_bytes(), bytes].concat())?;
    connection.writer.flush()
}

/// Reads a proposal or a verdict. One that is too long is cut, and so cannot be parsed.
fn read(connection: &mut TlsConnection) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    connection.reader.read_exact(&mut length)?;
    let mut bytes = vec![0; (u32::from_le_bytes(length) as usize).min(MAX_BYTES)];
    connection.reader.read_exact(&mut bytes).map(|()| bytes)
}

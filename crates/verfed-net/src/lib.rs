//! Connections between parties: keys, mutual TLS, and typed messages of bounded size.
//!
//! A [`Connector`] dials peers, or takes them from a [`Listener`], and attaches them to a [`Link`]. A job
//! then runs between a [`handshake`] and a [`close`]. Nothing here knows what the messages mean.

mod connector;
mod fingerprint;
mod frame;
mod handshake;
mod io_threads;
mod key;
mod link;
mod listener;
pub mod memory;
mod message;
mod monitor;
mod offer;
mod proposal;
mod queues;
mod refusal;
mod replay;
mod settings;
mod terms;
#[cfg(test)]
mod tests;
mod tls;
mod transcript;

pub use connector::{Connector, Inbound, Peer, loopback};
pub use fingerprint::Fingerprint;
pub use handshake::{Closed, MODELS_RULE, RunId, WIRE_FORMAT, close, handshake, model_at_coordinator};
pub use key::{Key, LedgerRecord, Signature, Simulated};
pub use link::{Link, Traffic};
pub use listener::{Listener, bind_addresses};
pub use message::{Array, Item, Message};
pub use monitor::Monitor;
pub use proposal::{Caller, Verdict};
pub use queues::LOOKAHEAD;
pub use replay::Replay;
pub use settings::LinkSettings;
pub use terms::Terms;
pub use transcript::{Recorder, Transcript};

//! A record of the messages that one party received.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::link::Link;

/// The name and bytes of each message that a party received, in order.
#[derive(Clone, Default, PartialEq)]
pub struct Transcript(pub Vec<(&'static str, Vec<u8>)>);

/// A handle on a transcript that grows for as long as its tap is on the link.
pub struct Recorder(Arc<Mutex<Transcript>>);

impl Recorder {
    /// Replaces the link's tap with one that records every message.
    pub fn attach(link: &mut Link) -> Self {
        let transcript = Arc::new(Mutex::new(Transcript::default()));
        let shared = transcript.clone();
        link.tap = Some(Box::new(move |_, name, bytes| {
            shared.lock().0.push((name, bytes.to_vec()));
        }));
        Self(transcript)
    }

    /// Returns what has been recorded, and starts afresh.
    pub fn take(&self) -> Transcript {
        std::mem::take(&mut self.0.lock())
    }
}

impl Transcript {
    /// Lists the bytes of each message with this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |message| message.0 == name).map(|message| &message.1[..])
    }
}

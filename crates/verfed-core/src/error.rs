//! Errors, sorted by who must act.

use std::fmt::{self, Display};
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words for the person who runs this party.
///
/// The message may quote this party's own files. It is never sent to another party.
#[derive(Clone, Debug)]
pub struct Error {
    fault: Fault,
    message: String,
    /// Every party has stopped at the same step of a fit, so their link can carry another.
    ends_only_the_fit: bool,
}

/// Where an error comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// This party's command, job, data or disk.
    Own,
    /// Another party stopped, or sent what the protocol does not allow.
    Peer,
    /// Another party could not be reached, or the connection broke.
    Network,
}

impl Error {
    pub fn fault(&self) -> Fault {
        self.fault
    }
}

// Public for Verfed's own crates, and no part of its API.
#[doc(hidden)]
impl Error {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), ends_only_the_fit: false }
    }

    pub fn own(message: impl Into<String>) -> Self {
        Self::new(Fault::Own, message)
    }

    /// For data and settings that give no model, when every party finds that at the same step.
    pub fn cannot_fit(message: impl Into<String>) -> Self {
        Self { ends_only_the_fit: true, ..Self::own(message) }
    }

    pub fn ends_only_the_fit(&self) -> bool {
        self.ends_only_the_fit
    }

    pub fn peer(message: impl Into<String>) -> Self {
        Self::new(Fault::Peer, message)
    }

    pub fn network(message: impl Into<String>) -> Self {
        Self::new(Fault::Network, message)
    }

    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::own(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::own(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an error that this party must act on.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::own(format!($($message)*)))
    };
}

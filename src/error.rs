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

    pub(crate) fn own(message: impl Into<String>) -> Self {
        failure(Fault::Own, message.into())
    }

    /// For data and settings that give no model, when every party finds that at the same step.
    pub(crate) fn cannot_fit(message: impl Into<String>) -> Self {
        Self { ends_only_the_fit: true, ..Self::own(message) }
    }

    pub(crate) fn ends_only_the_fit(&self) -> bool {
        self.ends_only_the_fit
    }

    pub(crate) fn peer(message: impl Into<String>) -> Self {
        failure(Fault::Peer, message.into())
    }

    pub(crate) fn network(message: impl Into<String>) -> Self {
        failure(Fault::Network, message.into())
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::own(format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::own(format!("cannot write {}: {cause}", path.display()))
    }

    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error from outside the library.
pub fn failure(fault: Fault, message: String) -> Error {
    Error { fault, message, ends_only_the_fit: false }
}

/// Returns an error that this party must act on.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::Error::own(format!($($message)*)))
    };
}
pub(crate) use refuse;

//! Errors, sorted by who must act.

use std::fmt::{self, Display};
use std::path::Path;

/// A result whose error is Verfed's own, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, described in words for the person who runs this party.
///
/// The message may quote this party's own files. It is never sent to another party, unless it is a node's
/// refusal of a proposal, which says nothing of the node's data.
#[derive(Clone, Debug)]
pub struct Error {
    fault: Fault,
    message: String,
    detail: Detail,
}

/// What else a caller may act on.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Detail {
    None,
    /// Every party has stopped at the same step of a fit, so their link can carry another.
    EndsOnlyTheFit,
    /// A link that was up has broken, and connecting again may restore it.
    Interruption,
    /// The rule of this name refuses the run.
    Rule(String),
}

/// The source of an error, which says who must act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// This party's command, job, data or disk.
    Own,
    /// Another party, which stopped or sent what the protocol does not allow.
    Peer,
    /// The network: another party could not be reached, or the connection broke.
    Network,
}

impl Error {
    /// Returns where the error comes from.
    pub fn fault(&self) -> Fault {
        self.fault
    }
}

// Public for Verfed's own crates, and no part of its API.
#[doc(hidden)]
impl Error {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), detail: Detail::None }
    }

    pub fn own(message: impl Into<String>) -> Self {
        Self::new(Fault::Own, message)
    }

    /// Makes the error for data and settings that give no model, when every party finds that at the same
    /// step.
    pub fn cannot_fit(message: impl Into<String>) -> Self {
        Self { detail: Detail::EndsOnlyTheFit, ..Self::own(message) }
    }

    /// Returns whether this is a [`cannot_fit`](Self::cannot_fit), after which the link can carry another
    /// fit.
    pub fn ends_only_the_fit(&self) -> bool {
        self.detail == Detail::EndsOnlyTheFit
    }

    /// Makes the error for a link that was up and has broken.
    pub fn interruption(message: impl Into<String>) -> Self {
        Self { detail: Detail::Interruption, ..Self::network(message) }
    }

    pub fn is_interruption(&self) -> bool {
        self.detail == Detail::Interruption
    }

    /// Names the rule that this error enforces. Once a run has started, a node tells its partner that name
    /// and nothing else of an error.
    pub fn by_rule(self, rule: &str) -> Self {
        Self { detail: Detail::Rule(rule.into()), ..self }
    }

    pub fn rule(&self) -> Option<&str> {
        if let Detail::Rule(rule) = &self.detail { Some(rule) } else { None }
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

    /// Puts a place, such as a file and line, before the message.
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

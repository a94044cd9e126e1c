//! The commands that a party can run.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use verfed_core::format::keyword;

/// A command, as `run.json` and the handshake name it. `allow` can list only those of a deployment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Check,
    Align,
    #[serde(skip_deserializing, rename = "align --count-only")]
    Count,
    Features,
    Train,
    Predict,
    Evaluate,
    Drift,
    Serve,
    #[serde(skip_deserializing)]
    Sweep,
    #[serde(skip_deserializing)]
    Audit,
    #[serde(skip_deserializing)]
    Demo,
}

impl Command {
    /// Returns the subcommand that a user types, which also names its folder and stands in `allow`.
    pub fn subcommand(self) -> Self {
        if self == Self::Count { Self::Align } else { self }
    }

    /// Returns whether `allow` must list it. `check` discloses nothing, and a sweep or an audit stays on one
    /// machine.
    pub fn needs_permission(self) -> bool {
        !matches!(self, Self::Check | Self::Sweep | Self::Audit)
    }

    pub fn involves_arbiter(self) -> bool {
        matches!(self, Self::Check | Self::Train)
    }

    pub fn has_report(self) -> bool {
        !matches!(self, Self::Check | Self::Serve)
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&keyword(self))
    }
}

//! The disclosures that a party refuses unless it names them in `accept`.

use serde::{Deserialize, Serialize};
use verfed_core::Role;

/// A disclosure that cannot be designed away, so that only the party at risk can agree to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    /// A partner may work out labels from the sums that it learns.
    LabelsFromSums,
    /// People who had label privacy are trained on without it.
    TrueLabels,
    /// Another party may work out this party's columns from the sums that it learns.
    ColumnsFromSums,
    /// A feature party's part of a score spells out one of its columns.
    ColumnsFromScores,
    /// The service runs off loopback without TLS.
    PlainHttp,
}

impl Risk {
    /// Returns whether a party of this role has what is at risk, and so can accept it.
    pub(super) fn concerns(self, role: Role) -> bool {
        match self {
            Self::LabelsFromSums | Self::TrueLabels | Self::PlainHttp => role == Role::Label,
            Self::ColumnsFromScores => role == Role::Features,
            Self::ColumnsFromSums => role != Role::Arbiter,
        }
    }
}

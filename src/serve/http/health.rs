//! Whether the service can score, as `/healthz` and `/metrics` report it.

use super::response::Refusal;

/// The state of the partners and of every party's table.
#[derive(Clone, Copy, Default)]
pub struct Health {
    /// Whether every partner is connected and answers.
    pub partners_connected: bool,
    /// The parties that serve earlier rows, because their newest table has a fault.
    pub stale_tables: usize,
    /// The parties that have no table in service.
    pub unavailable_tables: usize,
}

impl Health {
    /// Refuses, with 503, if nothing can be scored.
    pub(super) fn check(self) -> Result<(), Refusal> {
        match self {
            Self { partners_connected: false, .. } => Err(Refusal::disconnected()),
            Self { unavailable_tables: 1.., .. } => Err(Refusal::no_table("a party")),
            _ => Ok(()),
        }
    }
}

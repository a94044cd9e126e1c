//! Whether the service can score, as `/healthz`, `/metrics` and each 503 report it.

use super::response::{Refusal, TableCondition, TableHealth};

/// The state of the partners and of every party's table.
#[derive(Clone, Default)]
pub struct Health {
    pub model_id: String,
    /// The label party's table and, unless there is an outage, each partner's.
    pub tables: Vec<TableHealth>,
    pub outage: Option<Outage>,
}

/// A partner that does not answer.
#[derive(Clone)]
pub struct Outage {
    pub party: String,
    /// The rest of a sentence that starts with its name.
    pub cause: String,
}

impl Health {
    /// Refuses, with 503, if nothing can be scored.
    pub fn check(&self) -> Result<(), Refusal> {
        let (party, cause) = match (&self.outage, self.with(TableCondition::Unavailable).next()) {
            (Some(outage), _) => (&outage.party, &*outage.cause),
            (_, Some(table)) => (&table.party, "has no table in service; its log says why"),
            _ => return Ok(()),
        };
        Err(Refusal {
            party: Some(party.as_str().into()),
            tables: Some(self.tables[..].into()),
            ..Refusal::unavailable(format!("{party} {cause}"))
        })
    }

    /// Returns the 503 for a request that got no answer, though the service may have recovered since.
    pub fn refusal(&self) -> Refusal {
        self.check().err().unwrap_or_else(|| Refusal {
            tables: Some(self.tables[..].into()),
            ..Refusal::unavailable("a partner's answer did not come")
        })
    }

    pub(super) fn with(&self, state: TableCondition) -> impl Iterator<Item = &TableHealth> {
        self.tables.iter().filter(move |table| table.state == state)
    }
}

//! The job file: what the parties agree on, and what each keeps to itself.

mod accept;
mod agreement;
mod align;
mod features;
mod model;
mod privacy;
mod private;
mod roster;
mod source;
mod terms;
#[cfg(test)]
mod tests;
mod values;

use std::path::Path;

pub use accept::Risk;
pub use agreement::Agreement;
pub use align::{AlignHash, AlignProtocol, AlignSettings};
pub use features::{
    BinSettings, Encode, LevelLimit, MAX_LEVELS, Method, PrepareSettings, ScorecardSettings, SelectSettings,
    Trend,
};
pub use model::{Cipher, Kind, MAX_LEAVES, ModelSettings, Optimizer, Protocol};
pub use privacy::{Correction, Epsilon, PrivacySettings};
pub use private::Private;
pub use roster::{MAX_PARTIES, PartyId, Role, Roster};
use source::Source;
pub use terms::{Change, Setting, Terms};

use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;

/// A job file whose agreement has been read and checked.
///
/// A party's `private` table is read only when that party runs.
pub struct Job {
    source: Source,
    pub(crate) agreement: Agreement,
    pub(crate) roster: Roster,
}

impl Job {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    pub(crate) fn private(&self, party: PartyId) -> Result<Private> {
        let name = self.roster.name(party);
        let private = match self.source.parse_at::<Private>(&["parties", name, "private"])? {
            Some(private) => private,
            None if self.roster.role(party) == Role::Arbiter => {
                toml::from_str("").expect("every key has a default")
            }
            None => {
                return Err(
                    self.error(format!("{name} runs here, so it needs a [parties.{name}.private] table"))
                );
            }
        };

        private
            .settle(self.roster.role(party), self.folder())
            .map_err(|cause| self.error(format!("{name} {cause}")))
    }

    pub(crate) fn path(&self) -> &Path {
        self.source.path()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.source.path().parent().unwrap_or(Path::new(""))
    }

    /// Every party's pinned key, in the roster's order.
    pub(crate) fn pins(&self) -> Result<Vec<Fingerprint>> {
        let pin = |(name, party): (&String, &agreement::Party)| {
            party.fingerprint.ok_or_else(|| {
                self.error(format!("{name} needs a `fingerprint`, which `verfed keygen {name}` prints"))
            })
        };
        self.agreement.parties.iter().map(pin).collect()
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::own(message).within(self.source.path().display())
    }

    fn from_source(source: Source) -> Result<Self> {
        let mut agreement: Agreement = source.parse()?;
        agreement.model.settle();
        let located = |error: Error| error.within(source.path().display());
        let roster = Roster::new(agreement.parties.iter().map(|(name, party)| (name.clone(), party.role)));
        let roster = roster.map_err(located)?;
        agreement.check(&roster).map_err(located)?;
        Ok(Self { source, agreement, roster })
    }
}

/// `path` names the job in messages, and is what its own paths are relative to.
pub fn parse_job(path: &Path, text: String) -> Result<Job> {
    Job::from_source(Source::new(path, text))
}

pub fn label_party(job: &Job) -> &str {
    job.roster.name(job.roster.label_party())
}

pub fn job_text(job: &Job) -> &str {
    &job.source.text
}

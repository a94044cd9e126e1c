//! The job file: what the parties agree on, and what each keeps to itself.

mod accept;
mod agreement;
mod command;
mod file;
mod model;
mod model_table;
mod node_file;
mod private;
mod private_table;
mod proposal;
mod setting;
#[cfg(test)]
mod tests;
mod values;

pub use accept::Risk;
pub use agreement::Agreement;
pub use command::Command;
pub use model::ModelSettings;
pub use model_table::{CipherName, ModelTable, OptimizerName, ProtocolName};
pub use node_file::{Approve, NodeFile, Partner};
pub use private::{
    ColumnSettings, FeatureSettings, LabelSettings, Levels, Private, RoleSettings, Sharing, TableSettings,
    TestFrom,
};
pub use proposal::{MODEL_SEPARATOR, Proposal, Token};
pub use setting::{Change, Setting};

use std::path::Path;

use verfed_core::{Error, PartyId, Result, Role, Roster};
use verfed_net::Fingerprint;

use self::file::JobFile;
use self::private_table::PrivateTable;

/// A job file whose agreement has been read and checked.
///
/// A party's `private` table is read only when that party runs.
pub struct Job {
    file: JobFile,
    pub(crate) agreement: Agreement,
    pub(crate) roster: Roster,
}

impl Job {
    /// Reads a job file, and checks the settings that the parties share.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file(JobFile::read(path.as_ref())?)
    }

    /// Reads and checks a party's `private` table.
    pub(crate) fn private(&self, party: PartyId) -> Result<Private> {
        let name = self.roster.name(party);
        let private = match self.file.parse_at::<PrivateTable>(&["parties", name, "private"])? {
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
            .resolve(self.roster.role(party), self.folder())
            .map_err(|cause| self.error(format!("{name} {cause}")))
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Returns the folder that the job's paths are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.file.folder()
    }

    /// Returns every party's pinned fingerprint, in the roster's order.
    pub(crate) fn pins(&self) -> Result<Vec<Fingerprint>> {
        let pin = |(name, party): (&String, &agreement::PartyEntry)| {
            party.fingerprint.ok_or_else(|| {
                self.error(format!("{name} needs a `fingerprint`, which `verfed keygen {name}` prints"))
            })
        };
        self.agreement.parties.iter().map(pin).collect()
    }

    /// Returns an error that names the job file.
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::own(message).within(self.file.path().display())
    }

    fn from_file(file: JobFile) -> Result<Self> {
        let agreement = file.parse()?;
        Self::new(file, agreement)
    }

    fn new(file: JobFile, mut agreement: Agreement) -> Result<Self> {
        let located = |error: Error| error.within(file.path().display());
        let roster = Roster::new(agreement.parties.iter().map(|(name, party)| (name.clone(), party.role)));
        let roster = roster.map_err(located)?;
        agreement.resolve(&roster).map_err(located)?;
        Ok(Self { file, agreement, roster })
    }
}

/// Parses a job from its text. `path` names the job in messages, and is what its own paths are relative to.
pub fn parse_job(path: &Path, text: String) -> Result<Job> {
    Job::from_file(JobFile::new(path, text))
}

/// Returns the name of the job's label party.
pub fn label_party(job: &Job) -> &str {
    job.roster.name(job.roster.label_party())
}

pub fn job_text(job: &Job) -> &str {
    &job.file.text
}

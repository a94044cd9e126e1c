//! A run as a partner proposes it to a node. It holds the agreement, and so names no path.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use verfed_core::{Error, Result};
use verfed_net::WIRE_FORMAT;

use super::file::JobFile;
use super::{Agreement, Command, Job};

/// The random id of one run of a command at the partner. It stays the same when a broken link is connected
/// again.
pub type Token = [u8; 16];

/// What separates the ids of two models, where a handshake names both.
pub const MODEL_SEPARATOR: &str = " and ";

/// A command and an agreement that a partner asks a node to run.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    wire_format: u32,
    pub token: Token,
    command: String,
    /// The ids of the saved models that the command uses.
    pub models: Vec<String>,
    agreement: Value,
}

impl Proposal {
    pub fn new(agreement: &Agreement, command: Command, token: Token) -> Self {
        let mut agreement = serde_json::to_value(agreement).expect("settings are plain data");
        remove_unset(&mut agreement);
        Self { wire_format: WIRE_FORMAT, token, command: command.to_string(), models: Vec::new(), agreement }
    }

    /// Encodes it, for the model or the two that a handshake names.
    pub fn to_bytes(&self, model: Option<&str>) -> Vec<u8> {
        let models = model.into_iter().flat_map(|ids| ids.split(MODEL_SEPARATOR)).map(String::from).collect();
        serde_json::to_vec(&Self { models, ..self.clone() }).expect("a proposal is plain data")
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            wire_format: u32,
        }

        match serde_json::from_slice(bytes).map_err(malformed)? {
            Version { wire_format: WIRE_FORMAT } => serde_json::from_slice(bytes).map_err(malformed),
            _ => Err(Error::own("the node runs another release of Verfed; use the same").by_rule("release")),
        }
    }

    pub fn command(&self) -> Result<Command> {
        let is_count = self.command == Command::Count.to_string();
        if is_count {
            Ok(Command::Count)
        } else {
            Command::deserialize(Value::from(&*self.command)).map_err(malformed)
        }
    }

    /// Checks its agreement as a job file's is checked, and as a deployment's.
    pub fn job(&self) -> Result<Job> {
        let agreement = Agreement::deserialize(&self.agreement).map_err(malformed)?;
        let job =
            Job::new(JobFile::new(Path::new("the proposal"), String::new()), agreement).map_err(malformed)?;
        job.agreement.model.check_deployment().and_then(|()| job.pins()).map_err(malformed)?;
        Ok(job)
    }
}

fn malformed(cause: impl ToString) -> Error {
    Error::own(format!("{:.300}", cause.to_string())).by_rule("proposal")
}

fn remove_unset(value: &mut Value) {
    if let Value::Object(table) = value {
        table.retain(|_, value| !value.is_null());
        for inner in table.values_mut() {
            remove_unset(inner);
        }
    }
}

//! The record of an unfinished run, by which the node recognises it when the partner connects again.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verfed_core::Result;

use super::files::{read, write};
use crate::job::Token;

/// The times that a run may reconnect without being counted again. Without a limit, a partner that always
/// broke off at the end would have no quota.
const FREE_RETURNS: usize = 10;

/// The file of one run's record.
#[derive(Clone)]
pub struct Attempt(PathBuf);

#[derive(Default, Deserialize, Serialize)]
struct Record {
    token: String,
    returns: usize,
    /// The digests of the batches of rows that it has been charged for.
    paid: Vec<String>,
}

impl Attempt {
    /// Starts an attempt in a run's folder. Unless it continues an interrupted one, `admit` is called first,
    /// to count it against the quota.
    pub fn start(folder: &Path, token: Token, admit: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (attempt, token) = (Self(folder.join("attempt.json")), hex::encode(token));
        let record = match attempt.record() {
            record if record.token == token && record.returns < FREE_RETURNS => {
                Record { returns: record.returns + 1, ..record }
            }
            _ => admit().map(|()| Record { token, ..Record::default() })?,
        };
        write(&attempt.0, &record).map(|()| attempt)
    }

    /// Tells whether this run has reconnected, and was charged for this batch of rows before.
    pub fn was_charged(&self, batch: [u8; 32]) -> bool {
        let record = self.record();
        record.returns > 0 && record.paid.contains(&hex::encode(batch))
    }

    /// Records that the run has been charged for this batch of rows.
    pub fn charge(&self, batch: [u8; 32]) -> Result<()> {
        let mut record = self.record();
        record.paid.push(hex::encode(batch));
        write(&self.0, &record)
    }

    /// Removes the record, so that the next attempt counts as a new run.
    pub fn end(&self) {
        fs::remove_file(&self.0).ok();
    }

    fn record(&self) -> Record {
        read(&self.0).ok().flatten().unwrap_or_default()
    }
}

//! The node's log, which is only appended to: a line of JSON for each event.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use verfed_core::{Error, Result};

use super::Store;

const FILE: &str = "log.jsonl";

/// One event of the log. Only `message` can hold an id or a value, since an error or a warning may quote the
/// node's data.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Entry {
    pub time: String,
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partner: Option<String>,
    /// The start of the run's token in hex, which all events of one run share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// The id of the agreement, as `approve` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The name of the rule that refused the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common_rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scored_rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_sent: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disclosures: Vec<String>,
}

impl Entry {
    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("an entry is plain data")
    }
}

impl Store {
    /// Adds an entry, and returns once it is on disk. It starts a new line even after one that a power cut
    /// left unfinished.
    pub fn append(&self, entry: &Entry) -> Result<()> {
        let path = self.0.join(FILE);
        let append = || -> io::Result<()> {
            let (mut file, mut last) =
                (File::options().read(true).append(true).create(true).open(&path)?, *b"\n");
            file.lock()?;
            if file.seek(SeekFrom::End(-1)).is_ok() {
                file.read_exact(&mut last)?;
            }
            file.write_all(
                format!("{}{}\n", if last == *b"\n" { "" } else { "\n" }, entry.line()).as_bytes(),
            )?;
            file.sync_data()
        };
        append().map_err(|cause| Error::unwritable(&path, cause))
    }

    /// Reads the entries, the oldest first, and skips any line that is damaged or unfinished.
    pub fn entries(&self) -> Result<impl Iterator<Item = Entry> + use<>> {
        let path = self.0.join(FILE);
        let file = path
            .exists()
            .then(|| File::open(&path))
            .transpose()
            .map_err(|cause| Error::unreadable(&path, cause))?;
        let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()))
    }
}

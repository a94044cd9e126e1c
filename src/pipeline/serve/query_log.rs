//! A feature party's log of the ids that it is asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use chrono::{SecondsFormat, Utc};

use crate::error::{Error, Result};
use crate::output::inert;
use crate::pipeline::party::Party;
use crate::scoring::lookup::Standing;

const HEADER: [&str; 3] = ["time", "id", "standing"];

/// A CSV file that is only appended to, readable by its owner alone.
pub(in crate::pipeline) struct QueryLog {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl QueryLog {
    pub fn path_of(party: &Party) -> PathBuf {
        party.private.query_log.clone().unwrap_or_else(|| party.folder.path().join("queries.csv"))
    }

    /// Whether the file is a log already, empty or absent, so that appending to it spoils nothing.
    pub fn can_extend(path: &Path) -> bool {
        let (header, mut head) = (HEADER.join(","), Vec::new());
        if path.is_file() {
            File::open(path).and_then(|file| file.take(header.len() as u64).read_to_end(&mut head)).ok();
        }
        header.as_bytes().starts_with(&head)
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(&path);
        let writer = csv::Writer::from_writer(file.map_err(|cause| Error::unwritable(&path, cause))?);
        let mut log = Self { path, writer };
        log.record([]).map(|()| log)
    }

    /// Writes a line for each id of a round, with its standing.
    pub fn record(&mut self, queries: impl IntoIterator<Item = (String, Standing)>) -> Result<()> {
        self.write(queries).map_err(|cause| Error::unwritable(&self.path, cause))
    }

    fn write(&mut self, queries: impl IntoIterator<Item = (String, Standing)>) -> csv::Result<()> {
        // The file is empty when it is new, and again after each rotation.
        if self.writer.get_ref().metadata()?.len() == 0 {
            self.writer.write_record(HEADER)?;
        }
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        for (id, standing) in queries {
            let word = match standing {
                Standing::Known => "known",
                Standing::Unknown => "unknown",
                _ => "limited",
            };
            self.writer.write_record([&time, &inert(id), word])?;
            // The rest of the round is limited too, and a line for each would let the asker fill the disk.
            if standing > Standing::Unknown {
                break;
            }
        }
        Ok(self.writer.flush()?)
    }
}

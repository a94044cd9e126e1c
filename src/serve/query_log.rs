//! A feature party's log of the ids that it is asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use chrono::{SecondsFormat, Utc};
use verfed_core::spreadsheet::escape_formula;
use verfed_core::{Error, Result};
use verfed_protocols::scoring::lookup::IdStatus;

use crate::job::FeatureSettings;

const HEADER: [&str; 3] = ["time", "id", "standing"];

/// A CSV file that is only appended to, readable by its owner alone.
pub struct QueryLog {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl QueryLog {
    /// Returns where the log of a party with these settings and this folder is.
    pub fn path(settings: &FeatureSettings, folder: &Path) -> PathBuf {
        settings.query_log.clone().unwrap_or_else(|| folder.join("queries.csv"))
    }

    /// Returns whether the file is a log already, empty or absent, so that appending to it spoils nothing.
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

    /// Writes a line for each id of a round, with its status.
    pub fn record(&mut self, queries: impl IntoIterator<Item = (String, IdStatus)>) -> Result<()> {
        self.write(queries).map_err(|cause| Error::unwritable(&self.path, cause))
    }

    fn write(&mut self, queries: impl IntoIterator<Item = (String, IdStatus)>) -> csv::Result<()> {
        // The file is empty when it is new, and again after each rotation.
        if self.writer.get_ref().metadata()?.len() == 0 {
            self.writer.write_record(HEADER)?;
        }
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        for (id, status) in queries {
            let word = match status {
                IdStatus::Known => "known",
                IdStatus::Unknown => "unknown",
                _ => "limited",
            };
            self.writer.write_record([&time, &escape_formula(id), word])?;
            // The rest of the round is limited too, and a line for each would let the asker fill the disk.
            if status >= IdStatus::RateLimited {
                break;
            }
        }
        Ok(self.writer.flush()?)
    }
}

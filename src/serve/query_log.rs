//! A feature party's log of the lookups that it answers.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use verfed_core::spreadsheet::escape_formula;
use verfed_core::{Error, Result};
use verfed_protocols::scoring::lookup::{Admitted, IdStatus};

use super::log_file;
use crate::clock;
use crate::job::FeatureSettings;

const HEADER: [&str; 4] = ["time", "id", "standing", "model"];
/// The header of format 1.
const SHORT_HEADER: &[u8] = b"time,id,standing\n";

/// A CSV file that is only appended to.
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
        SHORT_HEADER.starts_with(&log_file::head(path, SHORT_HEADER.len() - 1))
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        if log_file::head(&path, SHORT_HEADER.len()) == SHORT_HEADER {
            add_model_column(&path).map_err(|cause| Error::unwritable(&path, cause))?;
        }
        let mut log = Self { writer: csv::Writer::from_writer(log_file::open(&path)?), path };
        log.record("", Vec::new(), ("", Admitted { tests: 0, limit: None })).map(|()| log)
    }

    /// Writes a line for each test of a round: the named ids with their status, and the others with
    /// `standing`. All the tests that were past a limit share one line, or the label party could fill the
    /// disk.
    pub fn record(
        &mut self,
        model: &str,
        named: Vec<(String, IdStatus)>,
        (standing, admitted): (&str, Admitted),
    ) -> Result<()> {
        let word = |status| match status {
            IdStatus::Known => "known",
            IdStatus::Unknown => "unknown",
            _ => "limited",
        };
        let unnamed = std::iter::repeat_n(standing, admitted.tests.saturating_sub(named.len()))
            .chain(admitted.limit.map(word));
        let named = named.into_iter().map(|(id, status)| (escape_formula(id), word(status)));
        self.write(model, named.chain(unnamed.map(|word| (String::new(), word))))
            .map_err(|cause| Error::unwritable(&self.path, cause))
    }

    fn write<'a>(&mut self, model: &str, lines: impl Iterator<Item = (String, &'a str)>) -> csv::Result<()> {
        // The file is empty when it is new, and again after each rotation.
        if self.writer.get_ref().metadata()?.len() == 0 {
            self.writer.write_record(HEADER)?;
        }
        let time = clock::timestamp();
        for (id, standing) in lines {
            self.writer.write_record([&time, &id, standing, model])?;
        }
        Ok(self.writer.flush()?)
    }
}

/// Migrates a log of format 1, whose lines get a blank model.
fn add_model_column(path: &Path) -> io::Result<()> {
    let path = path.canonicalize()?;
    let new = NamedTempFile::new_in(path.parent().expect("a file has a folder"))?;
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(new.as_file());
    writer.write_record(HEADER)?;
    for record in csv::ReaderBuilder::new().flexible(true).from_path(&path)?.into_byte_records() {
        writer.write_record(record?.iter().chain([&[][..]]))?;
    }
    writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
    new.persist(path).map(drop).map_err(|error| error.error)
}

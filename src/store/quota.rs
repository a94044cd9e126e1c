//! The quota's file: one line of JSON that counts scored rows or a node's runs, rewritten in place.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use verfed_core::{Error, Result};

use super::version::unknown_format;
use crate::clock;

const FORMAT: u32 = 1;
/// The length that the line is padded to, so that one write within one sector replaces it.
const LINE_BYTES: usize = 128;

/// The counts on disk. Each update locks the file, so that services which share it share one quota.
pub struct QuotaFile {
    path: PathBuf,
    file: File,
}

/// The counts so far.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
pub struct Usage {
    /// The last day with a request, in days since 1970 in UTC.
    pub day: i64,
    /// The rows that `serve` has scored on that day.
    pub rows_that_day: usize,
    pub rows_in_all: usize,
    /// The rows of files that a node has scored on that day.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub file_rows_that_day: usize,
    /// The runs that a node has started on that day.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub runs_that_day: usize,
}

impl Usage {
    /// Starts a new day's counts if this time is in one.
    pub fn move_to(&mut self, unix_time: i64) {
        if let Some(day) = clock::new_day(self.day, unix_time) {
            *self = Self { day, rows_in_all: self.rows_in_all, ..Self::default() };
        }
    }
}

impl QuotaFile {
    /// Opens and checks the file, which starts at zero if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            if !path.exists() {
                create(path)?;
            }
            File::options().read(true).write(true).open(path)
        };
        let file = open().map_err(|cause| {
            Error::unwritable(
                path,
                format!("{cause}; it counts scored rows, and `quota_file` can name another place"),
            )
        })?;
        let mut quota = Self { path: path.into(), file };
        quota.update(|_| ()).map(|()| quota)
    }

    /// Reads the counts, lets `change` alter them, and writes them back.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Usage) -> T) -> Result<T> {
        self.file.lock().map_err(|cause| Error::unwritable(&self.path, cause))?;
        let result = self.update_locked(change);
        self.file.unlock().map_err(|cause| Error::unwritable(&self.path, cause))?;
        result
    }

    fn update_locked<T>(&mut self, change: impl FnOnce(&mut Usage) -> T) -> Result<T> {
        let mut bytes = Vec::with_capacity(2 * LINE_BYTES);
        let read = self.file.rewind().and_then(|()| self.file.read_to_end(&mut bytes));
        read.map_err(|cause| Error::unreadable(&self.path, cause))?;
        let before = match serde_json::from_slice(&bytes) {
            Ok(Line { format: FORMAT, usage: Some(usage) }) => usage,
            Ok(Line { format, .. }) if format > FORMAT => {
                return Err(unknown_format(&self.path, "quota", format));
            }
            _ => {
                let advice = "restore it from a backup, or move it away to count from zero";
                return Err(Error::unreadable(
                    &self.path,
                    format!("its count of scored rows is damaged; {advice}"),
                ));
            }
        };
        let mut usage = before;
        let result = change(&mut usage);
        if usage != before {
            write(&self.file, usage, bytes.len()).map_err(|cause| Error::unwritable(&self.path, cause))?;
        }
        Ok(result)
    }
}

#[derive(Deserialize, Serialize)]
struct Line {
    format: u32,
    /// The counts, or `None` if one is missing, as it may be in a later format.
    #[serde(flatten)]
    usage: Option<Usage>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Makes the file appear whole, so that an empty one is always a damaged one.
fn create(path: &Path) -> io::Result<()> {
    let file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    write(file.as_file(), Usage::default(), 0)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Overwrites all `old_length` bytes of the file.
fn write(mut file: &File, usage: Usage, old_length: usize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&Line { format: FORMAT, usage: Some(usage) })?;
    line.resize(line.len().max(old_length.max(LINE_BYTES) - 1), b' ');
    line.push(b'\n');
    file.rewind()?;
    file.write_all(&line)
}

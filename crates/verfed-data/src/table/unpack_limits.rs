//! Limits on what a file unpacks to. Every row of a tiny file can point at one huge value, or be the same
//! row.

use verfed_core::format::bytes;
use verfed_core::{Error, Result};

/// Counts of the bytes read so far, checked against the size of the files. An uncompressed file meets none of
/// these limits.
pub struct UnpackLimits {
    file_bytes: u64,
    long_cells: u64,
    last_line: String,
    /// The bytes of the lines that have repeated `last_line`.
    repeated: u64,
}

/// The bytes above which a cell is long. Shorter cells count only towards the whole table, since ordinary
/// categories pack as well as anything.
const LONG: usize = 1 << 10;
/// The bytes that a file may unpack to, however small it is.
const ALLOWANCE: u64 = 128 << 20;

impl UnpackLimits {
    /// Starts counting for files of this size. A pipe and a table in memory have no size, and so no limit.
    pub fn new(file_bytes: Option<u64>) -> Self {
        let file_bytes = file_bytes.unwrap_or(u64::MAX);
        Self { file_bytes, long_cells: 0, last_line: String::new(), repeated: 0 }
    }

    /// Counts a cell of this many bytes, before it is copied.
    #[inline]
    pub fn count_cell(&mut self, length: usize) -> Result<()> {
        if length <= LONG {
            return Ok(());
        }
        self.long_cells += length as u64;
        self.check(self.long_cells, (ALLOWANCE, 100), "the cells of over 1 KiB come to", "drop that column")
    }

    /// Counts a line, given as the joined text of its fields. It finds the endless rows that have no id, or
    /// whose id may repeat.
    pub fn count_line(&mut self, text: &str, fields: usize) -> Result<()> {
        if text != self.last_line {
            text.clone_into(&mut self.last_line);
            self.repeated = 0;
            return Ok(());
        }
        self.repeated += (self.last_line.len() + fields) as u64;
        self.check(self.repeated, (ALLOWANCE, 1), "this row repeats for", "remove its copies")
    }

    /// Checks the bytes of a table that is held whole.
    #[inline]
    pub fn check_table(&self, length: usize) -> Result<()> {
        self.check(
            length as u64,
            (4 * ALLOWANCE, 1000),
            "the table unpacks to",
            "drop columns, or save it as plain CSV",
        )
    }

    /// Checks the bytes of a zip archive's parts.
    pub fn check_archive(&self, length: u64) -> Result<()> {
        self.check(length, (ALLOWANCE, 100), "the workbook unpacks to", "save the table as CSV")
    }

    #[inline]
    fn check(&self, length: u64, (allowance, ratio): (u64, u64), what: &str, remedy: &str) -> Result<()> {
        let limit = self.file_bytes.saturating_mul(ratio).saturating_add(allowance);
        if length > limit { Err(past_limit(limit, what, remedy)) } else { Ok(()) }
    }
}

#[cold]
fn past_limit(limit: u64, what: &str, remedy: &str) -> Error {
    Error::own(format!("{what} more than the limit of {} for a file of this size; {remedy}", bytes(limit)))
}

//! A party's data: typed cells first, then ids, labels and features from the cells.

mod builder;
mod cell;
mod cells;
mod column;
mod date;
mod expansion;
mod ids;
mod labels;
mod layout;
mod number;
mod repeats;
mod schema;
mod spelling;
mod stray_rows;
mod texts;
mod vectors;
pub mod widen;

pub use builder::Builder;
pub use cell::Cell;
use cells::Cells;
pub use cells::Stored;
pub use column::{Column, ColumnKind, Value, Values};
pub use date::{Date, is_date};
pub use expansion::Expansion;
pub use ids::{Country, Duplicates, IdRules, IdStatistics, Ids, Normalise, SkipReason};
pub use labels::Classes;
pub use layout::{Layout, is_unnamed};
pub use number::Decimal;
pub use schema::{Content, Excluded, Inferred, Levels, MIN_LEVEL_ROWS, Numbers, ParseOptions, Schema, Unit};
pub use spelling::truth;
pub use stray_rows::is_footer;
use texts::Texts;
use verfed_core::format::{quoted, suggestion};
use verfed_core::{Error, Result};

pub const MAX_ROWS: usize = 1_000_000_000;
pub const MAX_COLUMNS: usize = 20_000;
/// For a row of a text file, and for a cell of any other.
pub const MAX_ROW_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Table {
    file: String,
    names: Vec<String>,
    columns: Vec<Cells>,
    /// Where each row starts in the file, in its format's unit.
    lines: Vec<u32>,
    format: Format,
    /// The columns that the file stores as categories.
    categorical: Vec<usize>,
    /// The columns that the file stores as UUIDs.
    uuids: Vec<usize>,
    /// The columns that `drop` names, in order. They have no cells.
    unread: Vec<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Workbook,
    Arrow,
}

impl Table {
    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        self.columns[column].get(row)
    }

    /// Appends a cell's text for an output file, in which a DECIMAL keeps all its places.
    #[inline]
    pub fn print(&self, row: usize, column: usize, out: &mut String) {
        self.columns[column].print(row, out);
    }

    /// Whether the column has Arrow's dictionary type, as pandas writes a category. Parquet's dictionary
    /// encoding, which any column may have, does not count.
    pub fn is_categorical(&self, column: usize) -> bool {
        self.categorical.contains(&column)
    }

    /// Whether the column is empty only because `drop` names it.
    pub fn is_unread(&self, column: usize) -> bool {
        self.unread.binary_search(&column).is_ok()
    }

    /// The column of that name; failing that, the only one that differs from it in case alone.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name).or_else(|| {
            let mut alike = (0..self.names.len()).filter(|&column| same_name(&self.names[column], name));
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The same, or an error that says which setting asked for the column.
    pub fn find(&self, name: &str, wanted_by: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let hint = suggestion(name, &self.names);
            Error::own(format!(
                "{} has no column {}, which {wanted_by} names; {hint}",
                self.file,
                quoted(name)
            ))
        })
    }

    /// Blanks a column's cells.
    pub fn erase(&mut self, name: &str) {
        if let Some(column) = self.position(name) {
            self.columns[column] = Cells::default();
        }
    }

    pub fn line_number(&self, row: usize) -> u32 {
        self.lines[row]
    }

    /// `line 7`, or `row 6` in a format without lines.
    pub fn line(&self, row: usize) -> String {
        format!("{} {}", self.format.unit(), self.lines[row])
    }

    fn error_at(&self, row: usize, column: usize, message: String) -> Error {
        Error::own(message).within(format!(
            "{}, {}, column {}",
            self.file,
            self.line(row),
            quoted(&self.names[column])
        ))
    }
}

impl Format {
    /// What a person counts to find a row.
    fn unit(self) -> &'static str {
        if self == Self::Text { "line" } else { "row" }
    }
}

/// Whether two names differ only in letter case, or in the apostrophe that Verfed puts before a formula.
pub fn same_name(a: &str, b: &str) -> bool {
    let (a, b) =
        (verfed_core::spreadsheet::unescape_formula(a), verfed_core::spreadsheet::unescape_formula(b));
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

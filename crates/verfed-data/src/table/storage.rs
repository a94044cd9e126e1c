//! A table in memory: its cells, its columns' names, and the place of each row in its file.

use verfed_core::format::{quoted, suggestion};
use verfed_core::{Error, Result};

use super::{Cell, Cells, same_name};

/// The cells of a file, or of one block of its rows, stored by column.
#[derive(Default)]
pub struct Table {
    pub(super) file: String,
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Cells>,
    /// Where each row starts in the file, in its format's unit.
    pub(super) lines: Vec<u32>,
    pub(super) format: Format,
    /// The columns that the file stores as categories.
    pub(super) categorical: Vec<usize>,
    /// The columns that the file stores as UUIDs.
    pub(super) uuids: Vec<usize>,
    /// The columns that `drop` names, in order. They have no cells.
    pub(super) unread: Vec<usize>,
    /// Whether each row stands for all the rows that a file has for one id.
    pub(super) is_aggregated: bool,
}

/// The family of file formats that a table was read from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Workbook,
    Arrow,
}

impl Table {
    /// Returns the file's name, as messages show it.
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

    /// Tells whether the column has Arrow's dictionary type, as pandas writes a category. Parquet's
    /// dictionary encoding, which any column may have, does not count.
    pub fn is_categorical(&self, column: usize) -> bool {
        self.categorical.contains(&column)
    }

    pub fn is_aggregated(&self) -> bool {
        self.is_aggregated
    }

    /// Tells whether the column is empty only because `drop` names it, or because its aggregates stand in its
    /// place.
    pub fn is_unread(&self, column: usize) -> bool {
        self.unread.binary_search(&column).is_ok()
    }

    /// Finds the column of that name; failing that, the only one that differs from it in case alone.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name).or_else(|| {
            let mut alike = (0..self.names.len()).filter(|&column| same_name(&self.names[column], name));
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// Finds a column as [`Self::position`] does. An error says which setting asked for it.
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

    /// Removes the columns that have no cells.
    pub fn without_unread(mut self) -> Self {
        for column in std::mem::take(&mut self.unread).into_iter().rev() {
            self.names.remove(column);
            self.columns.remove(column);
        }
        Self { categorical: Vec::new(), uuids: Vec::new(), ..self }
    }

    /// Blanks a column's cells.
    pub fn erase(&mut self, name: &str) {
        if let Some(column) = self.position(name) {
            self.columns[column] = Cells::default();
        }
    }

    /// Returns the number of the line, or of the row in a format without lines, on which a row starts.
    pub fn line_number(&self, row: usize) -> u32 {
        self.lines[row]
    }

    /// Names a row's place in the file: `line 7`, or `row 6` in a format without lines.
    pub fn line(&self, row: usize) -> String {
        format!("{} {}", self.format.unit(), self.lines[row])
    }

    /// Makes an error about one cell.
    pub fn error_at(&self, row: usize, column: usize, message: String) -> Error {
        Error::own(message).within(format!(
            "{}, {}, column {}",
            self.file,
            self.line(row),
            quoted(&self.names[column])
        ))
    }
}

impl Format {
    /// Names what a person counts to find a row.
    pub(super) fn unit(self) -> &'static str {
        if self == Self::Text { "line" } else { "row" }
    }
}

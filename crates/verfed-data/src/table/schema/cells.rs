//! The cells that a column is read from, and the error for one that cannot be read.

use verfed_core::Error;
use verfed_core::format::quoted;

use crate::table::{Cell, Table};

/// A cell that cannot be read: its place, and the rest of a sentence that starts with its text.
pub(super) type CellError = (usize, String);

/// Some cells of one column, in order.
pub(super) trait CellIter<'a>: Iterator<Item = Cell<'a>> + Clone {}
impl<'a, I: Iterator<Item = Cell<'a>> + Clone> CellIter<'a> for I {}

impl Table {
    pub(super) fn cells<'a>(&'a self, column: usize, rows: &'a [usize]) -> impl CellIter<'a> {
        rows.iter().map(move |&row| self.cell(row, column))
    }

    pub(super) fn cell_error(&self, column: usize, rows: &[usize], (place, why): CellError) -> Error {
        let text = quoted(&self.cell(rows[place], column).text());
        self.error_at(rows[place], column, format!("{text} {why}"))
    }
}

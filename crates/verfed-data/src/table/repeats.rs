//! A search for a repeated id while a table is still being read.
//!
//! Repeats are found in full once every row is there, but a small compressed file can repeat its rows
//! without end. This is Brent's search for a cycle: it keeps the id of one row, chosen anew at doubling
//! distances, and compares every later row with that.

use verfed_core::Result;

use super::{Cells, IdRules, Layout, Table};

/// The state of the search for a repeated id.
pub(super) struct RepeatDetector<'a> {
    rules: IdRules<'a>,
    id_columns: Vec<usize>,
    /// The line of the row that is kept, and the parts of its id.
    kept: Option<(u32, Cells)>,
    rows: usize,
}

impl<'a> RepeatDetector<'a> {
    /// Starts the search. Returns `None` if ids may repeat, or the table lacks a column of them.
    pub fn new(table: &Table, layout: &Layout<'a>) -> Option<Self> {
        let id_columns = layout.id.iter().map(|name| table.position(name)).collect::<Option<_>>()?;
        Some(Self { rules: layout.unique_ids?, id_columns, kept: None, rows: 0 })
    }

    /// Refuses a row that has the id of the kept row.
    pub fn check(&mut self, table: &Table, row: usize) -> Result<()> {
        let parts = || self.id_columns.iter().map(|&column| table.cell(row, column));
        if let Some((line, kept)) = &self.kept
            && parts().enumerate().all(|(index, part)| part == kept.get(index))
        {
            return Err(table.repeated([*line, table.lines[row]]));
        }
        self.rows += 1;
        if self.rows.is_power_of_two() {
            let texts: Vec<_> = parts().map(|part| part.to_string()).collect();
            let mut kept = Cells::default();
            let is_id = matches!(self.rules.hash(&texts), Ok(Some(_))) && parts().all(|part| kept.push(part));
            self.kept = is_id.then_some((table.lines[row], kept));
        }
        Ok(())
    }
}

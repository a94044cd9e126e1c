//! What every reader fills: it keeps the limits, and the rules for a header.

use std::collections::{BTreeSet, HashSet};

use super::cells::Stored;
use super::{Cell, Cells, Format, MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS, Table};
use crate::error::{Result, refuse};
use crate::progress::Progress;
use crate::words::{grouped, quoted};

/// Takes each block of rows, which is then forgotten.
type Taker<'a> = &'a mut dyn FnMut(&Table) -> Result<()>;

pub(super) struct Builder<'a> {
    table: Table,
    /// For each column of the file, its place in the table.
    places: Vec<Option<usize>>,
    /// The columns without a name that turned out to hold something.
    lost: BTreeSet<usize>,
    rows: usize,
    block_bytes: usize,
    taker: Option<Taker<'a>>,
}

const BLOCK_BYTES: usize = 1 << 18;

impl<'a> Builder<'a> {
    pub fn new(file: String, taker: Option<Taker<'a>>) -> Self {
        let table = Table {
            file,
            names: Vec::new(),
            columns: Vec::new(),
            lines: Vec::new(),
            format: Format::Text,
            categorical: Vec::new(),
        };
        Self { table, places: Vec::new(), lost: BTreeSet::new(), rows: 0, block_bytes: 0, taker }
    }

    pub fn file(&self) -> &str {
        &self.table.file
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn header(&mut self, names: Vec<String>, format: Format) -> Result<()> {
        let table = &mut self.table;
        if names.len() > MAX_COLUMNS {
            refuse!("{} has more columns than the limit of {}", table.file, grouped(MAX_COLUMNS));
        }
        for name in names {
            // pandas and R save row numbers in a column without a name, which must not become a feature.
            let unnamed =
                name.is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_");
            self.places.push((!unnamed).then_some(table.names.len()));
            table.names.extend((!unnamed).then_some(name));
        }
        let mut seen = HashSet::new();
        if let Some(repeated) = table.names.iter().find(|&name| !seen.insert(name)) {
            refuse!("{} has two columns called {}; rename one", table.file, quoted(repeated));
        }
        (table.columns, table.format) = (vec![Cells::default(); table.names.len()], format);
        Ok(())
    }

    pub fn mark_categorical(&mut self, column: usize) {
        self.table.categorical.extend(self.places[column]);
    }

    /// Adds a cell to a column of the file. One past the header counts as unnamed.
    pub fn push<'v>(&mut self, column: usize, value: impl Into<Stored<'v>>) -> Result<()> {
        let value = value.into();
        let bytes = match value {
            Stored::Cell(Cell::Empty) => 0,
            Stored::Cell(Cell::Text(text)) => text.len(),
            _ => size_of::<u64>(),
        };
        let Some(&Some(place)) = self.places.get(column) else {
            self.lost.extend((bytes > 0).then_some(column));
            return Ok(());
        };
        if bytes > MAX_ROW_BYTES || !self.table.columns[place].push(value) {
            refuse!(
                "{}: the column {} is past the limit of {} MiB of text a cell, or of 4 GiB in all",
                self.table.file,
                quoted(&self.table.names[place]),
                MAX_ROW_BYTES >> 20
            );
        }
        self.block_bytes += bytes + size_of::<u32>();
        Ok(())
    }

    /// Says where the rows start whose cells have all been pushed.
    pub fn end_rows(&mut self, lines: impl ExactSizeIterator<Item = usize>) -> Result<()> {
        self.rows += lines.len();
        if self.rows > MAX_ROWS {
            refuse!("{} is past the limit of {} rows", self.table.file, grouped(MAX_ROWS));
        }
        self.table.lines.extend(lines.map(|line| u32::try_from(line).unwrap_or(u32::MAX)));
        if self.block_bytes >= BLOCK_BYTES { self.hand_over() } else { Ok(()) }
    }

    pub fn finish(mut self, progress: &mut Progress) -> Result<Table> {
        self.hand_over()?;
        for column in self.lost {
            progress.warn(format!("{}: column {} has no name, and is left out", self.table.file, column + 1));
        }
        Ok(self.table)
    }

    fn hand_over(&mut self) -> Result<()> {
        if let Some(take) = &mut self.taker {
            take(&self.table)?;
            self.table.columns.iter_mut().for_each(Cells::clear);
            self.table.lines.clear();
        }
        self.block_bytes = 0;
        Ok(())
    }
}

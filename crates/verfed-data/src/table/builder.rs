//! The table that every reader fills. It keeps the limits, and decides which columns and rows belong to it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use verfed_core::format::{grouped, quoted};
use verfed_core::{Error, Progress, Result, refuse};

use super::cells::Stored;
use super::layout::is_unnamed;
use super::repeats::RepeatDetector;
use super::stray_rows::{FOOTER, StrayRows};
use super::unpack_limits::UnpackLimits;
use super::{Cell, Cells, Format, Layout, MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS, Table};

/// A table that a reader is filling, cell by cell.
pub struct Builder<'a> {
    pub layout: &'a Layout<'a>,
    pub unpack_limits: UnpackLimits,
    table: Table,
    /// The place that the cells of each column of the file go to.
    places: Vec<Place>,
    /// The columns that repeat a name: the table's column of that name, and the copy's own latest cells.
    copies: Vec<(usize, Cells)>,
    /// The columns without a name that turned out to hold something.
    unnamed: BTreeSet<usize>,
    strays: StrayRows,
    repeats: Option<RepeatDetector<'a>>,
    rows: usize,
    /// The bytes of the blocks that have ended.
    earlier_bytes: usize,
    block_bytes: usize,
    on_block: Option<BlockHandler<'a>>,
}

const BLOCK_BYTES: usize = 1 << 18;
/// The size from which a table is searched for a repeated id while it is read. A smaller one is read to its
/// end, so that its error names the first repeat, or what caused the repeats.
const REPEAT_SEARCH_BYTES: usize = 4 << 20;

impl<'a> Builder<'a> {
    /// Starts an empty table. `on_block`, if given, takes the rows block by block, and the table keeps none.
    pub fn new(file: String, layout: &'a Layout<'a>, on_block: Option<BlockHandler<'a>>) -> Self {
        Self {
            layout,
            unpack_limits: UnpackLimits::new(None),
            table: Table { file, ..Table::default() },
            places: Vec::new(),
            copies: Vec::new(),
            unnamed: BTreeSet::new(),
            strays: StrayRows::default(),
            repeats: None,
            rows: 0,
            earlier_bytes: 0,
            block_bytes: 0,
            on_block,
        }
    }

    pub fn file(&self) -> &str {
        &self.table.file
    }

    /// Counts the rows that the table has so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes the file's column names, and decides which columns the table keeps.
    pub fn header(&mut self, names: &[String], format: Format) -> Result<()> {
        let table = &mut self.table;
        if names.len() > MAX_COLUMNS {
            refuse!("{} has more columns than the limit of {}", table.file, grouped(MAX_COLUMNS));
        }
        let (dropped, mut known) = (self.layout.dropped(names), HashMap::new());
        for (name, is_dropped) in names.iter().zip(dropped) {
            let (next, is_skipped) = (table.names.len(), is_dropped && !self.layout.reads_dropped);
            let place = match *known.entry(name).or_insert(next) {
                _ if is_unnamed(name) => Place::Unnamed,
                first if first < next && is_skipped => Place::Dropped,
                first if first < next && !is_dropped => {
                    self.copies.push((first, Cells::default()));
                    Place::Copy(self.copies.len() - 1)
                }
                _ => {
                    table.names.push(name.clone());
                    if is_skipped {
                        table.unread.push(next);
                        Place::Dropped
                    } else {
                        Place::Column(next)
                    }
                }
            };
            self.places.push(place);
        }
        (table.columns, table.format) = (vec![Cells::default(); table.names.len()], format);
        self.strays = StrayRows::new(table, self.layout);
        self.repeats = RepeatDetector::new(table, self.layout);
        Ok(())
    }

    /// Notes that the file stores this column as a category.
    pub fn mark_categorical(&mut self, column: usize) {
        if let Place::Column(place) = self.places[column] {
            self.table.categorical.push(place);
        }
    }

    /// Notes that the file stores this column as UUIDs.
    pub fn mark_uuid(&mut self, column: usize) {
        if let Place::Column(place) = self.places[column] {
            self.table.uuids.push(place);
        }
    }

    /// Adds a cell to a column of the file. One past the header counts as unnamed.
    #[inline(always)]
    pub fn push<'v>(&mut self, column: usize, value: impl Into<Stored<'v>>) -> Result<()> {
        let value = value.into();
        let bytes = match value {
            Stored::Cell(Cell::Empty) => 0,
            Stored::Cell(Cell::Text(text)) => text.len(),
            _ => size_of::<u64>(),
        };
        let (place, cells) = match self.places.get(column) {
            Some(&Place::Column(place)) => (place, &mut self.table.columns[place]),
            Some(&Place::Copy(copy)) => (self.copies[copy].0, &mut self.copies[copy].1),
            Some(Place::Dropped) => return Ok(()),
            Some(Place::Unnamed) | None => {
                if bytes > 0 {
                    self.unnamed.insert(column);
                }
                return Ok(());
            }
        };
        let file = &self.table.file;
        let at_column =
            |error: Error| error.within(format!("{file}, column {}", quoted(&self.table.names[place])));
        self.unpack_limits.count_cell(bytes).map_err(at_column)?;
        if self.on_block.is_none() {
            self.unpack_limits
                .check_table(self.earlier_bytes + self.block_bytes)
                .map_err(|error| error.within(file))?;
        }
        if bytes > MAX_ROW_BYTES || !cells.push(value) {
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

    /// Ends the rows whose cells have all been pushed, and says on which lines they start.
    pub fn end_rows(&mut self, lines: Range<usize>) -> Result<()> {
        let (table, mut strays) = (&mut self.table, Vec::new());
        let first = table.rows();
        table.lines.extend(lines.map(|line| u32::try_from(line).unwrap_or(u32::MAX)));
        for row in first..table.rows() {
            let differs = |(place, cells): &&(usize, Cells)| {
                table.cell(row, *place).text() != cells.get(row - first).text()
            };
            if self.strays.check(table, row)? {
                strays.push(row);
            } else if let Some(&(place, _)) = self.copies.iter().find(differs) {
                refuse!(
                    "{} has two columns called {}, which differ on {}; rename one, or list the name under \
                     `drop`",
                    table.file,
                    quoted(&table.names[place]),
                    table.line(row)
                );
            }
        }
        for (_, cells) in &mut self.copies {
            cells.clear();
        }
        for row in strays.into_iter().rev() {
            table.lines.remove(row);
            for cells in &mut table.columns {
                cells.remove(row);
            }
        }
        if let Some(repeats) = self.repeats.as_mut().filter(|_| self.earlier_bytes > REPEAT_SEARCH_BYTES) {
            for row in first..table.rows() {
                repeats.check(table, row)?;
            }
        }
        self.rows += table.rows() - first;
        if self.rows > MAX_ROWS {
            refuse!("{} is past the limit of {} rows", table.file, grouped(MAX_ROWS));
        }
        if self.block_bytes >= BLOCK_BYTES { self.end_block() } else { Ok(()) }
    }

    /// Notes a footer that has too few fields to be a row.
    pub fn skip_footer(&mut self, line: usize) {
        self.strays.note(FOOTER, line as u32);
    }

    /// Ends the last block, warns of the columns and rows that were left out, and returns the table.
    pub fn finish(mut self, progress: &mut Progress) -> Result<Table> {
        self.end_block()?;
        for column in self.unnamed {
            progress.warn(format!("{}: column {} has no name, and is left out", self.table.file, column + 1));
        }
        self.strays.warn(&self.table, progress);
        Ok(self.table)
    }

    fn end_block(&mut self) -> Result<()> {
        if let Some(on_block) = &mut self.on_block {
            on_block(&self.table)?;
            for cells in &mut self.table.columns {
                cells.clear();
            }
            self.table.lines.clear();
        }
        self.earlier_bytes += std::mem::take(&mut self.block_bytes);
        Ok(())
    }
}

/// A function that takes each block of rows, which is then forgotten.
type BlockHandler<'a> = &'a mut dyn FnMut(&Table) -> Result<()>;

#[derive(Clone, Copy)]
enum Place {
    Column(usize),
    /// An index into `copies`.
    Copy(usize),
    Dropped,
    Unnamed,
}

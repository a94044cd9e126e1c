//! The second reading of a table of transactions, which adds up each id's rows.

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use verfed_core::format::{count, grouped, quoted};
use verfed_core::{Progress, Result, refuse};
use verfed_crypto::Id;

use super::period::Period;
use super::recipe::COUNT;
use super::totals::{self, Totals};
use super::{Recipe, Settings, Source, WindowEnd};
use crate::table::days::DayReader;
use crate::table::{Cell, Cells, IdRules, Ids, MAX_COLUMNS, SkipReason, Stored, Table};

/// The most cells of the aggregated table, which take about 5 GB on the way to a model.
const MAX_CELLS: usize = 200_000_000;

/// The totals of the ids so far.
pub struct Aggregator<'a> {
    settings: Settings<'a>,
    summary: Aggregation,
    period: Period,
    /// Whether the recipe is being made, and so may leave out levels.
    is_training: bool,
    /// The readers of the window's dates and of the ids', each with the order of its day and month.
    dates: [(DayReader, usize); 2],
    /// The result so far: the columns of the id, and then the carried ones.
    table: Table,
    /// The file's column for each of those, unless it is the month that Verfed makes.
    origins: Vec<Option<usize>>,
    /// The row of each id in `table`.
    rows: HashMap<Key, usize>,
    counts: Vec<u32>,
    totals: Vec<Totals>,
    /// The ids of which any row lacks consent, in the window or not.
    withdrawn: HashSet<Id>,
    /// The rows without an id, those that fail `require`, and those without a date.
    skipped: [usize; 3],
}

/// An id as the file has it, and the month that Verfed adds to it.
type Key = (Id, Option<NaiveDate>);

/// What aggregation did with a file.
pub struct Aggregation {
    pub recipe: Recipe,
    pub end: WindowEnd,
    pub rows_read: usize,
    /// The rows that count for some id.
    pub rows_used: usize,
}

impl<'a> Aggregator<'a> {
    pub(super) fn new(
        settings: Settings<'a>,
        header: &Table,
        (recipe, is_training): (Recipe, bool),
        (end, period): (WindowEnd, Period),
        orders: [usize; 2],
    ) -> Result<Self> {
        let mut origins: Vec<_> = settings.id.iter().map(|name| header.position(name)).collect();
        if let (WindowEnd::Monthly, Some(month)) = (end, origins.last_mut()) {
            *month = None;
        }
        let mut names = settings.id.to_vec();
        for column in settings.carried.iter().filter_map(|name| header.position(name)) {
            if names.iter().all(|name| header.position(name) != Some(column)) {
                origins.push(Some(column));
                names.push(header.names[column].clone());
            }
        }
        let width: usize = recipe.sources.iter().map(|source| source.names().len()).sum();
        if width > MAX_COLUMNS {
            refuse!("{} has over {} aggregates; `drop` some columns", header.file, grouped(MAX_COLUMNS));
        }
        let (file, columns) = (header.file.clone(), vec![Cells::default(); names.len()]);
        Ok(Self {
            period,
            is_training,
            dates: orders.map(|order| (DayReader::new(settings.options), order)),
            table: Table {
                file,
                names,
                columns,
                format: header.format,
                is_aggregated: true,
                ..Table::default()
            },
            origins,
            rows: HashMap::default(),
            counts: Vec::new(),
            totals: recipe.sources.iter().map(Totals::new).collect(),
            withdrawn: HashSet::default(),
            skipped: [0; 3],
            summary: Aggregation { recipe, end, rows_read: 0, rows_used: 0 },
            settings,
        })
    }

    pub fn add(&mut self, block: &Table) -> Result<()> {
        let (ids, admitted) = (self.ids(block)?, self.settings.admitted(block)?);
        let consent = |name| block.marks(block.find(name, "`consent`")?, self.settings.options);
        let consent = self.settings.consent.map(consent).transpose()?;
        let window = self.settings.window.as_ref().and_then(|window| block.position(&window.column));
        let (mut used, mut entries, mut months) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..block.rows() {
            let Some(id) = ids.hash(row) else {
                self.skipped[0] += 1;
                continue;
            };
            self.withdrawn.extend(consent.as_ref().filter(|consent| !consent[row]).map(|_| id));
            if admitted[row] {
                self.find_windows(block, row, window, &mut months)?;
            } else {
                self.skipped[1] += 1;
            }
            used.extend((!months.is_empty()).then_some(row));
            for month in months.drain(..) {
                entries.push((used.len() - 1, self.enter(block, row, (id, month))?));
            }
        }
        let (sources, ids) = (&self.summary.recipe.sources, self.counts.len());
        let width: usize = sources.iter().map(|source| source.levels.len().max(4)).sum();
        if ids * (width + self.origins.len()) > MAX_CELLS {
            refuse!(
                "the aggregates of {} are past the limit of {} cells; `drop` some columns, or shorten the \
                 window",
                block.file,
                grouped(MAX_CELLS)
            );
        }
        let schemas: Vec<_> = sources.iter().map(|source| &source.schema).collect();
        let columns = block.read_as(&schemas, &used, self.settings.options)?;
        for ((totals, source), column) in self.totals.iter_mut().zip(sources).zip(columns) {
            totals.add(source, &column.values, &entries, ids);
        }
        self.summary.rows_read += block.rows();
        self.summary.rows_used += used.len();
        Ok(())
    }

    /// Makes the table. The other columns of the file's `header` keep their names in it, and have no cells.
    pub fn finish(self, header: &Table, progress: &mut Progress) -> Result<(Table, Aggregation)> {
        self.report(progress)?;
        let Self { mut table, mut summary, .. } = self;
        let mut add = |name: String, cells| {
            if table.names.contains(&name) {
                refuse!(
                    "{} would have two columns called {}; rename or `drop` one",
                    table.file,
                    quoted(&name)
                );
            }
            table.names.push(name);
            table.columns.push(cells);
            Ok(())
        };
        if let Some(name) = self.settings.consent {
            let mut marks = vec![1.0; self.counts.len()];
            for (_, &row) in self.rows.iter().filter(|((id, _), _)| self.withdrawn.contains(id)) {
                marks[row] = 0.0;
            }
            add(name.into(), totals::numbers(marks.into_iter()))?;
        }
        add(COUNT.into(), totals::numbers(self.counts.into_iter().map(f64::from)))?;
        for (mut totals, source) in self.totals.into_iter().zip(&mut summary.recipe.sources) {
            if self.is_training {
                totals.drop_unseen(source);
            }
            for (name, cells) in Source::names(source).into_iter().zip(totals.into_columns()) {
                add(name, cells)?;
            }
        }
        for name in &header.names {
            if table.position(name).is_none() {
                table.unread.push(table.names.len());
                table.names.push(name.clone());
                table.columns.push(Cells::default());
            }
        }
        Ok((table, summary))
    }

    /// Reads the part of each id that the file has.
    fn ids(&self, block: &Table) -> Result<Ids> {
        let Settings { id, id_rules, .. } = self.settings;
        let parts = self.origins[..id.len()].iter().flatten().count();
        let normalise = &id_rules.normalise[..id_rules.normalise.len().min(parts)];
        Ids::read(block, &id[..parts], None, IdRules { normalise, ..id_rules })
    }

    /// Adds an entry to `months` for each window that holds the row: its month, if Verfed adds that to the
    /// id.
    fn find_windows(
        &mut self,
        block: &Table,
        row: usize,
        column: Option<usize>,
        months: &mut Vec<Option<NaiveDate>>,
    ) -> Result<()> {
        let Some((window, column)) = self.settings.window.as_ref().zip(column) else {
            months.push(None);
            return Ok(());
        };
        let mut read = |which: usize, column| {
            let (reader, order) = &mut self.dates[which];
            reader.read(block, row, column).map(|days| days.map(|days| days[*order]))
        };
        let Some(day) = read(0, column)? else {
            self.skipped[2] += 1;
            return Ok(());
        };
        let period = self.period;
        let is_covered =
            |date: &NaiveDate| date.pred_opt().is_some_and(|last| period.covers(window.days, last));
        match (self.summary.end, self.origins[self.settings.id.len() - 1]) {
            (WindowEnd::Monthly, _) => {
                months.extend(window.months(day, period.last).filter(is_covered).map(Some))
            }
            (WindowEnd::On(last), _) if window.holds(day, last) => months.push(None),
            (WindowEnd::BeforeId, Some(id_column)) => months.extend(
                read(1, id_column)?
                    .filter(|date| window.holds_before(day, *date) && is_covered(date))
                    .map(|_| None),
            ),
            _ => {}
        }
        Ok(())
    }

    /// Counts a row for its id, and returns that id's row in the result.
    fn enter(&mut self, block: &Table, row: usize, key: Key) -> Result<usize> {
        let place = *self.rows.entry(key).or_insert(self.counts.len());
        if place == self.counts.len() {
            let month = key.1.map(|month| month.to_string()).unwrap_or_default();
            let month = Cell::from_text(month.strip_suffix("-01").unwrap_or_default());
            for (column, origin) in self.origins.iter().enumerate() {
                self.table
                    .copy_cell(column, origin.map_or(month.into(), |from| block.columns[from].stored(row)))?;
            }
            self.table.lines.push(block.lines[row]);
            self.counts.push(0);
        }
        for (column, origin) in self.origins.iter().enumerate().skip(self.settings.id.len()) {
            if let Some(from) = origin.filter(|&from| block.cell(row, from) != self.table.cell(place, column))
            {
                let why = format!("this differs from {}, which has the same id", self.table.line(place));
                return Err(block.error_at(row, from, why + "; the column needs one value for each id"));
            }
        }
        self.counts[place] += 1;
        Ok(place)
    }

    /// Says what was aggregated and what was left out, and refuses a window that holds nothing.
    fn report(&self, progress: &mut Progress) -> Result<()> {
        let (file, [no_id, ineligible, no_date]) = (&self.table.file, self.skipped);
        SkipReason::NoId.warn(file, no_id, progress);
        SkipReason::Ineligible.warn(file, ineligible, progress);
        if no_date > 0 {
            progress.warn(format!("{file}: {} left out for an empty date", count(no_date, "row")));
        }
        let Aggregation { end, rows_read, rows_used, .. } = self.summary;
        let window = self.settings.window.as_ref().map(|window| window.describe(end));
        if let Some(window) = window.as_ref().filter(|_| rows_used == 0 && rows_read > 0) {
            let Period { first, last, .. } = self.period;
            refuse!(
                "no row of {file} lies in a window that it covers; its rows are from {first} to {last}, and \
                 a window is {window}"
            );
        }
        let months = || self.rows.keys().filter_map(|key| key.1);
        let months = months()
            .min()
            .zip(months().max())
            .map(|(first, last)| {
                let [first, last] = [first, last].map(|month| month.to_string());
                format!(
                    "; each month from {first:.7} to {last:.7} has its own ids, so windows may share a row"
                )
            })
            .unwrap_or_default();
        progress.note(format!(
            "{file}: {} of {} are aggregated into {}{}{months}",
            grouped(rows_used),
            count(rows_read, "row"),
            count(self.counts.len(), "id"),
            window.map(|window| format!(", over {window}")).unwrap_or_default()
        ));
        Ok(())
    }
}

impl Table {
    /// Adds a cell of another table to a column.
    pub(in crate::table) fn copy_cell(&mut self, column: usize, value: Stored) -> Result<()> {
        if !self.columns[column].push(value) {
            refuse!("{}: the column {} is past the limit of 4 GiB", self.file, quoted(&self.names[column]));
        }
        Ok(())
    }
}

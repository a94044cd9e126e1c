//! The first reading of a table of transactions: the kinds of its columns, and the end of its window.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use foldhash::{HashMap, HashSet};
use verfed_core::format::{count, quoted};
use verfed_core::{Progress, Result, refuse};

use super::period::Period;
use super::recipe::OTHER;
use super::{Aggregator, Recipe, Settings, Source, WindowEnd};
use crate::table::days::DayReader;
use crate::table::{Cells, ColumnKind, Content, Excluded, Inferred, Levels, MONTH, Table, Values};

/// The number of first rows that are all sampled. Later ones are sampled more and more sparsely, which gives
/// 40,000 of ten million.
const SAMPLED_ROWS: usize = 5000;
/// The spellings of a column that each bring their first row into the sample, so that no level is missed.
const MAX_SPELLINGS: usize = 256;
/// The most levels of a column that are counted by themselves.
const MAX_LEVELS: usize = 64;

/// What the first reading has found so far.
pub struct Survey<'a> {
    settings: Settings<'a>,
    /// The recipe of a saved model, which makes the sample needless.
    saved: Option<&'a Recipe>,
    sample: Table,
    /// Each column that is to be aggregated, with the spellings that it has shown.
    sources: Vec<(usize, HashSet<String>)>,
    rows: usize,
    dates: DayReader,
    /// The rows of each date, as it reads with the day first and with the month first.
    days: HashMap<[NaiveDate; 2], usize>,
    /// The reader of the id's last column, while that may be a date.
    id_dates: Option<DayReader>,
    /// Whether that column has only been the month of each row's own date.
    repeats_month: bool,
}

impl<'a> Survey<'a> {
    pub fn new(settings: Settings<'a>, saved: Option<&'a Recipe>) -> Self {
        let may_have_dates = settings.id.len() > 1 && settings.window.is_some();
        Self {
            saved,
            sample: Table::default(),
            sources: Vec::new(),
            rows: 0,
            dates: DayReader::new(settings.options),
            days: HashMap::default(),
            id_dates: may_have_dates.then(|| DayReader::new(settings.options)),
            repeats_month: true,
            settings,
        }
    }

    pub fn add(&mut self, block: &Table) -> Result<()> {
        if self.sample.names.is_empty() {
            self.start(block)?;
        }
        self.add_dates(block)?;
        if self.saved.is_some() {
            return Ok(());
        }
        for (row, _) in self.settings.admitted(block)?.into_iter().enumerate().filter(|row| row.1) {
            let mut is_sampled = self.rows.is_multiple_of(1 + self.rows / SAMPLED_ROWS);
            for (column, seen) in self.sources.iter_mut().filter(|(_, seen)| seen.len() < MAX_SPELLINGS) {
                let text = block.cell(row, *column).text();
                is_sampled |= !seen.contains(&*text) && seen.insert(text.into_owned());
            }
            if is_sampled {
                self.sample.lines.push(block.lines[row]);
                for &(column, _) in &self.sources {
                    self.sample.copy_cell(column, block.columns[column].stored(row))?;
                }
            }
            self.rows += 1;
        }
        Ok(())
    }

    /// Decides the recipe, unless a model has it, and returns what takes the second reading.
    pub fn finish(self, progress: &mut Progress) -> Result<Aggregator<'a>> {
        let (order, until) = (self.dates.order()?, self.settings.window.as_ref().map(|window| window.until));
        let mut days = BTreeMap::new();
        for (readings, rows) in &self.days {
            *days.entry(readings[order]).or_default() += rows;
        }
        let period = Period::of(&days);
        if period.strays > 0 {
            progress.warn(format!(
                "{}: {} dated long after {}, on which all others have ended, and left out",
                self.sample.file,
                count(period.strays, "row"),
                period.last
            ));
        }
        let id_order = self.id_dates.as_ref().map(DayReader::order).transpose()?;
        let end = match (until, id_order) {
            (None, _) => WindowEnd::Open,
            (Some(Some(_)), Some(_)) => refuse!(
                "the ids of {} carry a date, at which each window ends; remove `until`",
                self.sample.file
            ),
            (Some(until), None) => WindowEnd::On(until.unwrap_or(period.last)),
            (Some(None), Some(_)) if self.repeats_month => WindowEnd::Monthly,
            (Some(None), Some(_)) => WindowEnd::BeforeId,
        };
        if let (WindowEnd::On(last), Some(window)) = (end, &self.settings.window)
            && !period.covers(window.days, last)
        {
            refuse!(
                "{} has rows from {} to {}, and its window is {}, so its totals would be too small; export \
                 more rows, or change the window",
                self.sample.file,
                period.first,
                period.last,
                window.describe(end)
            );
        }
        let recipe = match self.saved {
            Some(recipe) => recipe.clone(),
            None => Recipe { window: self.settings.window.clone(), sources: self.sources(progress)? },
        };
        let orders = [order, id_order.unwrap_or_default()];
        Aggregator::new(self.settings, &self.sample, (recipe, self.saved.is_none()), (end, period), orders)
    }

    /// Takes the header, and finds the columns that have no other purpose.
    fn start(&mut self, block: &Table) -> Result<()> {
        let Settings { id, window, consent, carried, drop, .. } = &self.settings;
        let (last, first) = id.split_last().expect("a party has an id");
        let is_made = self.id_dates.is_some() && last.eq_ignore_ascii_case(MONTH);
        for name in first.iter().chain((!is_made).then_some(last)) {
            block.find(name, "`id`")?;
        }
        let named = id.iter().map(String::as_str).chain(carried.iter().copied()).chain(*consent);
        let named = named.chain(window.as_ref().map(|window| &*window.column));
        let mut others: Vec<_> = named.filter_map(|name| block.position(name)).collect();
        others.extend(drop.iter().flat_map(|name| block.matching(name)));
        let columns = (0..block.names.len()).filter(|column| !others.contains(column));
        self.sources = columns.map(|column| (column, HashSet::default())).collect();
        self.sample = Table {
            file: block.file.clone(),
            names: block.names.clone(),
            columns: vec![Cells::default(); block.names.len()],
            format: block.format,
            categorical: block.categorical.clone(),
            ..Table::default()
        };
        Ok(())
    }

    fn add_dates(&mut self, block: &Table) -> Result<()> {
        let Some(window) = &self.settings.window else { return Ok(()) };
        let column = block.find(&window.column, "`window`")?;
        let id_column = self.settings.id.last().and_then(|name| block.position(name));
        for row in 0..block.rows() {
            let Some(days) = self.dates.read(block, row, column)? else { continue };
            *self.days.entry(days).or_default() += 1;
            let Some((reader, id_column)) = self.id_dates.as_mut().zip(id_column) else { continue };
            match reader.read(block, row, id_column) {
                Ok(dates) => {
                    let is_month = |date| days.iter().any(|day| day.with_day(1) == Some(date));
                    self.repeats_month &= dates.is_none_or(|dates| dates.into_iter().any(is_month));
                }
                Err(_) => self.id_dates = None,
            }
        }
        Ok(())
    }

    /// Infers each column's kind from the sample, and warns of those that have no aggregates.
    fn sources(&self, progress: &mut Progress) -> Result<Vec<Source>> {
        let Self { sample, settings, .. } = self;
        let categorical: Vec<_> =
            settings.categorical.iter().flat_map(|name| sample.matching(name)).collect();
        let kind = |&(column, _): &(usize, _)| {
            (column, categorical.contains(&column).then_some(ColumnKind::Category))
        };
        let (wanted, rows) =
            (Vec::from_iter(self.sources.iter().map(kind)), Vec::from_iter(0..sample.rows()));
        let mut sources = Vec::new();
        for Inferred { mut schema, column, excluded } in sample.infer(&wanted, &rows, settings.options)? {
            let what = match &column.values {
                _ if excluded == Some(Excluded::Dates) => "dates",
                Values::Numbers(numbers) if excluded.is_some() || self.are_serial_numbers(numbers) => {
                    "serial numbers"
                }
                Values::Categories { levels, codes } if levels.len() > 20.max(codes.len() / 2) => "free text",
                _ => "",
            };
            if !what.is_empty() {
                progress.warn(format!("{} holds {what}, and is not aggregated", quoted(&schema.name)));
                continue;
            }
            let mut levels = Vec::new();
            if let Content::Levels(all) = &mut schema.content {
                levels.extend(all.names.iter().take(MAX_LEVELS).cloned());
                *all = Levels::new(levels.clone(), true, 0.0);
                levels.push(OTHER.into());
            }
            sources.push(Source { schema, levels });
        }
        Ok(sources)
    }

    /// Tells whether a long file's sampled numbers are whole, rise from row to row, and so number its rows.
    fn are_serial_numbers(&self, numbers: &[f64]) -> bool {
        self.rows > SAMPLED_ROWS
            && numbers.is_sorted_by(|a, b| a < b)
            && numbers.iter().all(|number| number.fract() == 0.0)
    }
}

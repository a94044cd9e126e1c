//! How each column is read. Training decides that once, the model stores it, and every later file and
//! request is read through it.

mod decimal;
mod doubt;
mod infer;
mod levels;
mod numbers;

use decimal::MarkCounts;
pub use infer::{Excluded, Inferred};
pub use levels::{Levels, MIN_LEVEL_ROWS};
pub use numbers::{Numbers, Unit};
use rayon::prelude::*;
use verfed_core::format::quoted;
use verfed_core::{Error, Result, refuse};

use super::spelling::Markers;
use super::{Cell, Column, ColumnKind, Decimal, Table, Value, Values};

#[derive(Clone)]
pub struct Schema {
    pub name: String,
    /// The party's `missing` values in training.
    pub missing: Vec<String>,
    /// The share of its rows that had no value.
    pub missing_share: f64,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Numbers(Numbers),
    Levels(Levels),
}

/// A party's settings for giving cells their meaning.
#[derive(Clone, Copy, Default)]
pub struct ParseOptions<'a> {
    pub missing: &'a [String],
    pub decimal: Option<Decimal>,
}

/// The place of a cell that cannot be read, and the rest of a sentence that starts with its text.
type CellError = (usize, String);

/// Some cells of one column, in order.
trait Cells<'a>: Iterator<Item = Cell<'a>> + Clone {}
impl<'a, I: Iterator<Item = Cell<'a>> + Clone> Cells<'a> for I {}

impl Table {
    /// Reads the given rows of a model's columns.
    pub fn read_as(&self, schemas: &[&Schema], rows: &[usize], reading: ParseOptions) -> Result<Vec<Column>> {
        let columns: Vec<_> =
            schemas.iter().map(|schema| self.find(&schema.name, "the model")).collect::<Result<_>>()?;
        if let Some(&column) = columns.iter().find(|&&column| self.is_unread(column)) {
            refuse!(
                "{} is in `drop`, and the model needs it; take it off that list",
                quoted(&self.names[column])
            );
        }
        let marks = |(schema, &column): (&&Schema, &usize)| match schema.content {
            Content::Numbers(_) => MarkCounts::of(self.cells(column, rows), &schema.markers(reading)),
            Content::Levels(_) => MarkCounts::default(),
        };
        let marks: Vec<_> = schemas.par_iter().zip(&columns).map(marks).collect();
        let file = marks.iter().sum();
        let read = |((schema, column), own): ((&&Schema, usize), MarkCounts)| {
            let values = schema.read(self.cells(column, rows), reading, [own, file]);
            let values = values.map_err(|complaint| self.complaint(column, rows, complaint))?;
            Ok(Column { name: self.names[column].clone(), values })
        };
        let columns: Vec<_> = schemas.par_iter().zip(columns).zip(marks).map(read).collect();
        columns.into_iter().collect()
    }

    fn cells<'a>(&'a self, column: usize, rows: &'a [usize]) -> impl Cells<'a> {
        rows.iter().map(move |&row| self.cell(row, column))
    }

    fn complaint(&self, column: usize, rows: &[usize], (place, complaint): CellError) -> Error {
        let text = quoted(&self.cell(rows[place], column).text());
        self.error_at(rows[place], column, format!("{text} {complaint}"))
    }
}

impl Schema {
    pub fn kind(&self) -> ColumnKind {
        if matches!(self.content, Content::Numbers(_)) { ColumnKind::Number } else { ColumnKind::Category }
    }

    /// What a model keeps of the schema of these `values`, when it is trained on some of their rows.
    pub fn trained_on(&self, values: &Values, train: &[usize]) -> Self {
        let content = match (&self.content, values) {
            (Content::Levels(all), Values::Categories { levels, codes }) => {
                Content::Levels(all.of_rows(levels, codes, train))
            }
            (content, _) => content.clone(),
        };
        Self {
            name: self.name.clone(),
            missing: self.missing.clone(),
            missing_share: self.missing_share,
            content,
        }
    }

    /// Reads one cell of a request. An error is the rest of a sentence that starts with the cell.
    pub fn value(&self, cell: Cell, reading: ParseOptions) -> Result<Value, String> {
        let cells = std::iter::once(cell);
        let marks = MarkCounts::of(cells.clone(), &self.markers(reading));
        self.read(cells, reading, [marks; 2]).map(|values| values.get(0)).map_err(|complaint| complaint.1)
    }

    /// The level that a setting such as `groups` names, if training has it.
    pub fn level(&self, text: &str) -> Option<&str> {
        if let Content::Levels(levels) = &self.content { levels.find(text) } else { None }
    }

    /// `evidence` is that of these cells, and that of all the file's numbers.
    fn read<'a>(
        &self,
        cells: impl Cells<'a>,
        reading: ParseOptions,
        marks: [MarkCounts; 2],
    ) -> Result<Values, CellError> {
        let markers = self.markers(reading);
        match &self.content {
            Content::Levels(levels) => Ok(levels.read(&levels::Spellings::of(cells, &markers))),
            Content::Numbers(numbers) => {
                let mark = match reading.decimal {
                    Some(mark) => mark,
                    None => decimal::in_later_file(marks, numbers)?,
                };
                numbers.read(cells, mark, &markers).map(Values::Numbers)
            }
        }
    }

    fn markers(&self, reading: ParseOptions) -> Markers {
        Markers::new(self.missing.iter().chain(reading.missing))
    }
}

//! One column's schema, and the reading of later files and requests through it.

use rayon::prelude::*;
use verfed_core::format::quoted;
use verfed_core::{Result, refuse};

use super::cells::{CellError, CellIter};
use super::decimal::{self, MarkCounts};
use super::levels::Spellings;
use super::{Levels, Numbers};
use crate::table::spelling::Markers;
use crate::table::{Cell, Column, ColumnKind, Decimal, Table, Value, Values};

/// The rules by which one column is read, as training decided them.
#[derive(Clone)]
pub struct Schema {
    pub name: String,
    /// The party's `missing` values in training.
    pub missing: Vec<String>,
    /// The share of its rows that had no value.
    pub missing_share: f64,
    pub content: Content,
}

/// The kind of a column, with what training saw of its values.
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

impl Table {
    /// Reads the given rows of a model's columns.
    pub fn read_as(&self, schemas: &[&Schema], rows: &[usize], options: ParseOptions) -> Result<Vec<Column>> {
        let columns: Vec<_> =
            schemas.iter().map(|schema| self.find(&schema.name, "the model")).collect::<Result<_>>()?;
        if let Some(&column) = columns.iter().find(|&&column| self.is_unread(column)) {
            refuse!(
                "{} is in `drop`, and the model needs it; take it off that list",
                quoted(&self.names[column])
            );
        }
        let marks = |(schema, &column): (&&Schema, &usize)| match schema.content {
            Content::Numbers(_) => MarkCounts::of(self.cells(column, rows), &schema.markers(options)),
            Content::Levels(_) => MarkCounts::default(),
        };
        let marks: Vec<_> = schemas.par_iter().zip(&columns).map(marks).collect();
        let file = marks.iter().sum();
        let read = |((schema, column), own): ((&&Schema, usize), MarkCounts)| {
            let values = schema.read(self.cells(column, rows), options, [own, file]);
            let values = values.map_err(|error| self.cell_error(column, rows, error))?;
            Ok(Column { name: self.names[column].clone(), values })
        };
        let columns: Vec<_> = schemas.par_iter().zip(columns).zip(marks).map(read).collect();
        columns.into_iter().collect()
    }
}

impl Schema {
    pub fn kind(&self) -> ColumnKind {
        if matches!(self.content, Content::Numbers(_)) { ColumnKind::Number } else { ColumnKind::Category }
    }

    /// Returns what a model keeps of the schema of these `values`, when it is trained on some of their rows.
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
    pub fn value(&self, cell: Cell, options: ParseOptions) -> Result<Value, String> {
        let cells = std::iter::once(cell);
        let marks = MarkCounts::of(cells.clone(), &self.markers(options));
        self.read(cells, options, [marks; 2]).map(|values| values.get(0)).map_err(|error| error.1)
    }

    /// Finds the level that a setting such as `groups` names, if training has it.
    pub fn level(&self, text: &str) -> Option<&str> {
        if let Content::Levels(levels) = &self.content { levels.find(text) } else { None }
    }

    /// Reads some cells of this column. `marks` counts the decimal marks in them, and in all the file's
    /// numbers.
    fn read<'a>(
        &self,
        cells: impl CellIter<'a>,
        options: ParseOptions,
        marks: [MarkCounts; 2],
    ) -> Result<Values, CellError> {
        let markers = self.markers(options);
        match &self.content {
            Content::Levels(levels) => Ok(levels.read(&Spellings::of(cells, &markers))),
            Content::Numbers(numbers) => {
                let mark = match options.decimal {
                    Some(mark) => mark,
                    None => decimal::in_later_file(marks, numbers)?,
                };
                numbers.read(cells, mark, &markers).map(Values::Numbers)
            }
        }
    }

    fn markers(&self, options: ParseOptions) -> Markers {
        Markers::new(self.missing.iter().chain(options.missing))
    }
}

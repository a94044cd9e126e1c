//! Columns of text as numbers or categories.

use std::borrow::Cow;
use std::collections::HashMap;

use rayon::prelude::*;

use super::{Cell, Decimal, Table};
use crate::error::{Error, Result};
use crate::words::quoted;

pub struct Column {
    pub name: String,
    pub values: Values,
}

#[derive(Debug, PartialEq)]
pub enum Values {
    /// Finite, or NaN for a missing value.
    Numbers(Vec<f64>),
    /// Each row's index into `levels`. A missing value is the level with no text.
    Categories { levels: Vec<String>, codes: Vec<u32> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Category,
}

/// A party's settings for giving cells their meaning.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub missing: &'a [String],
    pub decimal: Option<Decimal>,
}

/// What a column's own cells say about it.
enum Verdict {
    Category,
    /// With the decimal mark, if some cell is a number under that mark alone.
    Numbers(Vec<f64>, Option<Decimal>),
    /// Every cell is a number under both marks, and this row's is two different ones.
    Ambiguous(usize),
}

const MISSING: [&str; 6] = ["", "NA", "N/A", "NaN", "null", "#N/A"];

impl Table {
    /// Reads the given rows of some columns. Where no kind is given, the cells decide.
    pub fn features(
        &self,
        wanted: &[(usize, Option<Kind>)],
        rows: &[usize],
        reading: Reading,
    ) -> Result<Vec<Column>> {
        let judge = |&(column, kind): &(usize, Option<Kind>)| {
            Cursor { table: self, column, rows, reading }.judge(kind)
        };
        let verdicts: Vec<_> = wanted.par_iter().map(judge).collect();
        let verdicts: Vec<_> = verdicts.into_iter().collect::<Result<_>>()?;
        let seen = |mark| {
            verdicts.iter().any(|verdict| matches!(verdict, Verdict::Numbers(_, Some(m)) if *m == mark))
        };
        let marks = [seen(Decimal::Point), seen(Decimal::Comma)];

        let settle = |(&(column, _), verdict): (&(usize, _), Verdict)| {
            let cursor = Cursor { table: self, column, rows, reading };
            let values = match verdict {
                Verdict::Category => cursor.categories(),
                Verdict::Numbers(numbers, _) => Values::Numbers(numbers),
                Verdict::Ambiguous(row) => Values::Numbers(cursor.resolve(row, marks)?),
            };
            Ok(Column { name: self.names[column].clone(), values })
        };
        let columns: Vec<_> = wanted.par_iter().zip(verdicts).map(settle).collect();
        columns.into_iter().collect()
    }
}

impl Values {
    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers[row].is_nan(),
            Self::Categories { levels, codes } => levels[codes[row] as usize].is_empty(),
        }
    }
}

impl Reading<'_> {
    pub(super) fn is_missing(&self, cell: &str) -> bool {
        MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
            || self.missing.iter().any(|word| without_zero_fraction(word) == without_zero_fraction(cell))
    }
}

/// One spelling for a value that programs write in several: `1` and `1.0`, `TRUE` and `true`.
pub fn canonical(cell: &str) -> &str {
    let truth = ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word));
    truth.unwrap_or_else(|| without_zero_fraction(cell))
}

fn without_zero_fraction(cell: &str) -> &str {
    match cell.trim_end_matches('0').strip_suffix(['.', ',']) {
        Some(whole) if whole.parse::<i64>().is_ok() && (1..=3).contains(&(cell.len() - whole.len())) => whole,
        _ => cell,
    }
}

struct Cursor<'a> {
    table: &'a Table,
    column: usize,
    rows: &'a [usize],
    reading: Reading<'a>,
}

impl Cursor<'_> {
    fn judge(&self, kind: Option<Kind>) -> Result<Verdict> {
        if kind == Some(Kind::Category) {
            return Ok(Verdict::Category);
        }
        let given = self.reading.decimal;
        let mark = given.unwrap_or(Decimal::Point);
        let stray = match self.numbers(mark) {
            Ok(numbers) if given.is_some() => return self.finite(numbers, None),
            Ok(numbers) => return self.compare_with_commas(numbers),
            Err(row) => row,
        };
        let (mark, stray) = match given.is_none().then(|| self.numbers(Decimal::Comma)) {
            Some(Ok(numbers)) => return self.finite(numbers, Some(Decimal::Comma)),
            Some(Err(later)) if later > stray => (Decimal::Comma, later),
            _ => (mark, stray),
        };
        let is_number =
            |cell: &str| [Decimal::Point, Decimal::Comma].iter().any(|mark| mark.parse(cell).is_some());
        let (numeric, other) =
            self.present().fold((0, 0), |(numeric, other), (_, cell)| match is_number(&cell) {
                true => (numeric + 1, other),
                false => (numeric, other + 1),
            });
        if kind.is_none() && numeric <= other {
            return Ok(Verdict::Category);
        }
        let advice = match (is_number(&self.table.cell(stray, self.column).text()), kind) {
            (true, _) if mark == Decimal::Point => {
                "has a decimal comma, where a point is expected; check `decimal`"
            }
            (true, _) => "has a decimal point, where a comma is expected; check `decimal`",
            (false, Some(_)) => {
                "is not a number, as this column was in training; correct it, or list it under `missing`"
            }
            (false, None) => {
                "is not a number, as most of this column is; correct it, list it under `missing`, or list the \
                 column under `categorical` or `drop`"
            }
        };
        Err(self.error(stray, advice))
    }

    fn compare_with_commas(&self, numbers: Vec<f64>) -> Result<Verdict> {
        let mut marked = self
            .present()
            .filter(|(row, cell)| {
                matches!(self.table.cell(*row, self.column), Cell::Text(_)) && cell.contains(['.', ','])
            })
            .peekable();
        let Some(&(first, _)) = marked.peek() else { return self.finite(numbers, None) };
        if marked.all(|(_, cell)| Decimal::Comma.parse(&cell).is_some()) {
            return Ok(Verdict::Ambiguous(first));
        }
        self.finite(numbers, Some(Decimal::Point))
    }

    /// Settles `1,234` or `1.234` by the marks, point and comma, that the other columns use.
    fn resolve(&self, row: usize, marks: [bool; 2]) -> Result<Vec<f64>> {
        let mark = match marks {
            [false, true] => Decimal::Comma,
            [true, false] => Decimal::Point,
            _ if !marks[1] && self.present().all(|(_, cell)| !cell.contains(',')) => Decimal::Point,
            _ => {
                return Err(
                    self.error(row, "could be thousands or a fraction; set `decimal` to \".\" or \",\"")
                );
            }
        };
        let numbers = self.numbers(mark).map_err(|row| self.error(row, "is not a number"))?;
        self.check_finite(&numbers).map(|()| numbers)
    }

    /// Every row's number, or the first row that has none.
    fn numbers(&self, mark: Decimal) -> Result<Vec<f64>, usize> {
        let number = |&row: &usize| match self.table.cell(row, self.column) {
            cell if self.reading.is_missing(&cell.text()) => Ok(f64::NAN),
            Cell::Integer(integer) => Ok(integer as f64),
            Cell::Number(number) => Ok(number),
            cell => mark.parse(&cell.text()).ok_or(row),
        };
        self.rows.iter().map(number).collect()
    }

    fn finite(&self, numbers: Vec<f64>, proven: Option<Decimal>) -> Result<Verdict> {
        self.check_finite(&numbers).map(|()| Verdict::Numbers(numbers, proven))
    }

    fn check_finite(&self, numbers: &[f64]) -> Result<()> {
        match numbers.iter().position(|number| number.is_infinite()) {
            Some(index) => {
                Err(self.error(self.rows[index], "is not finite; correct it, or list it under `missing`"))
            }
            None => Ok(()),
        }
    }

    fn categories(&self) -> Values {
        let (mut levels, mut known) = (Vec::new(), HashMap::new());
        let code = |&row: &usize| {
            let cell = &*self.table.cell(row, self.column).text();
            let level = if self.reading.is_missing(cell) { "" } else { canonical(cell) };
            *known.entry(level.to_owned()).or_insert_with_key(|level| {
                levels.push(level.to_string());
                levels.len() as u32 - 1
            })
        };
        let codes = self.rows.iter().map(code).collect();
        Values::Categories { levels, codes }
    }

    fn present(&self) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        let cells = self.rows.iter().map(|&row| (row, self.table.cell(row, self.column).text()));
        cells.filter(|(_, cell)| !self.reading.is_missing(cell))
    }

    fn error(&self, row: usize, complaint: &str) -> Error {
        self.table.error_at(
            row,
            self.column,
            format!("{} {complaint}", quoted(&self.table.cell(row, self.column).text())),
        )
    }
}

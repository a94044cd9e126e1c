//! A numeric column: its decimal mark, its unit and its range.

use std::collections::HashSet;

use super::cells::{CellError, CellIter};
use crate::table::spelling::{Markers, truth};
use crate::table::{Cell, Decimal};

/// The format and the range of a numeric column in training.
#[derive(Clone)]
pub struct Numbers {
    /// The decimal mark, if a cell showed one.
    pub decimal: Option<Decimal>,
    /// The unit, which a model of format 1 does not record.
    pub unit: Option<Unit>,
    /// The lowest and the highest value, which a model of format 1 does not record.
    pub range: Option<[f64; 2]>,
    /// The size of a usual value.
    pub typical: f64,
}

/// The sign of a unit that a column's numbers are written with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Plain,
    /// A percent sign: `12.5%` is 0.125.
    Percent,
    Currency(char),
}

impl Numbers {
    /// Reads a column in training.
    pub(super) fn infer<'a>(
        cells: impl CellIter<'a>,
        decimal: Option<Decimal>,
        markers: &Markers,
    ) -> Result<(Self, Vec<f64>), CellError> {
        let (mut unit, mark) = (None, decimal.unwrap_or(Decimal::Point));
        let values = parse_cells(cells, mark, markers, false, |cell, number, own| {
            match (*unit.get_or_insert(own), own) {
                (first, own) if first == own => {}
                (Unit::Plain, Unit::Currency(_)) => unit = Some(own),
                (Unit::Currency(_), Unit::Plain) => {}
                (Unit::Percent, Unit::Plain) if is_fraction(cell, number) => {}
                (first, own) => {
                    return Err(format!(
                        "has {}, and an earlier cell has {}; give the whole column one unit",
                        own.name(),
                        first.name()
                    ));
                }
            }
            Ok(())
        })?;
        let present = || values.iter().copied().filter(|value| !value.is_nan());
        let range = present().fold([f64::MAX, f64::MIN], |[low, high], x| {
            [if x < low { x } else { low }, if x > high { x } else { high }]
        });
        // Spread over the file, which may be sorted.
        let sample = values.iter().step_by(values.len() / 10_000 + 1).filter(|value| value.abs() > 0.0);
        let mut sizes: Vec<_> = sample.map(|value| value.abs()).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
        let range = Some(range).filter(|[low, high]| low <= high);
        Ok((Self { decimal, unit: unit.or(Some(Unit::Plain)), range, typical }, values))
    }

    /// Reads a later file's column, which must have the unit of training.
    pub(super) fn read<'a>(
        &self,
        cells: impl CellIter<'a>,
        mark: Decimal,
        markers: &Markers,
    ) -> Result<Vec<f64>, CellError> {
        let is_flag = self.range == Some([0.0, 1.0]);
        let are_fractions = self.range.is_some_and(|[low, high]| low >= -1.0 && high <= 1.0);
        parse_cells(cells, mark, markers, is_flag, |cell, number, own| match (self.unit, own) {
            (None, _) | (Some(Unit::Plain), Unit::Currency(_)) | (Some(Unit::Currency(_)), Unit::Plain) => {
                Ok(())
            }
            (Some(trained), own) if trained == own => Ok(()),
            // A workbook stores as 0.125 what it shows, and saves to text, as 12.5%.
            (Some(Unit::Plain), Unit::Percent) if are_fractions => Ok(()),
            (Some(Unit::Percent), Unit::Plain) if !matches!(cell, Cell::Text(_)) && !self.is_far(number) => {
                Ok(())
            }
            (Some(trained), own) => Err(format!(
                "has {}, and training had {}, so the column's unit has changed; write it as in training",
                own.name(),
                trained.name()
            )),
        })
    }

    /// Tells whether a value lies further outside the range of training than that is wide, or is negative
    /// where none was, as a code for a missing value often is.
    pub(super) fn is_far(&self, value: f64) -> bool {
        self.range.is_some_and(|[low, high]| {
            value < low - (high - low) || value > high + (high - low) || (value < 0.0 && low >= 0.0)
        })
    }

    /// Counts the values that have shrunk as by a change of unit, which seldom takes them far out of range.
    /// The count is zero unless nine in ten are under a tenth of the usual size, and they are too varied to
    /// be codes.
    pub(super) fn shrunk(&self, values: &[f64]) -> usize {
        let sizes = || values.iter().map(|value| value.abs()).filter(|&size| size > 0.0);
        let small = || sizes().filter(|size| 10.0 * size < self.typical);
        let mut distinct = HashSet::new();
        let is_varied = small().any(|size| distinct.insert(size.to_bits()) && distinct.len() >= 20);
        let count = small().count();
        if self.range.is_some() && is_varied && 10 * count >= 9 * sizes().count() { count } else { 0 }
    }
}

impl Unit {
    #[inline]
    fn of(text: &str) -> Self {
        // A sign of a unit stands outside the digits.
        if let [b'0'..=b'9', .., b'0'..=b'9'] | [b'-', b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9'] =
            text.as_bytes()
        {
            return Self::Plain;
        }
        match crate::table::number::currency(text) {
            Some(sign) => Self::Currency(sign),
            None if text.contains('%') => Self::Percent,
            None => Self::Plain,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Plain => "no sign of a unit".into(),
            Self::Percent => "`%`".into(),
            Self::Currency(sign) => format!("`{sign}`"),
        }
    }
}

fn is_fraction(cell: Cell, number: f64) -> bool {
    !matches!(cell, Cell::Text(_)) && number.abs() <= 1.0
}

/// Parses each cell to its number, or NaN. `check` sees the unit of each but the zeros, which need none.
fn parse_cells<'a>(
    cells: impl CellIter<'a>,
    mark: Decimal,
    markers: &Markers,
    is_flag: bool,
    mut check: impl FnMut(Cell, f64, Unit) -> Result<(), String>,
) -> Result<Vec<f64>, CellError> {
    let mut values = Vec::with_capacity(cells.size_hint().0);
    for (place, cell) in cells.enumerate() {
        let (number, unit) = match cell {
            Cell::Integer(integer) => (Some(integer as f64), Unit::Plain),
            Cell::Number(number) => (Some(number), Unit::Plain),
            Cell::Text(text) if !markers.lists_word(text) => (mark.parse(text), Unit::of(text)),
            _ => (None, Unit::Plain),
        };
        let flag = || truth(&cell.text()).filter(|_| is_flag).map(f64::from);
        values.push(match number.or_else(flag) {
            Some(number) if number.is_nan() || markers.lists_number(number) => f64::NAN,
            Some(number) if number.is_infinite() => {
                return Err((place, "is not finite; correct it, or list it under `missing`".into()));
            }
            Some(0.0) => 0.0,
            Some(number) => check(cell, number, unit).map(|()| number).map_err(|why| (place, why))?,
            None if cell.is_missing(markers) => f64::NAN,
            None => return Err((place, not_a_number(cell, mark).into())),
        });
    }
    Ok(values)
}

fn not_a_number(cell: Cell, mark: Decimal) -> &'static str {
    match mark {
        Decimal::Point if Decimal::Comma.parse(&cell.text()).is_some() => {
            "has a decimal comma, where a point is expected; check `decimal`"
        }
        Decimal::Comma if Decimal::Point.parse(&cell.text()).is_some() => {
            "has a decimal point, where a comma is expected; check `decimal`"
        }
        _ => "is not a number, and this column must hold numbers; correct it, or list it under `missing`",
    }
}

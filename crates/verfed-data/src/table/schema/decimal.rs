//! Which decimal mark a column's text has. Only `1,234` and `1.234` are numbers under both.

use std::iter::Sum;

use super::Numbers;
use super::cells::{CellError, CellIter};
use crate::table::spelling::Markers;
use crate::table::{Cell, Decimal};

/// The number of cells, each a number under one mark alone, that is too many to be slips in typing.
const ENOUGH_CELLS: usize = 20;

/// Counts of the decimal marks that some cells show.
#[derive(Clone, Copy, Default)]
pub(super) struct MarkCounts {
    /// The cells that are numbers only with a decimal point.
    point: usize,
    /// The cells that are numbers only with a decimal comma.
    comma: usize,
    ambiguous: Option<Ambiguous>,
}

impl MarkCounts {
    /// Counts the marks in one column's cells. A column of words shows none.
    pub fn of<'a>(cells: impl CellIter<'a>, markers: &Markers) -> Self {
        let (mut marks, mut words) = (Self::default(), 0);
        for (place, cell) in cells.enumerate() {
            let Cell::Text(text) = cell else { continue };
            if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') || cell.is_missing(markers) {
                continue;
            }
            match (Decimal::Point.parse(text), Decimal::Comma.parse(text)) {
                (None, None) => words += 1,
                (Some(_), None) => marks.point += 1,
                (None, Some(_)) => marks.comma += 1,
                (Some(as_point), Some(as_comma)) if as_point != as_comma => {
                    let first = Ambiguous { place, as_point, as_comma, has_comma: false };
                    marks.ambiguous.get_or_insert(first).has_comma |= text.contains(',');
                }
                _ => {}
            }
            if words.max(marks.point).max(marks.comma) == ENOUGH_CELLS {
                break;
            }
        }
        if words < ENOUGH_CELLS { marks } else { Self::default() }
    }

    /// Returns the mark of most of the cells that show one.
    fn majority(self) -> Option<Decimal> {
        (self.point + self.comma > 0).then_some(if self.comma > self.point {
            Decimal::Comma
        } else {
            Decimal::Point
        })
    }

    fn unanimous(self) -> Option<Decimal> {
        self.majority().filter(|_| self.point == 0 || self.comma == 0)
    }

    fn proven(self) -> Option<Decimal> {
        self.unanimous().filter(|_| self.point + self.comma >= ENOUGH_CELLS)
    }
}

impl<'a> Sum<&'a Self> for MarkCounts {
    fn sum<I: Iterator<Item = &'a Self>>(columns: I) -> Self {
        columns.fold(Self::default(), |sum, column| Self {
            point: sum.point + column.point,
            comma: sum.comma + column.comma,
            ambiguous: None,
        })
    }
}

/// Chooses a column's mark in training, from its `own` cells and then from the `file`'s. Returns `None` if no
/// cell shows one.
pub(super) fn in_training([own, file]: [MarkCounts; 2]) -> Result<Option<Decimal>, CellError> {
    match (own.majority().or(file.unanimous()), own.ambiguous) {
        (None, Some(cell)) if cell.has_comma || file.comma > 0 => Err(cell.error()),
        (None, Some(_)) => Ok(Some(Decimal::Point)),
        (mark, _) => Ok(mark),
    }
}

/// Chooses the mark of training, unless a later file proves that it was saved with the other.
pub(super) fn in_later_file([own, file]: [MarkCounts; 2], trained: &Numbers) -> Result<Decimal, CellError> {
    let Some(cell) = own.ambiguous else { return Ok(own.majority().unwrap_or(Decimal::Point)) };
    match (trained.decimal, own.proven().or(file.proven()), own.majority()) {
        (_, Some(proven), _) => Ok(proven),
        (Some(mark), _, Some(other)) if other != mark => Err(cell.error()),
        (Some(mark), ..) | (None, _, Some(mark)) => Ok(mark),
        (None, ..) => {
            // The two numbers are a thousandfold apart, so the column's usual size can tell them apart.
            let is_near =
                |number: f64, factor: f64| (1.0 / factor..factor).contains(&(number / trained.typical).abs());
            let fits = |one, other| is_near(one, 10.0) && !is_near(other, 100.0);
            match file.unanimous() {
                Some(mark) => Ok(mark),
                None if fits(cell.as_comma, cell.as_point) => Ok(Decimal::Comma),
                None if fits(cell.as_point, cell.as_comma) => Ok(Decimal::Point),
                None => in_training([own, file]).map(|mark| mark.unwrap_or(Decimal::Point)),
            }
        }
    }
}

/// The first cell that is two different numbers.
#[derive(Clone, Copy)]
struct Ambiguous {
    place: usize,
    as_point: f64,
    as_comma: f64,
    /// Whether it, or a later one, has a comma.
    has_comma: bool,
}

impl Ambiguous {
    fn error(self) -> CellError {
        (self.place, "could be thousands or a fraction; set `decimal` to \".\" or \",\"".into())
    }
}

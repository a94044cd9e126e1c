//! The cells of one column, stored compactly.

use std::fmt::Write;

use super::cell::shortest;
use super::{Cell, Date, Texts, widen};

/// One column's cells. Text takes four bytes a cell besides the text itself, and numbers take nine. Every
/// cell past the end is empty, so a column that was not read takes nothing.
#[derive(Clone, Default)]
pub struct Cells {
    /// Each cell's type. While there is none, the cells are `texts`, in order.
    tags: Vec<Tag>,
    /// Each cell's value, or its index in the list for its type.
    words: Vec<u64>,
    texts: Texts,
    dates: Vec<Date>,
    decimals: Vec<(i128, i8)>,
}

/// A value as its file has it. Unlike a [`Cell`], it keeps a number's precision.
#[derive(Clone, Copy)]
pub enum Stored<'a> {
    Cell(Cell<'a>),
    Float(f32),
    /// A DECIMAL, whose value is `units / 10^scale`.
    Decimal {
        units: i128,
        scale: i8,
    },
}

impl Cells {
    /// Adds a cell, unless that would take the column's text past 4 GiB.
    #[must_use]
    #[inline(always)]
    pub(super) fn push<'a>(&mut self, value: impl Into<Stored<'a>>) -> bool {
        let (tag, word) = match value.into() {
            Stored::Cell(Cell::Empty) if self.tags.is_empty() => return self.texts.push(""),
            Stored::Cell(Cell::Text(text)) if self.tags.is_empty() => return self.texts.push(text),
            Stored::Cell(Cell::Text(text)) => {
                if !self.texts.push(text) {
                    return false;
                }
                (Tag::Text, self.texts.len() as u64 - 1)
            }
            Stored::Cell(Cell::Integer(integer)) => match i64::try_from(integer) {
                Ok(integer) => (Tag::Integer, integer as u64),
                Err(_) => (Tag::Decimal, append(&mut self.decimals, (integer, 0))),
            },
            Stored::Cell(Cell::Number(number)) if !number.is_nan() => (Tag::Double, number.to_bits()),
            Stored::Float(number) if !number.is_nan() => (Tag::Float, number.to_bits().into()),
            Stored::Cell(Cell::Empty | Cell::Number(_)) | Stored::Float(_) => (Tag::Empty, 0),
            Stored::Cell(Cell::Bool(truth)) => (Tag::Bool, truth.into()),
            Stored::Cell(Cell::Date(date)) => (Tag::Date, append(&mut self.dates, date)),
            Stored::Decimal { units, scale } => (Tag::Decimal, append(&mut self.decimals, (units, scale))),
        };
        if self.tags.is_empty() {
            self.tags.resize(self.texts.len(), Tag::Text);
            self.words.extend(0..self.texts.len() as u64);
        }
        self.tags.push(tag);
        self.words.push(word);
        true
    }

    /// Returns a row's cell. A column of text, as from CSV, takes the short way.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'_> {
        if !self.tags.is_empty() || row >= self.texts.len() {
            return self.typed(row);
        }
        self.text_cell(row)
    }

    #[inline(always)]
    fn text_cell(&self, index: usize) -> Cell<'_> {
        match self.texts.get(index) {
            "" => Cell::Empty,
            text => Cell::Text(text),
        }
    }

    fn typed(&self, row: usize) -> Cell<'_> {
        match self.stored(row) {
            Stored::Cell(cell) => cell,
            Stored::Float(number) => Cell::Number(widen::float(number)),
            Stored::Decimal { units, scale } => match unit(scale) {
                Some(unit) if units % unit == 0 => Cell::Integer(units / unit),
                _ => Cell::Number(widen::decimal(units, scale)),
            },
        }
    }

    /// Appends a cell's text, in which a DECIMAL keeps all its places.
    #[inline]
    pub fn print(&self, row: usize, out: &mut String) {
        match self.stored(row) {
            Stored::Cell(Cell::Text(text)) => out.push_str(text),
            Stored::Cell(Cell::Integer(integer)) => out.push_str(itoa::Buffer::new().format(integer as i64)),
            Stored::Cell(Cell::Number(number)) => out.push_str(shortest(&mut ryu::Buffer::new(), number)),
            Stored::Cell(Cell::Empty) => {}
            Stored::Float(number) => out.push_str(shortest(&mut ryu::Buffer::new(), number)),
            Stored::Decimal { units, scale: scale @ 1.. } => {
                let (sign, places) = (if units < 0 { "-" } else { "" }, scale as usize);
                write!(out, "{sign}{:01$}", units.unsigned_abs(), places + 1).ok();
                out.insert(out.len() - places, '.');
            }
            _ => drop(write!(out, "{}", self.get(row))),
        }
    }

    #[inline]
    pub(super) fn stored(&self, row: usize) -> Stored<'_> {
        let Some(tag) = self.tags.get(row) else {
            let is_text = self.tags.is_empty() && row < self.texts.len();
            return Stored::Cell(if is_text { self.text_cell(row) } else { Cell::Empty });
        };
        let word = self.words[row];
        Stored::Cell(match tag {
            Tag::Empty => Cell::Empty,
            Tag::Text => self.text_cell(word as usize),
            Tag::Integer => Cell::Integer((word as i64).into()),
            Tag::Double => Cell::Number(f64::from_bits(word)),
            Tag::Bool => Cell::Bool(word == 1),
            Tag::Date => Cell::Date(self.dates[word as usize]),
            Tag::Float => return Stored::Float(f32::from_bits(word as u32)),
            Tag::Decimal => {
                let (units, scale) = self.decimals[word as usize];
                return Stored::Decimal { units, scale };
            }
        })
    }

    /// Takes out a cell. It is quick for one near the end.
    pub(super) fn remove(&mut self, row: usize) {
        if row < self.tags.len() {
            self.tags.remove(row);
            self.words.remove(row);
            if self.tags.is_empty() {
                self.clear();
            }
        } else if row < self.texts.len() {
            self.texts.remove(row);
        }
    }

    pub(super) fn clear(&mut self) {
        self.tags.clear();
        self.words.clear();
        self.texts.clear();
        self.dates.clear();
        self.decimals.clear();
    }
}

impl<'a> From<Cell<'a>> for Stored<'a> {
    fn from(cell: Cell<'a>) -> Self {
        Self::Cell(cell)
    }
}

#[derive(Clone, Copy)]
enum Tag {
    Empty,
    Text,
    Integer,
    Double,
    Float,
    Bool,
    Date,
    Decimal,
}

/// Returns how many of a DECIMAL's units make one.
fn unit(scale: i8) -> Option<i128> {
    10i128.checked_pow(scale.try_into().ok()?)
}

fn append<T>(list: &mut Vec<T>, item: T) -> u64 {
    list.push(item);
    list.len() as u64 - 1
}

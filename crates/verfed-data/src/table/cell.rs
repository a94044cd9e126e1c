//! One value of a table, in the type that its file gives it.

use std::borrow::Cow;
use std::fmt::{self, Display};

use super::Date;

/// One value of a table, before its column has a kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A blank, a null, or a float that is NaN.
    Empty,
    /// A text that is trimmed, and never empty. Every value of a text file is one.
    Text(&'a str),
    /// A value of an integer column, or a whole DECIMAL.
    Integer(i128),
    /// A float that is never NaN, but may be infinite.
    Number(f64),
    Bool(bool),
    Date(Date),
}

impl<'a> Cell<'a> {
    /// Makes the cell that holds this text, without the spaces and control characters that pad it.
    #[inline]
    pub fn from_text(text: &'a str) -> Self {
        // Nearly every cell needs no trimming, which two bytes show.
        let is_trimmed =
            [text.bytes().next(), text.bytes().last()].iter().flatten().all(u8::is_ascii_graphic);
        match if is_trimmed {
            text
        } else {
            text.trim_matches(|sign: char| sign.is_whitespace() || sign.is_control())
        } {
            "" => Self::Empty,
            text => Self::Text(text),
        }
    }

    pub fn is_empty(self) -> bool {
        matches!(self, Self::Empty)
    }

    /// Returns what `Display` prints, without a copy where the cell is text.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.into(),
            other => other.to_string().into(),
        }
    }
}

impl Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Integer(integer) => integer.fmt(f),
            Self::Number(number) => f.write_str(shortest(&mut ryu::Buffer::new(), number)),
            Self::Bool(truth) => truth.fmt(f),
            Self::Date(date) => date.fmt(f),
        }
    }
}

/// Prints the fewest digits that give the float back. A whole number has no `.0`, since pandas makes floats
/// of a column of integers once one is missing.
pub(super) fn shortest(buffer: &mut ryu::Buffer, number: impl ryu::Float) -> &str {
    let text = buffer.format(number);
    text.strip_suffix(".0").unwrap_or(text)
}

//! The conditions of `require`, which a row must meet to take part.

use std::collections::BTreeMap;

use verfed_core::Result;
use verfed_core::format::quoted;

use super::labels::label_key;
use super::spelling::Markers;
use super::{Cell, Decimal, ParseOptions, Table};

/// A condition on one column. A missing value meets none.
#[derive(Clone)]
pub enum Condition {
    /// A number within these ends, which count as within.
    Range { min: f64, max: f64 },
    /// One of these values, in any letter case.
    OneOf(Vec<String>),
}

impl Condition {
    /// Tests one value. The error continues a sentence that starts with the value.
    pub fn is_met(&self, cell: Cell, options: ParseOptions) -> Result<bool, &'static str> {
        self.test(cell, &Markers::new(options.missing), options.decimal)
    }

    fn test(&self, cell: Cell, markers: &Markers, decimal: Option<Decimal>) -> Result<bool, &'static str> {
        let text = cell.text();
        let (min, max) = match self {
            _ if cell.is_missing(markers) => return Ok(false),
            Self::OneOf(values) => {
                // `Y` and `T` may be codes, so they are one value only where the job asks for true or false.
                let is_listed = |value: &String| {
                    let is_flag = value == "true" || value == "false";
                    label_key(value, is_flag) == label_key(&text, is_flag)
                };
                return Ok(values.iter().any(is_listed));
            }
            Self::Range { min, max } => (*min, *max),
        };
        let decimal = if matches!(cell, Cell::Text(_)) { decimal } else { Some(Decimal::Point) };
        let marks = decimal.map_or([Decimal::Point, Decimal::Comma], |mark| [mark; 2]);
        match marks.map(|mark| mark.parse(&text).map(|number| (min..=max).contains(&number))) {
            [Some(one), Some(other)] if one != other => {
                Err("may have a decimal point or a decimal comma; set `decimal`")
            }
            [one, other] => {
                one.or(other).ok_or("is not a number, which its `min` or `max` in `require` needs")
            }
        }
    }
}

impl Table {
    /// Finds whether each row meets every condition on the columns of these names.
    pub fn meets_all(
        &self,
        conditions: &BTreeMap<String, Condition>,
        options: ParseOptions,
    ) -> Result<Vec<bool>> {
        let mut admitted = vec![true; self.rows()];
        for (name, condition) in conditions {
            let meets = self.meets(self.find(name, "`require`")?, condition, options)?;
            for (admitted, meets) in admitted.iter_mut().zip(meets) {
                *admitted &= meets;
            }
        }
        Ok(admitted)
    }

    fn meets(&self, column: usize, condition: &Condition, options: ParseOptions) -> Result<Vec<bool>> {
        let (markers, decimal) =
            (Markers::new(options.missing), options.decimal.or_else(|| self.sole_mark(column)));
        let test = |row| {
            let cell = self.cell(row, column);
            let error = |why| self.error_at(row, column, format!("{} {why}", quoted(&cell.text())));
            condition.test(cell, &markers, decimal).map_err(error)
        };
        (0..self.rows()).map(test).collect()
    }

    /// Finds the decimal mark of a column in which some numbers can have only that one, and none only the
    /// other.
    fn sole_mark(&self, column: usize) -> Option<Decimal> {
        let mut shown = (0..self.rows()).filter_map(|row| {
            let Cell::Text(text) = self.cell(row, column) else { return None };
            match [Decimal::Point, Decimal::Comma].map(|mark| mark.parse(text).map(|_| mark)) {
                [Some(mark), None] | [None, Some(mark)] => Some(mark),
                _ => None,
            }
        });
        shown.next().filter(|&first| shown.all(|mark| mark == first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_tested_however_it_is_written() {
        let meets = |condition: &Condition, text| {
            condition.is_met(Cell::from_text(text), ParseOptions { missing: &[], decimal: None }).ok()
        };
        let range = Condition::Range { min: 12.0, max: 2000.0 };
        let found = ["12", "11.99", "12,5", "$1,999.50", "", "NA", "9,000,000", "1,500", "soon"]
            .map(|text| meets(&range, text));
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(found, [yes, no, yes, yes, no, no, no, None, None]);
        let listed = Condition::OneOf(vec!["active".into(), "3".into(), "true".into()]);
        assert_eq!(
            [" Active", "3.0", "yes", "inactive", ""].map(|text| meets(&listed, text)),
            [yes, yes, yes, no, no]
        );
        let code = Condition::OneOf(vec!["F".into()]);
        assert_eq!(["f", "N", "0"].map(|text| meets(&code, text)), [yes, no, no]);
    }
}

//! Columns of dates that place a row in time: those of `window` and `test_from`.

use chrono::{Datelike, NaiveDate};
use verfed_core::format::quoted;
use verfed_core::{Error, Result};

use super::date::readings;
use super::number::is_digits;
use super::spelling::Markers;
use super::{Cell, ParseOptions, Table};

/// The last part of an id that Verfed makes from a date, if the file lacks it.
pub const MONTH: &str = "month";

/// A reader of one column of dates, which finds out whether they have the day or the month first.
pub(super) struct DayReader {
    markers: Markers,
    /// Whether every date so far can have its day first, and whether its month.
    orders: [bool; 2],
    /// The error for the first date that means another day in each order.
    doubt: Option<Error>,
}

impl Table {
    /// Reads the dates of these rows. A month stands for its first day.
    pub fn days(
        &self,
        column: usize,
        rows: &[usize],
        options: ParseOptions,
    ) -> Result<Vec<Option<NaiveDate>>> {
        let mut reader = DayReader::new(options);
        let days: Vec<_> = rows.iter().map(|&row| reader.read(self, row, column)).collect::<Result<_>>()?;
        let order = reader.order()?;
        Ok(days.into_iter().map(|days| Some(days?[order])).collect())
    }

    /// Adds a column with the month of each date in another, written as `2025-07`.
    pub fn add_months(&mut self, name: &str, dates: usize, options: ParseOptions) -> Result<()> {
        let days = self.days(dates, &Vec::from_iter(0..self.rows()), options)?;
        self.names.push(name.into());
        self.columns.push(Default::default());
        for day in days {
            let month = day.map(|day| format!("{:.7}", day.to_string())).unwrap_or_default();
            self.copy_cell(self.names.len() - 1, Cell::from_text(&month).into())?;
        }
        Ok(())
    }
}

impl DayReader {
    pub fn new(options: ParseOptions) -> Self {
        Self { markers: Markers::new(options.missing), orders: [true; 2], doubt: None }
    }

    /// Reads a cell in both orders. The years 1 and 9999, which databases write for no date, are missing.
    pub fn read(&mut self, table: &Table, row: usize, column: usize) -> Result<Option<[NaiveDate; 2]>> {
        let cell = table.cell(row, column);
        let error = |why: &str| table.error_at(row, column, format!("{} {why}", quoted(&cell.text())));
        let days = match cell {
            Cell::Date(date) => [Some(date.day); 2],
            _ if cell.is_missing(&self.markers) => return Ok(None),
            _ => either_order(&cell.text()),
        };
        let Some(either) = days[0].or(days[1]) else {
            return Err(error("is not a date; write it as 2025-07-31, or list it under `missing`"));
        };
        self.orders = [0, 1].map(|order| self.orders[order] && days[order].is_some());
        if self.orders == [false; 2] {
            return Err(error("has its day and month in another order than an earlier date"));
        }
        let days = days.map(|day| day.unwrap_or(either));
        if days[0] != days[1] && self.doubt.is_none() {
            self.doubt = Some(error("may have its day or its month first; write the dates as 2025-07-31"));
        }
        Ok(Some(days).filter(|_| !matches!(either.year(), 1 | 9999)))
    }

    /// Returns which of the two readings holds, once every cell has been read.
    pub fn order(&self) -> Result<usize> {
        match &self.doubt {
            Some(doubt) if self.orders == [true; 2] => Err(doubt.clone()),
            _ => Ok(usize::from(!self.orders[0])),
        }
    }
}

/// Reads a date that a job sets, which must leave no doubt.
pub fn parse_day(text: &str) -> Option<NaiveDate> {
    let [one, other] = either_order(text);
    one.or(other).filter(|_| one.zip(other).is_none_or(|(one, other)| one == other))
}

/// Reads a date, or one of the forms that are dates only where a date is due: `20250731`, `2025-07` and
/// `202507`.
fn either_order(text: &str) -> [Option<NaiveDate>; 2] {
    match text.len() {
        8 if is_digits(text) => readings(&format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..])),
        6 if is_digits(text) => readings(&format!("{}-{}-01", &text[..4], &text[4..])),
        6 | 7 if text.get(..4).is_some_and(is_digits) => readings(&format!("{}-01", text.replace('/', "-"))),
        _ => readings(text),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_day_reads_back_from_each_usual_form(number in 719_163..750_000) {
            let day = NaiveDate::from_num_days_from_ce_opt(number).unwrap();
            for form in ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d 08:30", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"] {
                prop_assert_eq!(parse_day(&day.format(form).to_string()), Some(day));
            }
            for form in ["%Y-%m", "%Y%m"] {
                prop_assert_eq!(parse_day(&day.format(form).to_string()), day.with_day(1));
            }
            let is_clear = day.day() > 12 || day.day() == day.month();
            prop_assert_eq!(parse_day(&day.format("%m/%d/%Y").to_string()), is_clear.then_some(day));
        }

        #[test]
        fn text_without_a_digit_is_no_date(text in "[^0-9]{0,12}") {
            prop_assert_eq!(parse_day(&text), None);
        }
    }
}

//! The span of days whose rows count.

use chrono::{Datelike, Days, Months, NaiveDate};

/// The setting `window`.
#[derive(Clone)]
pub struct Window {
    /// The column of each row's date.
    pub column: String,
    /// Its length, unless it reaches back to the first row.
    pub days: Option<u64>,
    /// Its last day, unless that is the file's latest or an id's own.
    pub until: Option<NaiveDate>,
}

/// The way in which a table's windows end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowEnd {
    /// There is no window, and every row counts.
    Open,
    /// On this day, for every id.
    On(NaiveDate),
    /// On the day before the date in each id.
    BeforeId,
    /// On the day before each month, which Verfed adds to the id.
    Monthly,
}

impl Window {
    /// Tells whether a day is in the window that ends on `last`.
    pub(super) fn holds(&self, day: NaiveDate, last: NaiveDate) -> bool {
        day <= last && self.days.is_none_or(|days| (last - day).num_days().unsigned_abs() < days)
    }

    /// Tells whether a day is in the window that ends on the day before `date`.
    pub(super) fn holds_before(&self, day: NaiveDate, date: NaiveDate) -> bool {
        date.pred_opt().is_some_and(|last| self.holds(day, last))
    }

    /// Lists the first days of the months whose windows hold this day, up to the month after `latest`.
    pub(super) fn months(&self, day: NaiveDate, latest: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        let next = |day: &NaiveDate| day.with_day(1)?.checked_add_months(Months::new(1));
        std::iter::successors(next(&day), next)
            .take_while(move |&month| Some(month) <= next(&latest) && self.holds_before(day, month))
    }

    /// Describes the window that ends in this way, as in "the 90 days up to 2025-06-30".
    pub fn describe(&self, end: WindowEnd) -> String {
        let length = self.days.map_or("all days".into(), |days| format!("the {days} days"));
        match end {
            WindowEnd::On(last) => {
                let first = self.days.and_then(|days| last.checked_sub_days(Days::new(days - 1)));
                format!(
                    "{length} {} {last}",
                    first.map_or("up to".into(), |first| format!("from {first} to"))
                )
            }
            WindowEnd::Monthly => format!("{length} before each month"),
            WindowEnd::BeforeId | WindowEnd::Open => format!("{length} before each id's date"),
        }
    }
}

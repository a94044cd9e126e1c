//! The days that a file of transactions covers. A window that reaches beyond them would give totals that are
//! too small.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};

/// The fewest rows from which a file's first and last dates say what it covers.
const MIN_ROWS: usize = 100;
/// The most days between two of a file's dates, as in one of monthly statements.
const MAX_GAP: i64 = 31;

/// A file's first and last dates.
#[derive(Clone, Copy, Default)]
pub(super) struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
    /// The rows that are dated so far after nearly all others that they must be mistyped.
    pub strays: usize,
    /// The days between its dates, unless it has too few rows to judge by.
    gap: Option<i64>,
}

impl Period {
    /// Finds the period from each day's number of rows. A day does not count if it is over a month beyond all
    /// but a thousandth of the rows.
    pub fn of(days: &BTreeMap<NaiveDate, usize>) -> Self {
        let rows: usize = days.values().sum();
        let quantile = |mut days: &mut dyn Iterator<Item = (&NaiveDate, &usize)>| {
            let mut passed = 0;
            Iterator::find(&mut days, |(_, count)| {
                passed += **count;
                1000 * passed > rows
            })
            .map(|(&day, _)| day)
        };
        let (Some(early), Some(late)) = (quantile(&mut days.iter()), quantile(&mut days.iter().rev())) else {
            return Self::default();
        };
        let month = TimeDelta::days(MAX_GAP);
        let usual: Vec<_> = days.range(early - month..=late + month).map(|(&day, _)| day).collect();
        let gap =
            usual.windows(2).map(|pair| (pair[1] - pair[0]).num_days()).max().unwrap_or(MAX_GAP).min(MAX_GAP);
        let (first, last) = (usual[0], usual[usual.len() - 1]);
        let strays = days.range(last..).skip(1).map(|(_, count)| count).sum();
        Self { first, last, strays, gap: (rows >= MIN_ROWS).then_some(gap) }
    }

    /// Tells whether it covers the window of so many days that ends on `last`. Each end may lack the file's
    /// usual gap and a twentieth of the window.
    pub fn covers(&self, days: Option<u64>, last: NaiveDate) -> bool {
        let Some(gap) = self.gap else { return true };
        let length = days.map_or(0, |days| days.min(u32::MAX.into()) as i64);
        let (before, after) = (length - 1 - (last - self.first).num_days(), (last - self.last).num_days());
        after.max(if days.is_some() { before } else { 0 }) <= gap + length / 20
    }
}

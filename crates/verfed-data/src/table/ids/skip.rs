//! The rows that take no part: those with no id, a repeated id or no consent, and those that fail `require`.

use foldhash::{HashMap, HashMapExt};
use serde::Deserialize;
use verfed_core::format::count;
use verfed_core::{Error, Progress, Result};

use super::Ids;
use crate::table::Table;

/// The treatment of rows that share an id, as `duplicates` names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    #[default]
    Error,
    First,
    Last,
    Aggregate,
}

/// The reason that a row takes no part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    NoId,
    RepeatedId,
    NoConsent,
    Ineligible,
    /// One of those two, where only their sum is known.
    NoConsentOrIneligible,
    NoLabel,
    ZeroWeight,
    /// A row from the date of `test_from` on, whose `group` has an earlier one.
    TrainedGroup,
}

impl Ids {
    /// Finds, for each row of the whole table, why it takes no part, if it does not.
    pub fn skipped(&self, table: &Table, policy: Duplicates) -> Result<Vec<Option<SkipReason>>> {
        let (mut kept, mut repeated) = (HashMap::with_capacity(table.rows()), vec![false; table.rows()]);
        for (row, id) in (0..table.rows()).filter_map(|row| Some((row, self.hash(row)?))) {
            let holder = kept.entry(id).or_insert(row);
            let lines = [table.lines[*holder], table.lines[row]];
            match policy {
                _ if *holder == row => {}
                Duplicates::Error => return Err(table.repeated(lines)),
                _ if policy.rank(lines[1]) < policy.rank(lines[0]) => {
                    repeated[std::mem::replace(holder, row)] = true
                }
                _ => repeated[row] = true,
            }
        }
        let reason = |row| SkipReason::of(self.hash(row).is_some(), repeated[row], self.consents(row));
        Ok((0..table.rows()).map(reason).collect())
    }
}

impl Duplicates {
    /// Ranks a row by its line. Of the rows that share an id, the one with the lowest rank is kept.
    pub fn rank(self, line: u32) -> u32 {
        if self == Self::Last { !line } else { line }
    }
}

impl SkipReason {
    /// Picks the reason to skip a row, if there is one. Repeats go before consent: if a later row withdraws
    /// it, `last` must not fall back on an earlier one.
    pub fn of(has_id: bool, is_repeat: bool, consents: bool) -> Option<Self> {
        match (has_id, is_repeat, consents) {
            (false, ..) => Some(Self::NoId),
            (_, true, _) => Some(Self::RepeatedId),
            (.., false) => Some(Self::NoConsent),
            _ => None,
        }
    }

    /// Says how many rows of a file were left out for this reason, if any were.
    pub fn warn(self, file: &str, rows: usize, progress: &mut Progress) {
        if rows > 0 {
            progress.warn(format!("{file}: {} left out for {}", count(rows, "row"), self.reason()));
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::NoId => "an empty id",
            Self::RepeatedId => "a repeated id",
            Self::NoConsent => "no consent",
            Self::Ineligible => "failing `require`",
            Self::NoConsentOrIneligible => "no consent, or failing `require`",
            Self::NoLabel => "no label",
            Self::ZeroWeight => "a weight of 0",
            Self::TrainedGroup => "a `group` that also has rows before `test_from`",
        }
    }
}

impl Table {
    /// Makes the error for two rows, given by their lines, that have the same id.
    pub fn repeated(&self, [first, second]: [u32; 2]) -> Error {
        let (file, unit) = (&self.file, self.format.unit());
        Error::own(format!(
            "{file}: {unit} {first} and {unit} {second} have the same id; if it has a row for each purchase \
             or claim, set `duplicates = \"aggregate\"`; otherwise remove one, or set `duplicates` to \
             \"first\" or \"last\""
        ))
    }
}

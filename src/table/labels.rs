//! Columns that say yes or no: the label, and the marks for consent and for held-out rows.

use std::collections::BTreeMap;

use super::features::canonical;
use super::{Reading, Table, same_name};
use crate::error::{Result, refuse};
use crate::progress::Progress;
use crate::words::{quoted, some_of};

/// The only pairs, negative first, in which no one could mean the other value as positive.
const OBVIOUS: [[&str; 2]; 3] = [["0", "1"], ["-1", "1"], ["false", "true"]];

impl Table {
    /// Every row's label, or `None` where it is missing.
    pub fn labels(
        &self,
        column: usize,
        positive: Option<&str>,
        reading: Reading,
        progress: &mut Progress,
    ) -> Result<Vec<Option<bool>>> {
        let texts: Vec<_> = (0..self.rows()).map(|row| self.cell(row, column).text()).collect();
        let value = |row: usize| {
            let cell = Some(&*texts[row]).filter(|cell| !reading.is_missing(cell));
            cell.map(spelled)
        };
        let mut first_rows = BTreeMap::new();
        for row in 0..self.rows() {
            value(row).map(|value| first_rows.entry(value).or_insert(row));
        }
        let (place, values) =
            (format!("{}, column {}", self.file, quoted(&self.names[column])), some_of(first_rows.keys()));
        let obvious = OBVIOUS.iter().find(|pair| first_rows.keys().all(|value| pair.contains(value)));
        let positive = match (positive.map(spelled), obvious) {
            _ if first_rows.is_empty() => refuse!("{place}: no row has a label"),
            (Some(given), _) if first_rows.contains_key(given) => given,
            (Some(given), _) => {
                refuse!("{place}: `positive` is {}, but the labels are {values}", quoted(given))
            }
            (None, Some(pair)) => pair[1],
            (None, None) if first_rows.len() <= 2 => {
                refuse!("{place}: the labels are {values}; set `positive` to the one to predict")
            }
            (None, None) => {
                let rows = |label| (0..self.rows()).filter(|&row| value(row) == Some(label)).count();
                // Past a few values this is no stray cell, and each one costs a pass.
                let rarest = first_rows.iter().take(8).min_by_key(|&(&label, _)| rows(label));
                let rarest = self.line(rarest.map_or(0, |(_, &row)| row));
                refuse!(
                    "{place}: the labels are {values}, and a rare one is on {rarest}; correct that, or set `positive` to the one to predict"
                )
            }
        };
        if let Some((twin, &row)) =
            first_rows.iter().find(|&(&value, _)| value != positive && same_name(value, positive))
        {
            let complaint =
                format!("{} differs from {} only in case; write it one way", quoted(twin), quoted(positive));
            return Err(self.error_at(row, column, complaint));
        }
        if first_rows.len() > 2 {
            progress.warn(format!(
                "{place}: the labels are {values}; all but {} count as negative",
                quoted(positive)
            ));
        }
        Ok((0..self.rows()).map(|row| value(row).map(|value| value == positive)).collect())
    }

    /// Every row's mark. An unmarked row counts as false.
    pub fn marks(&self, column: usize, reading: Reading) -> Result<Vec<bool>> {
        let mark = |row| {
            let cell = &*self.cell(row, column).text();
            let among =
                |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(canonical(cell)));
            if among(["1", "true", "yes", "y", "t"]) {
                Ok(true)
            } else if among(["0", "false", "no", "n", "f"]) || reading.is_missing(cell) {
                Ok(false)
            } else {
                Err(self.error_at(
                    row,
                    column,
                    format!("{} is neither 1 nor 0, true nor false", quoted(cell)),
                ))
            }
        };
        (0..self.rows()).map(mark).collect()
    }
}

fn spelled(label: &str) -> &str {
    if label == "+1" { "1" } else { canonical(label) }
}

//! Labels that are not yes or no, and the numbers that go with a label: weights, exposures and times.

use std::collections::BTreeMap;

use verfed_core::format::{count, quoted, quoted_list};
use verfed_core::{Result, refuse};

use super::labels::label_key;
use super::spelling::{Markers, as_number, is_null};
use super::{ColumnKind, Inferred, ParseOptions, Table, Values};
use crate::target::MAX_CLASSES;

impl Table {
    /// Reads these rows of a column as numbers, with NaN where one is missing.
    pub fn numbers(&self, column: usize, rows: &[usize], options: ParseOptions) -> Result<Vec<f64>> {
        match self.infer(&[(column, Some(ColumnKind::Number))], rows, options)?.remove(0) {
            Inferred { column: super::Column { values: Values::Numbers(numbers), .. }, .. } => Ok(numbers),
            _ => unreachable!("numbers were asked for"),
        }
    }

    /// Refuses the first of these rows whose number has a `fault`, with its line.
    pub fn check_numbers(
        &self,
        column: usize,
        (rows, numbers): (&[usize], &[f64]),
        fault: impl Fn(f64) -> Option<&'static str>,
    ) -> Result<()> {
        let Some((row, why)) =
            rows.iter().zip(numbers).find_map(|(&row, &number)| Some((row, fault(number)?)))
        else {
            return Ok(());
        };
        let text = self.cell(row, column).text();
        let cell = if text.is_empty() {
            "the cell is empty".into()
        } else {
            format!("the cell is {}", quoted(&text))
        };
        Err(self.error_at(row, column, format!("{cell}, and {why}")))
    }

    /// Reads these rows' classes, which are `None` where a label is missing. They are numbered by the names
    /// that are `known` or, without any, by the names that are returned.
    pub fn classes(
        &self,
        column: usize,
        rows: &[usize],
        known: &[String],
        options: ParseOptions,
    ) -> Result<(Vec<String>, Vec<Option<u8>>)> {
        let (markers, mut spellings) = (Markers::new(options.missing), BTreeMap::new());
        for &row in rows {
            let text = self.cell(row, column).text();
            if !markers.lists(&text) && !is_null(&text) && !["?", "\\N"].contains(&&*text) {
                spellings.entry(text).or_insert((row, 0usize)).1 += 1;
            }
        }
        let mut names = known.to_vec();
        if known.is_empty() {
            // A class is named by its commonest spelling.
            let mut by_rows: Vec<_> = spellings.iter().collect();
            by_rows.sort_by_key(|(_, (_, rows))| *rows);
            let classes: BTreeMap<_, _> = by_rows
                .into_iter()
                .map(|(text, _)| (label_key(text, false), text.trim().to_owned()))
                .collect();
            names = classes.into_values().collect();
            names.sort_by(|a, b| {
                as_number(a).unwrap_or(f64::MAX).total_cmp(&as_number(b).unwrap_or(f64::MAX))
            });
        }
        if names.len() > MAX_CLASSES {
            refuse!(
                "{}, column {}: it has {}, and the limit is {MAX_CLASSES} classes; for a number, use kind = \
                 \"linear\"",
                self.file,
                quoted(&self.names[column]),
                count(names.len(), "value")
            );
        }
        let (keys, mut codes) =
            (Vec::from_iter(names.iter().map(|name| label_key(name, false))), BTreeMap::new());
        for (text, (row, _)) in spellings {
            let Some(code) = keys.iter().position(|key| *key == label_key(&text, false)) else {
                let message = format!(
                    "{} is none of the model's classes, {}; correct it, or list it under `missing`",
                    quoted(&text),
                    quoted_list(known)
                );
                return Err(self.error_at(row, column, message));
            };
            codes.insert(text, code as u8);
        }
        Ok((names, rows.iter().map(|&row| codes.get(&self.cell(row, column).text()).copied()).collect()))
    }
}

/// Says what is wrong with a number as an exposure, if anything is.
pub fn exposure_fault(exposure: f64) -> Option<&'static str> {
    (exposure.is_nan() || exposure <= 0.0).then_some("an exposure must be above 0")
}

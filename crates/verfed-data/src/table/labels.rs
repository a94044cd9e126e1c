//! Columns that class the rows: the label, the marks for consent and for held-out rows, and groups.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use verfed_core::format::{count, quoted, quoted_list};
use verfed_core::{Result, refuse};

use super::spelling::{Markers, as_number, folded, is_null, is_usual_marker, truth};
use super::{Cell, ParseOptions, Table};

/// The only pairs, negative first, in which no one could mean the other value as positive.
const OBVIOUS: [[&str; 2]; 2] = [["0", "1"], ["-1", "1"]];

/// The values that a party's private table gives each class.
#[derive(Clone, Copy, Default)]
pub struct LabelValues<'a> {
    pub positive: Option<&'a str>,
    pub negative: &'a [String],
}

impl Table {
    /// Reads every row's label, which is `None` where it is missing.
    pub fn labels(
        &self,
        column: usize,
        classes: LabelValues,
        options: ParseOptions,
    ) -> Result<Vec<Option<bool>>> {
        self.read_labels(column, classes, options, false)
    }

    /// Reads the labels of a file that a saved model is measured on. It need have no positive row, since an
    /// error for that would tell the partners so.
    pub fn later_labels(
        &self,
        column: usize,
        classes: LabelValues,
        options: ParseOptions,
    ) -> Result<Vec<Option<bool>>> {
        self.read_labels(column, classes, options, true)
    }

    fn read_labels(
        &self,
        column: usize,
        classes: LabelValues,
        options: ParseOptions,
        is_later: bool,
    ) -> Result<Vec<Option<bool>>> {
        let mut spellings = HashMap::new();
        for row in 0..self.rows() {
            spellings.entry(self.cell(row, column).text()).or_insert((row, 0)).1 += 1;
        }
        let mut spellings: Vec<_> = spellings.into_iter().collect();
        spellings.sort_unstable_by_key(|(_, (first_row, _))| *first_row);
        let texts = || spellings.iter().map(|(text, _)| &**text);
        let named = || classes.positive.into_iter().chain(classes.negative.iter().map(String::as_str));

        // `None` and `-` can be a class among words, but mean missing among zeros and ones.
        let markers = Markers::new(options.missing);
        let words = || texts().filter(|text| !is_usual_marker(text) && !markers.lists(text));
        let is_flag = words().all(|text| truth(&folded(text)).is_some());
        let is_pair =
            is_flag && [false, true].iter().all(|&class| words().any(|text| truth(text) == Some(class)));
        let key = |text: &str| label_key(text, is_flag && classes.positive.is_some());
        let is_missing = |text: &str| {
            let is_marker = is_null(text) || ["?", "\\N"].contains(&text) || is_pair && is_usual_marker(text);
            markers.lists(text) || is_marker && !named().any(|name| name == text && !text.is_empty())
        };
        let mut seen = BTreeMap::new();
        for (spelling, (first_row, rows)) in spellings.iter().filter(|(text, _)| !is_missing(text)) {
            seen.entry(key(spelling))
                .or_insert(LabelValue { spelling, first_row: *first_row, rows: 0 })
                .rows += rows;
        }

        let negative: Vec<_> = classes.negative.iter().map(|text| key(text)).collect();
        let is_negative = |key| if negative.is_empty() { seen.len() == 1 } else { negative.contains(key) };
        let lacks_positive = classes.positive.is_some_and(|given| !seen.contains_key(&key(given)));
        if is_later && lacks_positive && !seen.is_empty() && seen.keys().all(is_negative) {
            let label = |row| (!is_missing(&self.cell(row, column).text())).then_some(false);
            return Ok((0..self.rows()).map(label).collect());
        }
        let positive = self.positive(column, &seen, classes.positive.map(|given| (given, key(given))))?;
        if negative.contains(&positive) {
            refuse!("{} is in `negative`, and is also the positive label", quoted(seen[&positive].spelling));
        }
        let unlisted = seen.iter().filter(|(key, _)| **key != positive && !negative.contains(key));
        let unlisted: Vec<_> = unlisted.map(|(_, seen)| seen).collect();
        let rarest = unlisted.iter().min_by_key(|seen| seen.rows);
        if let Some(rarest) = rarest.filter(|_| unlisted.len() > 1 || !negative.is_empty()) {
            let message = format!(
                "{} is the label of {}, and besides {} the labels are {}; list each under `negative` if it \
                 means that the outcome did not happen, or under `missing` if that is not known",
                quoted(rarest.spelling),
                count(rarest.rows, "row"),
                quoted(seen[&positive].spelling),
                quoted_list(unlisted.iter().map(|seen| seen.spelling)),
            );
            return Err(self.error_at(rarest.first_row, column, message));
        }
        let label = |text| (text, (!is_missing(text)).then(|| key(text) == positive));
        let labels: HashMap<_, _> = texts().map(label).collect();
        Ok((0..self.rows()).map(|row| labels[&*self.cell(row, column).text()]).collect())
    }

    /// Reads a column of yes or no, such as consent. An unmarked row counts as false.
    pub fn marks(&self, column: usize, options: ParseOptions) -> Result<Vec<bool>> {
        let markers = Markers::new(options.missing);
        let mark = |row| {
            let cell = self.cell(row, column);
            truth(&cell.text()).or_else(|| cell.is_missing(&markers).then_some(false)).ok_or_else(|| {
                self.error_at(
                    row,
                    column,
                    format!("{} is neither 1 nor 0, true nor false", quoted(&cell.text())),
                )
            })
        };
        (0..self.rows()).map(mark).collect()
    }

    /// Reads the group of each of these rows. All spellings of one get the same text, and a missing one gets
    /// none.
    pub fn group_names(&self, column: usize, rows: &[usize], options: ParseOptions) -> Vec<String> {
        let markers = Markers::new(options.missing);
        let name = |cell: Cell| if cell.is_missing(&markers) { String::new() } else { folded(&cell.text()) };
        rows.iter().map(|&row| name(self.cell(row, column))).collect()
    }

    /// Finds the key of the label to predict. `given` is the setting `positive`, with its key.
    fn positive(
        &self,
        column: usize,
        seen: &BTreeMap<String, LabelValue>,
        given: Option<(&str, String)>,
    ) -> Result<String> {
        let place = format!("{}, column {}", self.file, quoted(&self.names[column]));
        let values = quoted_list(seen.values().map(|seen| seen.spelling));
        let obvious = OBVIOUS.iter().find(|pair| seen.keys().all(|key| pair.contains(&key.as_str())));
        let Some(rarest) = seen.values().min_by_key(|seen| seen.rows) else {
            refuse!("{place}: no row has a label")
        };
        match (given, obvious) {
            (Some((_, key)), _) if seen.contains_key(&key) => Ok(key),
            (Some((given, _)), _) => {
                refuse!("{place}: `positive` is {}, but the labels are {values}", quoted(given))
            }
            (None, Some(pair)) => Ok(pair[1].into()),
            (None, None) if seen.len() <= 2 => {
                refuse!("{place}: the labels are {values}; set `positive` to the one to predict")
            }
            (None, None) => refuse!(
                "{place}: the labels are {values}, and a rare one is on {}; correct that, list it under \
                 `missing`, or set `positive` and `negative`. For numbers or several classes, set `model.kind`",
                self.line(rarest.first_row)
            ),
        }
    }
}

/// One value of a label, however it is spelt.
struct LabelValue<'a> {
    spelling: &'a str,
    first_row: usize,
    rows: usize,
}

/// Returns the key that all spellings of a label have in common. In a `flag`, `yes` is `1` too.
pub(super) fn label_key(text: &str, flag: bool) -> String {
    let word = folded(text);
    let truth = truth(&word).filter(|_| flag || word == "true" || word == "false");
    truth.map(f64::from).or_else(|| as_number(&word)).map_or(word, |number| (number + 0.0).to_string())
}

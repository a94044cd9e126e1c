//! The label party's columns that say how a model is validated: `test_column`, `test_from`, `group` and
//! `baseline`.

use std::collections::HashMap;

use chrono::NaiveDate;
use verfed_core::{Progress, Result, refuse};
use verfed_data::table::{ParseOptions, SkipReason, Table};
use verfed_data::target::pick;

use crate::job::{LabelSettings, Private, TestFrom};

/// What those columns say of each row that takes part.
#[derive(Default)]
pub struct Validation {
    /// Whether each row is held out, if `test_column` or `test_from` decides that.
    pub marks: Option<Vec<bool>>,
    /// The date of `test_from`, and each row's own.
    pub dates: Option<(NaiveDate, Vec<NaiveDate>)>,
    /// Each row's group. A row without one has an empty text, and stands alone.
    pub groups: Option<Vec<String>>,
    pub baseline: Option<Baseline>,
}

/// A score that is in use already, with NaN where a row has none.
#[derive(Clone)]
pub struct Baseline {
    pub name: String,
    pub values: Vec<f64>,
}

impl Validation {
    pub(super) fn read(table: &Table, rows: &[usize], private: &Private) -> Result<Self> {
        let Some(settings) = private.label() else { return Ok(Self::default()) };
        let options = private.table.parse_options();
        let mut validation = Self::of_split(table, rows, settings, options)?;
        if let Some(&[one, other]) = validation.split_groups().first() {
            refuse!(
                "{}: {} and {} have the same `group`, and `test_column` holds out only one of them",
                table.file(),
                table.line(rows[one]),
                table.line(rows[other])
            );
        }
        validation.baseline = Baseline::read(table, rows, private)?;
        Ok(validation)
    }

    /// Names what each row is held out with: its group, or else its id.
    pub fn units<'a>(&'a self, ids: Vec<&'a str>) -> Vec<&'a str> {
        let Some(groups) = &self.groups else { return ids };
        groups.iter().zip(ids).map(|(group, id)| if group.is_empty() { id } else { group }).collect()
    }

    fn of_split(
        table: &Table,
        rows: &[usize],
        settings: &LabelSettings,
        options: ParseOptions,
    ) -> Result<Self> {
        let mut validation = Self::default();
        if let Some(name) = &settings.test_column {
            validation.marks = Some(pick(&table.marks(table.find(name, "`test_column`")?, options)?, rows));
        }
        if let Some(TestFrom { column, date }) = &settings.test_from {
            let column = table.find(column, "`test_from`")?;
            let absent =
                |row| table.error_at(row, column, "the row has no date, which `test_from` needs".into());
            let days = table.days(column, rows, options)?.into_iter().zip(rows);
            let days: Vec<_> =
                days.map(|(day, &row)| day.ok_or_else(|| absent(row))).collect::<Result<_>>()?;
            validation.marks = Some(days.iter().map(|day| day >= date).collect());
            validation.dates = Some((*date, days));
        }
        if let Some(name) = &settings.group {
            validation.groups = Some(table.group_names(table.find(name, "`group`")?, rows, options));
        }
        Ok(validation)
    }

    /// Finds a row to train on and a held-out one of the same group, for each held-out row that has one.
    fn split_groups(&self) -> Vec<[usize; 2]> {
        let (Some(marks), Some(groups)) = (&self.marks, &self.groups) else { return Vec::new() };
        let side = |held| (0..marks.len()).filter(move |&row| marks[row] == held && !groups[row].is_empty());
        let trained: HashMap<_, _> = side(false).map(|row| (&groups[row], row)).collect();
        side(true).filter_map(|row| Some([*trained.get(&groups[row])?, row])).collect()
    }
}

impl Baseline {
    /// Reads the column that `baseline` names, if the party sets one.
    pub fn read(table: &Table, rows: &[usize], private: &Private) -> Result<Option<Self>> {
        let Some(name) = private.label().and_then(|settings| settings.baseline.as_ref()) else {
            return Ok(None);
        };
        let values = table.numbers(table.find(name, "`baseline`")?, rows, private.table.parse_options())?;
        Ok(Some(Self { name: name.clone(), values }))
    }
}

/// Leaves out each row from the date of `test_from` on whose group has an earlier one. It can neither train
/// the model nor test it.
pub(super) fn skip_trained_groups(
    table: &Table,
    private: &Private,
    skipped: &mut [Option<SkipReason>],
    progress: &mut Progress,
) -> Result<()> {
    let has_both = |settings: &&LabelSettings| settings.test_from.is_some() && settings.group.is_some();
    let Some(settings) = private.label().filter(has_both) else { return Ok(()) };
    let rows: Vec<_> = (0..skipped.len()).filter(|&row| skipped[row].is_none()).collect();
    let split = Validation::of_split(table, &rows, settings, private.table.parse_options())?.split_groups();
    SkipReason::TrainedGroup.warn(table.file(), split.len(), progress);
    for [_, later] in split {
        skipped[rows[later]] = Some(SkipReason::TrainedGroup);
    }
    Ok(())
}

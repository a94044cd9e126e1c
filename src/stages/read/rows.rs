//! Which table a party reads, and which of its rows take part.

use verfed_core::{Progress, Result};
use verfed_crypto::Secret;
use verfed_data::model::Predictor;
use verfed_data::response::Family;
use verfed_data::table::aggregate::Recipe;
use verfed_data::table::{Duplicates, IdRules, IdStatistics, Ids, Layout, SkipReason, Table};
use verfed_readers::Source;

use crate::job::{Agreement, Private, TableSettings};

/// A party's table, and the settings for reading it.
pub struct TableSpec<'a> {
    pub source: &'a Source,
    pub private: &'a Private,
    pub agreement: &'a Agreement,
    /// The source of the noise on embeddings.
    pub secret: Secret,
    pub labelling: Labelling,
    /// Whether `select.drop` takes only aliases. A node's partner could otherwise use it to test guesses at
    /// the columns' names.
    pub hides_names: bool,
    /// The saved model that the rows are for, if there is one.
    pub model: Option<&'a Predictor>,
    /// How a saved model's transactions were aggregated.
    pub recipe: Option<&'a Recipe>,
    /// Whether noise is drawn for ids as they are spelt, for a run or a model that began in format 1.
    pub spelt_ids: bool,
}

/// The use that a command makes of the label party's labels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Labelling {
    /// Labels are not read.
    Ignored,
    /// Rows without a label are left out.
    ForTraining,
    /// Rows without a label are left out, and the file need have no positive row.
    ForEvaluation,
    /// Neither a row nor the file needs to have a label.
    WherePresent,
}

impl TableSpec<'_> {
    /// Returns the family that decides how labels are read.
    pub(super) fn family(&self) -> Family {
        self.model.map_or(self.agreement.model.family(), |model| model.response.family)
    }

    pub(super) fn id_rules(&self) -> IdRules<'_> {
        self.agreement.align.id_rules()
    }

    /// Returns the layout of the whole table, whose reading may stop at a repeated id.
    pub(super) fn layout(&self) -> Layout<'_> {
        let unique_ids = (self.private.table.duplicates == Duplicates::Error).then(|| self.id_rules());
        Layout { unique_ids, ..layout(self.private) }
    }

    /// Refuses ids that the whole table shows to be damaged.
    pub(super) fn check_ids(&self, file: &str, statistics: &IdStatistics) -> Result<()> {
        statistics.check(file, &self.private.table.id, self.id_rules())
    }
}

impl Labelling {
    pub fn is_required(self) -> bool {
        matches!(self, Self::ForTraining | Self::ForEvaluation)
    }
}

/// Returns the layout of a table, or of one block of it.
pub fn layout(private: &Private) -> Layout<'_> {
    let TableSettings { id, embeddings, require, drop, window, .. } = &private.table;
    // A column with another purpose is read, even if `drop` names it too.
    let needed: Vec<_> = id
        .iter()
        .chain(private.marker_columns())
        .chain(private.auxiliary_columns())
        .chain(window.as_ref().map(|window| &window.column))
        .chain(embeddings.keys())
        .chain(require.keys())
        .map(|name| name.to_lowercase())
        .collect();
    let is_needed =
        |name: &str| needed.iter().any(|needed| needed == name || name.starts_with(&format!("{needed}[")));
    let drop = drop.iter().map(String::as_str).filter(|name| !is_needed(&name.to_lowercase())).collect();
    Layout { anchor: &id[0], id, drop, reads_dropped: false, unique_ids: None }
}

/// Reads the ids of a table, or of one block of it, and which rows have consent and meet `require`.
pub fn ids(table: &Table, settings: &TableSettings, rules: IdRules) -> Result<Ids> {
    let mut admitted = consent(table, settings)?;
    if !settings.require.is_empty() && !table.is_aggregated() {
        let meets = table.meets_all(&settings.require, settings.parse_options())?.into_iter().enumerate();
        admitted = Some(
            meets.map(|(row, meets)| meets && admitted.as_ref().is_none_or(|consent| consent[row])).collect(),
        );
    }
    Ids::read(table, &settings.id, admitted, rules)
}

/// Finds why each row of a whole table takes no part, if it does not, and says how many do not.
pub(super) fn skipped(
    table: &Table,
    ids: &Ids,
    settings: &TableSettings,
    progress: &mut Progress,
) -> Result<Vec<Option<SkipReason>>> {
    use SkipReason::{Ineligible, NoConsent, NoId, RepeatedId};
    let (mut skipped, consent) = (ids.skipped(table, settings.duplicates)?, consent(table, settings)?);
    for (row, reason) in skipped.iter_mut().enumerate() {
        if *reason == Some(NoConsent) && consent.as_ref().is_none_or(|consent| consent[row]) {
            *reason = Some(Ineligible);
        }
    }
    for reason in [NoId, RepeatedId, NoConsent, Ineligible] {
        reason.warn(table.file(), skipped.iter().filter(|&&other| other == Some(reason)).count(), progress);
    }
    Ok(skipped)
}

/// Says how many rows of a table that is not in memory are left out for an empty id, for a repeated one, and
/// by `consent` or `require`.
pub fn warn_of_skipped(file: &str, settings: &TableSettings, rows: [usize; 3], progress: &mut Progress) {
    let not_admitted = match (&settings.consent, settings.require.is_empty()) {
        (_, true) => SkipReason::NoConsent,
        (None, false) => SkipReason::Ineligible,
        (Some(_), false) => SkipReason::NoConsentOrIneligible,
    };
    for (reason, rows) in [SkipReason::NoId, SkipReason::RepeatedId, not_admitted].into_iter().zip(rows) {
        reason.warn(file, rows, progress);
    }
}

fn consent(table: &Table, settings: &TableSettings) -> Result<Option<Vec<bool>>> {
    let marks = |name: &String| table.marks(table.find(name, "`consent`")?, settings.parse_options());
    settings.consent.as_ref().map(marks).transpose()
}

//! Which table a party reads, and which of its rows take part.

use verfed_core::{Progress, Result};
use verfed_crypto::Secret;
use verfed_data::table::{Duplicates, IdRules, IdStatistics, Ids, Layout, SkipReason, Table};
use verfed_readers::Source;

use crate::job::{Agreement, Private, TableSettings};

/// The reasons that an id or its consent gives to leave a row out.
pub(super) const SKIP_REASONS: [SkipReason; 3] =
    [SkipReason::NoId, SkipReason::RepeatedId, SkipReason::NoConsent];

/// A party's table, and the settings for reading it.
pub struct TableSpec<'a> {
    pub source: &'a Source,
    pub private: &'a Private,
    pub agreement: &'a Agreement,
    /// The source of the noise on embeddings.
    pub secret: Secret,
    pub labelling: Labelling,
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
    let TableSettings { id, embeddings, drop, .. } = &private.table;
    // A column with another purpose is read, even if `drop` names it too.
    let needed: Vec<_> = id
        .iter()
        .chain(private.marker_columns())
        .chain(embeddings.keys())
        .map(|name| name.to_lowercase())
        .collect();
    let is_needed =
        |name: &str| needed.iter().any(|needed| needed == name || name.starts_with(&format!("{needed}[")));
    let drop = drop.iter().map(String::as_str).filter(|name| !is_needed(&name.to_lowercase())).collect();
    Layout { anchor: &id[0], id, drop, reads_dropped: false, unique_ids: None }
}

/// Reads the ids and the consent of a table, or of one block of it.
pub fn ids(table: &Table, settings: &TableSettings, rules: IdRules) -> Result<Ids> {
    let marks = |name: &String| table.marks(table.find(name, "`consent`")?, settings.parse_options());
    let consent = settings.consent.as_ref().map(marks).transpose()?;
    Ids::read(table, &settings.id, consent, rules)
}

/// Says how many rows are left out for an empty id, for a repeated one, and for no consent.
pub fn warn_of_skipped(file: &str, rows: [usize; 3], progress: &mut Progress) {
    for (reason, rows) in SKIP_REASONS.into_iter().zip(rows) {
        reason.warn(file, rows, progress);
    }
}

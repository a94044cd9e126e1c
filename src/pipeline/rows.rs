//! A party's rows and their ids, read as its private table says.

use super::input::reading;
use super::party::Party;
use crate::error::Result;
use crate::job::{Job, Private};
use crate::table::{Duplicates, Ids, Layout, SkipReason, Source, Table};

/// A whole table in memory.
pub(super) struct Rows {
    pub table: Table,
    pub ids: Ids,
    /// For each row, why its id or its consent leaves it out, if either does.
    pub skipped: Vec<Option<SkipReason>>,
}

impl Rows {
    pub fn read(party: &mut Party) -> Result<Self> {
        let (job, name, private, progress) =
            (party.job, party.name(), &party.private, &mut party.context.progress);
        let table = Table::read(source(job, name, private)?, file_layout(job, private), progress)?;
        let mut ids = ids(job, private, &table)?;
        if party.spelt_ids {
            ids.name_as_spelt();
        }
        ids.census.check(table.file(), &private.id, job.agreement.align.id_rules())?;
        let skipped = ids.skipped(&table, private.duplicates)?;
        for reason in [SkipReason::NoId, SkipReason::RepeatedId, SkipReason::NoConsent] {
            reason.warn(
                table.file(),
                skipped.iter().filter(|&&other| other == Some(reason)).count(),
                progress,
            );
        }
        party.outcome.rows.own = table.rows();
        Ok(Self { table, ids, skipped })
    }
}

pub(super) fn source<'a>(job: &Job, name: &str, private: &'a Private) -> Result<&'a Source> {
    private
        .data
        .as_ref()
        .ok_or_else(|| job.error(format!("{name} needs `data` in its private table, or --data")))
}

pub(super) fn layout(private: &Private) -> Layout<'_> {
    let Private { encoding, delimiter, ref id, .. } = *private;
    // A column with another purpose is read, even if `drop` names it too.
    let marks = [&private.label, &private.test_column, &private.consent].into_iter().flatten();
    let needed: Vec<_> =
        id.iter().chain(marks).chain(private.embeddings.keys()).map(|name| name.to_lowercase()).collect();
    let is_needed =
        |name: &str| needed.iter().any(|needed| needed == name || name.starts_with(&format!("{needed}[")));
    let drop =
        private.drop.iter().map(String::as_str).filter(|name| !is_needed(&name.to_lowercase())).collect();
    Layout {
        anchor: &id[0],
        id,
        encoding,
        delimiter,
        sheet: private.sheet.as_deref(),
        drop,
        reads_dropped: false,
        unique_ids: None,
    }
}

/// The layout of a party's whole table, whose reading may stop at a repeated id.
pub(super) fn file_layout<'a>(job: &'a Job, private: &'a Private) -> Layout<'a> {
    let unique_ids = (private.duplicates == Duplicates::Error).then(|| job.agreement.align.id_rules());
    Layout { unique_ids, ..layout(private) }
}

/// The ids and the consent of a table, or of one block of it.
pub(super) fn ids(job: &Job, private: &Private, table: &Table) -> Result<Ids> {
    let marks = |name: &String| table.marks(table.find(name, "`consent`")?, reading(private));
    let consent = private.consent.as_ref().map(marks).transpose()?;
    Ids::read(table, &private.id, consent, job.agreement.align.id_rules())
}

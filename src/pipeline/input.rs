//! A party's own data, read and checked before it connects.

use verfed_crypto::Id;

use super::party::Party;
use crate::error::{Result, refuse};
use crate::job::{Job, Private, Role};
use crate::privacy::TrueLabels;
use crate::progress::Progress;
use crate::table::{Column, IdReader, Ids, Kind, Layout, Reading, Source, Table};
use crate::words::{count, quoted};

pub(super) struct Input {
    pub table: Table,
    pub ids: Ids,
    /// For each row of the file, why it takes no part, if it does not.
    pub excuses: Vec<Option<Excuse>>,
    /// The rows that take part. Labels, marks and columns are indexed like this list.
    pub rows: Vec<usize>,
    pub labels: Option<TrueLabels>,
    /// Whether each row has a label. One that has none counts as negative in `labels`.
    pub labelled: Vec<bool>,
}

/// What a command makes of the label party's labels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Labelling {
    Ignored,
    /// Rows without one are left out.
    Required,
    /// Neither a row nor the file needs to have them.
    WherePresent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Excuse {
    NoId,
    NoConsent,
    NoLabel,
    RepeatedId,
}

impl Input {
    pub fn read(party: &mut Party, labelling: Labelling) -> Result<Self> {
        if labelling == Labelling::Required && party.role() == Role::Label && party.private.label.is_none() {
            let (command, name) = (party.outcome.command, party.name());
            return Err(party
                .job
                .error(format!("for `{command}`, {name} needs `label` in its private table")));
        }
        let (private, progress) = (&party.private, &mut party.context.progress);
        let mut reader = IdReader::new(&private.id, party.job.agreement.align.id_rules())?;
        let name = party.job.roster.name(party.context.link.me());
        let mut table = Table::read(source(party.job, name, private)?, layout(private), progress)?;
        let (ids, consent) = (reader.read(&table)?, consent(&table, private)?);
        reader.warn_of_damage(table.file(), progress);
        let has_values = |column| (0..table.rows()).any(|row| !table.cell(row, column).is_empty());
        let wanted = |name: &&String| match labelling {
            Labelling::WherePresent => table.position(name).is_some_and(has_values),
            _ => labelling == Labelling::Required,
        };
        let labels = private.label.as_ref().filter(wanted).map(|name| {
            table.labels(
                table.find(name, "`label`")?,
                private.positive.as_deref(),
                reading(private),
                progress,
            )
        });
        let labels = labels.transpose()?;

        let mut excuses: Vec<_> =
            (0..table.rows()).map(|row| ids.hash(row).is_none().then_some(Excuse::NoId)).collect();
        // Repeats go first: if a later row withdraws consent, `last` must not fall back on an earlier one.
        for row in table.repeats(&ids, private.duplicates)? {
            excuses[row] = Some(Excuse::RepeatedId);
        }
        for (row, excuse) in excuses.iter_mut().enumerate().filter(|(_, excuse)| excuse.is_none()) {
            if consent.as_ref().is_some_and(|consent| !consent[row]) {
                *excuse = Some(Excuse::NoConsent);
            } else if labelling == Labelling::Required
                && labels.as_ref().is_some_and(|labels| labels[row].is_none())
            {
                *excuse = Some(Excuse::NoLabel);
            }
        }
        for excuse in [Excuse::NoId, Excuse::RepeatedId, Excuse::NoConsent, Excuse::NoLabel] {
            excuse.warn(
                table.file(),
                excuses.iter().filter(|&&other| other == Some(excuse)).count(),
                progress,
            );
        }
        let rows: Vec<_> = (0..excuses.len()).filter(|&row| excuses[row].is_none()).collect();
        // From here on, only `TrueLabels` has them.
        private.label.iter().filter(|_| labels.is_some()).for_each(|name| table.erase(name));
        party.outcome.rows.own = table.rows();
        let (privacy, version) =
            (&party.job.agreement.privacy, private.label_version.as_deref().unwrap_or_default());
        let labelled =
            rows.iter().map(|&row| labels.as_ref().is_some_and(|labels| labels[row].is_some())).collect();
        let labels = labels.map(|labels| {
            TrueLabels::new(rows.iter().map(|&row| labels[row] == Some(true)).collect(), privacy, version)
        });
        Ok(Self { table, ids, excuses, rows, labels, labelled })
    }

    /// Clips embeddings and adds their noise, before anything else reads them.
    pub fn protect_embeddings(&mut self, party: &Party) -> Result<()> {
        for (name, protection) in &party.private.embeddings {
            let secret = party.key.secret().derive("embedding noise").derive(name);
            let protect = |row, vector: &mut [f64]| protection.apply(vector, self.ids.get(row), &secret);
            self.table.alter_vectors(name, &self.rows, reading(&party.private), protect)?;
        }
        Ok(())
    }

    pub fn id_list(&self) -> Vec<&str> {
        self.rows.iter().map(|&row| self.ids.get(row)).collect()
    }

    /// The same, as alignment compares them.
    pub fn id_hashes(&self) -> Vec<Id> {
        self.rows.iter().map(|&row| self.ids.hash(row).expect("a row without an id takes no part")).collect()
    }

    /// The marks of `test_column`, if the party has one.
    pub fn test_marks(&self, private: &Private) -> Result<Option<Vec<bool>>> {
        let Some(name) = &private.test_column else { return Ok(None) };
        let marks = self.table.marks(self.table.find(name, "`test_column`")?, reading(private))?;
        Ok(Some(self.rows.iter().map(|&row| marks[row]).collect()))
    }

    /// Every column that has no other purpose and is not dropped.
    pub fn candidates(&self, private: &Private) -> Result<Vec<Column>> {
        let dropped = self.table.find_all(&private.drop, "`drop`")?;
        let mut categorical = self.table.find_all(&private.categorical, "`categorical`")?;
        categorical
            .extend(self.table.find_all(&private.groups.keys().cloned().collect::<Vec<_>>(), "`groups`")?);
        let purposes = private
            .id
            .iter()
            .chain([&private.label, &private.test_column, &private.consent].into_iter().flatten());
        let mut reserved = Vec::new();
        for (name, column) in purposes.filter_map(|name| Some((name, self.table.position(name)?))) {
            if reserved.contains(&column) {
                refuse!(
                    "the column {} is given two of `id`, `label`, `test_column` and `consent`",
                    quoted(name)
                );
            }
            reserved.push(column);
        }
        let columns = (0..self.table.names().len())
            .filter(|column| !reserved.contains(column) && !dropped.contains(column));
        let wanted: Vec<_> =
            columns.map(|column| (column, categorical.contains(&column).then_some(Kind::Category))).collect();
        self.table.features(&wanted, &self.rows, reading(private))
    }

    /// The columns that a model needs, by name and of the kind that it was trained on.
    pub fn columns<'a>(
        &self,
        private: &Private,
        needed: impl Iterator<Item = (&'a str, Kind)>,
    ) -> Result<Vec<Column>> {
        let wanted: Result<Vec<_>> =
            needed.map(|(name, kind)| Ok((self.table.find(name, "the model")?, Some(kind)))).collect();
        self.table.features(&wanted?, &self.rows, reading(private))
    }
}

impl Excuse {
    pub fn warn(self, file: &str, rows: usize, progress: &mut Progress) {
        if rows > 0 {
            progress.warn(format!("{file}: {} left out for {}", count(rows, "row"), self.reason()));
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::NoId => "an empty id",
            Self::NoConsent => "no consent",
            Self::NoLabel => "no label",
            Self::RepeatedId => "a repeated id",
        }
    }
}

pub(super) fn source<'a>(job: &Job, name: &str, private: &'a Private) -> Result<&'a Source> {
    private
        .data
        .as_ref()
        .ok_or_else(|| job.error(format!("{name} needs `data` in its private table, or --data")))
}

pub(super) fn layout(private: &Private) -> Layout<'_> {
    let Private { encoding, delimiter, .. } = *private;
    Layout { anchor: &private.id[0], encoding, delimiter, sheet: private.sheet.as_deref() }
}

/// Each row's mark, if the party has a `consent` column.
pub(super) fn consent(table: &Table, private: &Private) -> Result<Option<Vec<bool>>> {
    private
        .consent
        .as_ref()
        .map(|name| table.marks(table.find(name, "`consent`")?, reading(private)))
        .transpose()
}

fn reading(private: &Private) -> Reading<'_> {
    Reading { missing: &private.missing, decimal: private.decimal }
}

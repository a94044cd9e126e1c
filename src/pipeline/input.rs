//! A party's own data, read and checked before it connects.

use verfed_crypto::Id;

use super::party::Party;
use super::rows::Rows;
use crate::error::{Result, refuse};
use crate::job::{Private, Role};
use crate::privacy::TrueLabels;
use crate::table::{Classes, Column, Ids, Kind, Reading, Schema, SkipReason, Table};
use crate::words::quoted;

pub(super) struct Input {
    pub table: Table,
    pub ids: Ids,
    /// For each row of the file, why it takes no part, if it does not.
    pub skipped: Vec<Option<SkipReason>>,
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

impl Input {
    pub fn read(party: &mut Party, labelling: Labelling) -> Result<Self> {
        if labelling == Labelling::Required && party.role() == Role::Label && party.private.label.is_none() {
            let (command, name) = (party.outcome.command, party.name());
            return Err(party
                .job
                .error(format!("for `{command}`, {name} needs `label` in its private table")));
        }
        let Rows { mut table, ids, mut skipped } = Rows::read(party)?;
        let (private, progress) = (&party.private, &mut party.context.progress);
        let has_values = |column| (0..table.rows()).any(|row| !table.cell(row, column).is_empty());
        let wanted = |name: &&String| match labelling {
            Labelling::WherePresent => table.position(name).is_some_and(has_values),
            _ => labelling == Labelling::Required,
        };
        let labels = private.label.as_ref().filter(wanted).map(|name| {
            let classes = Classes { positive: private.positive.as_deref(), negative: &private.negative };
            let is_later = ["evaluate", "drift"].contains(&party.outcome.command);
            let read = if is_later { Table::later_labels } else { Table::labels };
            read(&table, table.find(name, "`label`")?, classes, reading(private))
        });
        let labels = labels.transpose()?;

        if let Some(labels) = labels.as_ref().filter(|_| labelling == Labelling::Required) {
            let unlabelled: Vec<_> =
                (0..table.rows()).filter(|&row| skipped[row].is_none() && labels[row].is_none()).collect();
            SkipReason::NoLabel.warn(table.file(), unlabelled.len(), progress);
            for row in unlabelled {
                skipped[row] = Some(SkipReason::NoLabel);
            }
        }
        let rows: Vec<_> = (0..skipped.len()).filter(|&row| skipped[row].is_none()).collect();
        // From here on, only `TrueLabels` has them.
        private.label.iter().filter(|_| labels.is_some()).for_each(|name| table.erase(name));
        let (privacy, version) =
            (&party.job.agreement.privacy, private.label_version.as_deref().unwrap_or_default());
        let labelled =
            rows.iter().map(|&row| labels.as_ref().is_some_and(|labels| labels[row].is_some())).collect();
        let labels = labels.map(|labels| {
            TrueLabels::new(rows.iter().map(|&row| labels[row] == Some(true)).collect(), privacy, version)
        });
        Ok(Self { table, ids, skipped, rows, labels, labelled })
    }

    /// Clips embeddings and adds their noise, before anything else reads them.
    pub fn protect_embeddings(&mut self, party: &Party) -> Result<()> {
        for (name, protection) in &party.private.embeddings {
            let secret = party.key.secret().derive("embedding noise").derive(name);
            let protect = |row, vector: &mut [f64]| protection.apply(vector, self.ids.name(row), &secret);
            self.table.alter_vectors(name, &self.rows, reading(&party.private), protect)?;
        }
        Ok(())
    }

    /// The [name](Ids::name) of each row that takes part.
    pub fn id_list(&self) -> Vec<&str> {
        self.rows.iter().map(|&row| self.ids.name(row)).collect()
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

    /// Every column that has no other purpose and is not dropped, with its kind if the party gives one.
    pub fn candidates(&self, private: &Private) -> Result<Vec<(usize, Option<Kind>)>> {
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
        Ok(columns.map(|column| (column, categorical.contains(&column).then_some(Kind::Category))).collect())
    }

    /// The columns that a model needs, read as its training read them.
    pub fn columns(&self, private: &Private, schemas: &[&Schema]) -> Result<Vec<Column>> {
        self.table.read_as(schemas, &self.rows, reading(private))
    }
}

pub(super) fn reading(private: &Private) -> Reading<'_> {
    Reading { missing: &private.missing, decimal: private.decimal }
}

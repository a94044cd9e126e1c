//! A party's table in memory, with its ids and labels.

use std::collections::BTreeMap;

use verfed_core::{Progress, Result, refuse};
use verfed_crypto::Id;
use verfed_data::table::aggregate::Aggregation;
use verfed_data::table::{Ids, SkipReason, Table, parse_day};

use verfed_protocols::labels::TrueLabels;

use super::rows::{self, Labelling, TableSpec};
use super::{derived, outcomes, validation};
use crate::outcome::Privacy;
use crate::policy::budget::{Budget, People};

/// A party's table, and the rows of it that take part.
pub struct Input {
    pub table: Table,
    /// The column of its labels, if they were read.
    pub label_name: Option<String>,
    /// How its file's transactions became its rows, if they did.
    pub aggregation: Option<Aggregation>,
    pub ids: Ids,
    /// The reason why each row of the file takes no part, if there is one.
    pub skipped: Vec<Option<SkipReason>>,
    /// The rows that take part. Labels, marks and columns are indexed like this list.
    pub rows: Vec<usize>,
    pub labels: Option<TrueLabels>,
    /// Whether each row has a label. One that has none counts as negative in `labels`.
    pub labelled: Vec<bool>,
}

impl Input {
    /// Reads the table. Its embeddings are clipped and get their noise before anything else reads them.
    pub fn read(spec: &TableSpec, progress: &mut Progress) -> Result<Self> {
        let settings = &spec.private.table;
        let (table, aggregation) = match derived::read(spec, progress)? {
            Some(derived) => derived,
            None => (spec.source.read(&spec.layout(), settings.format_options(), progress)?, None),
        };
        let mut ids = rows::ids(&table, settings, spec.id_rules())?;
        if spec.spelt_ids {
            ids.name_as_spelt();
        }
        spec.check_ids(table.file(), &ids.id_statistics)?;
        let mut skipped = rows::skipped(&table, &ids, settings, progress)?;

        let labels = outcomes::read(&table, spec, &mut skipped, progress)?;
        if spec.labelling == Labelling::ForTraining {
            validation::skip_trained_groups(&table, spec.private, &mut skipped, progress)?;
        }
        let rows = outcomes::taking_part(&skipped);
        let (target, labelled) = labels.map(|labels| labels.pick(&rows)).unzip();
        let labelled = labelled.unwrap_or_else(|| vec![false; rows.len()]);
        let mut input =
            Self { table, label_name: None, aggregation, ids, skipped, rows, labels: None, labelled };
        if let Some((target, settings)) = target.zip(spec.private.label()) {
            input.labels = Some(TrueLabels::new(target, &spec.agreement.privacy, &settings.label_version));
            input.label_name = settings.label.clone();
            // From here on, only `TrueLabels` has them.
            input.table.erase(settings.label.as_deref().unwrap_or_default());
        }
        input.protect_embeddings(spec).map(|()| input)
    }

    /// Returns the [name](Ids::name) of each row that takes part.
    pub fn id_list(&self) -> Vec<&str> {
        self.rows.iter().map(|&row| self.ids.name(row)).collect()
    }

    /// Returns the id of each row that takes part, as alignment compares it.
    pub fn id_hashes(&self) -> Vec<Id> {
        self.rows.iter().map(|&row| self.ids.hash(row).expect("a row without an id takes no part")).collect()
    }

    /// Lists the rows that take part and are not among these.
    pub fn rows_besides(&self, some: &[usize]) -> Vec<usize> {
        let mut is_listed = vec![false; self.rows.len()];
        for &row in some {
            is_listed[row] = true;
        }
        (0..is_listed.len()).filter(|&row| !is_listed[row]).collect()
    }

    /// Refuses a date in the ids that has 50 or more rows and no common one, where the other dates' rate
    /// would give 15 or more. A partner's windows then do not reach that date, and its people would be taken
    /// as unknown to it.
    pub fn check_dates_are_matched(&self, common: &[usize]) -> Result<()> {
        let (ids, mut dates) = (self.id_list(), BTreeMap::<_, [usize; 2]>::new());
        for (rows, side) in [(&Vec::from_iter(0..ids.len())[..], 0), (common, 1)] {
            for date in rows.iter().filter_map(|&row| Ids::last_of_several(ids[row])) {
                dates.entry(date).or_default()[side] += 1;
            }
        }
        let is_suspect = |[rows, matched]: [usize; 2]| {
            matched == 0 && (common.is_empty() || rows * common.len() >= 15 * (ids.len() - rows))
        };
        match dates
            .into_iter()
            .find(|&(date, counts)| is_suspect(counts) && counts[0] >= 50 && parse_day(date).is_some())
        {
            Some((date, [rows, _])) => refuse!(
                "no partner's id matches any of the {rows} of {} that are dated {date}; a partner has a \
                 month, written as 2025-07, only if its transactions cover the whole window before it, so \
                 ask for more of them, or leave those rows out",
                self.table.file()
            ),
            None => Ok(()),
        }
    }

    /// Refuses a run on these rows that the ledger does not allow, and spends nothing.
    pub fn check_budget(&mut self, budget: &Budget, progress: &mut Progress) -> Result<Option<Privacy>> {
        budget.check(self.labels.as_mut(), People { ids: &self.ids, rows: &self.rows }, progress)
    }

    /// Charges this run to these rows in the ledger.
    pub fn spend_budget(&self, budget: &Budget, progress: &mut Progress) -> Result<Option<Privacy>> {
        budget.spend(self.labels.as_ref(), People { ids: &self.ids, rows: &self.rows }, None, progress)
    }

    /// Charges the draw of noise on sums that has this name.
    pub fn spend_on_noise(
        &self,
        budget: &Budget,
        name: &str,
        progress: &mut Progress,
    ) -> Result<Option<Privacy>> {
        budget.spend(self.labels.as_ref(), People { ids: &self.ids, rows: &self.rows }, Some(name), progress)
    }

    fn protect_embeddings(&mut self, spec: &TableSpec) -> Result<()> {
        for (name, protection) in &spec.private.table.embeddings {
            let secret = spec.secret.derive("embedding noise").derive(name);
            let protect = |row, vector: &mut [f64]| protection.apply(vector, self.ids.name(row), &secret);
            self.table.alter_vectors(name, &self.rows, spec.private.table.parse_options(), protect)?;
        }
        Ok(())
    }
}

//! A feature party's side of online scoring: its part of each score that its limits allow.

use verfed_core::Result;
use verfed_core::format::count;
use verfed_crypto::{Id, Secret};

use verfed_protocols::context::Context;

use verfed_protocols::scoring::lookup::{self, IdStatus, TableState};
use verfed_protocols::scoring::{JointScorer, Rounding, doubts};

use super::limits::Limits;
use super::model::ServedModel;
use super::query_log::QueryLog;
use super::session::Scorer;
use super::table::{self, ServedTable, SharedTable};

/// The scorer that answers the label party's lookups.
pub struct FeatureScorer {
    pub model: ServedModel,
    pub table: SharedTable,

    pub secret: Secret,
    pub limits: Limits,
    pub log: QueryLog,
    pub scored: usize,
}

impl Scorer for FeatureScorer {
    fn session(&mut self, context: &mut Context) -> Result<()> {
        let scorer = &mut self.model.start(context)?;
        let quota = self.table.get().1.map(|table| self.limits.daily_quota(table.scorable_rows));
        let quota = quota.map(|rows| format!(", for at most {} a day", count(rows, "row")));
        context.progress.note(format!("ready to answer{}", quota.unwrap_or_default()));
        loop {
            let ids = lookup::receive_ids(&mut context.link)?;
            match self.table.get() {
                (state, Some(table)) if !ids.is_empty() => {
                    self.round(context, scorer, &ids, state, &table)?
                }
                (state, _) => {
                    drop(lookup::reply(&mut context.link, state, vec![IdStatus::Unknown; ids.len()])?)
                }
            }
        }
    }

    fn rows_scored(&self) -> usize {
        self.scored
    }
}

impl FeatureScorer {
    /// Answers one lookup. Nothing is sent before it is counted and logged.
    fn round(
        &mut self,
        context: &mut Context,
        scorer: &mut JointScorer,
        ids: &[Id],
        state: TableState,
        table: &ServedTable,
    ) -> Result<()> {
        let rows: Vec<_> = ids
            .iter()
            .map(|id| table.rows.get(id).and_then(|&(row, place)| Some((row, place.ok()?))))
            .collect();
        let known = rows.iter().zip(ids).map(|(row, &id)| row.map(|_| id));
        let statuses = self.limits.admit(known, table.scorable_rows, &mut context.progress)?;
        let own_ids = rows.iter().map(|row| row.map(|(row, _)| table.ids.shown(row)).unwrap_or_default());
        self.log.record(own_ids.zip(statuses.iter().copied()))?;

        let chosen = lookup::reply(&mut context.link, state, statuses)?;
        let chosen = rows.into_iter().zip(chosen).filter_map(|(row, chosen)| row.filter(|_| chosen));
        let (ids, values): (Vec<_>, Vec<_>) =
            chosen.map(|(row, place)| (table.ids.name(row), table.values(place))).unzip();
        if ids.is_empty() {
            return Ok(());
        }
        self.scored += ids.len();

        let rounding = Rounding { step: self.model.terms.step, ids: &ids, secret: &self.secret };
        table::with_batch(&self.model.predictor, &values, |batch| {
            scorer.feature_party(context, batch, rounding)
        })?;
        let is_doubtful = |row: &Vec<_>| !table::warning(&self.model.predictor.schema, row).is_empty();
        doubts::send(&mut context.link, &values.iter().map(is_doubtful).collect::<Vec<_>>())
    }
}

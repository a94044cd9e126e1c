//! A feature party's side of online scoring: its part of each score that its limits allow.

use std::sync::Arc;

use verfed_crypto::{Id, Secret};

use super::limits::Limits;
use super::query_log::QueryLog;
use super::session::Scorer;
use super::table::{self, ServedTable, SharedTable};
use crate::context::Context;
use crate::cross::Cross;
use crate::error::Result;
use crate::model::Predictor;
use crate::scoring::lookup::{self, Standing, TableState};
use crate::scoring::{self, Batch, Blur, doubts};
use crate::words::count;

/// Answers the label party's lookups.
pub(super) struct FeatureScorer {
    pub predictor: Arc<Predictor>,
    pub table: SharedTable,
    /// The step to which its parts of a score are rounded.
    pub step: f64,
    pub secret: Secret,
    pub limits: Limits,
    pub log: QueryLog,
    pub scored: usize,
}

impl Scorer for FeatureScorer {
    fn session(&mut self, context: &mut Context, cross: &mut Cross) -> Result<()> {
        let quota = self.table.get().1.map(|table| self.limits.daily_quota(table.scorable_rows));
        let quota = quota.map(|rows| format!(", for at most {} a day", count(rows, "row")));
        context.progress.note(format!("ready to answer{}", quota.unwrap_or_default()));
        loop {
            let ids = lookup::receive_ids(&mut context.link)?;
            match self.table.get() {
                (state, Some(table)) if !ids.is_empty() => self.round(context, cross, &ids, state, &table)?,
                (state, _) => {
                    drop(lookup::reply(&mut context.link, state, vec![Standing::Unknown; ids.len()])?)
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
        cross: &mut Cross,
        ids: &[Id],
        state: TableState,
        table: &ServedTable,
    ) -> Result<()> {
        let rows: Vec<_> =
            ids.iter().map(|id| table.rows.get(id).and_then(|&(row, place)| Some((row, place?)))).collect();
        let known = rows.iter().map(Option::is_some);
        let standings = self.limits.admit(known, table.scorable_rows, &mut context.progress)?;
        let own_ids = rows.iter().map(|row| row.map(|(row, _)| table.ids.shown(row)).unwrap_or_default());
        self.log.record(own_ids.zip(standings.iter().copied()))?;

        let chosen = lookup::reply(&mut context.link, state, standings)?;
        let chosen = rows.into_iter().zip(chosen).filter_map(|(row, chosen)| row.filter(|_| chosen));
        let (ids, values): (Vec<_>, Vec<_>) =
            chosen.map(|(row, place)| (table.ids.name(row), table.values(place))).unzip();
        if ids.is_empty() {
            return Ok(());
        }
        self.scored += ids.len();
        let columns = table::columns(&self.predictor, &values);
        let batch = Batch {
            predictor: &self.predictor,
            columns: &columns.iter().collect::<Vec<_>>(),
            rows: &(0..ids.len()).collect::<Vec<_>>(),
        };
        let blur = Blur { step: self.step, ids: &ids, secret: &self.secret };
        scoring::feature_party(context, cross, batch, blur)?;
        let is_doubtful = |row: &Vec<_>| !table::warning(&self.predictor, row).is_empty();
        doubts::send(&mut context.link, &values.iter().map(is_doubtful).collect::<Vec<_>>())
    }
}

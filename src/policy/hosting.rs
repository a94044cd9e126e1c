//! What a node adds to a run: the rules that only the run itself can apply, and what it keeps for the
//! partner.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use verfed_core::format::{count, grouped};
use verfed_core::{Error, Result};
use verfed_crypto::Id;

use crate::clock::{self, DailyCounts};
use crate::store::node::{Attempt, PartnerStore};
use crate::store::quota::QuotaFile;

/// How often each id has been scored online today.
pub type IdScores = Arc<Mutex<DailyCounts<Id>>>;

/// The limits and the state that a node gives to one of its runs.
pub struct Hosting {
    pub store: PartnerStore,
    pub dataset: String,
    pub attempt: Attempt,
    pub min_overlap: usize,
    /// Whether the partner may have every common row scored in training.
    pub scores_training_rows: bool,
    pub max_ids: usize,
    pub max_scored_rows_a_day: Option<usize>,
    /// The partner's counts, which outlast a connection.
    pub id_scores: IdScores,
    pub status: Arc<RunStatus>,
}

/// What a run and its node tell each other while it lasts.
#[derive(Default)]
pub struct RunStatus {
    /// The rows that the run has scored so far.
    pub scored: AtomicUsize,
    /// Whether it is a service whose table has a fault, so that it cannot score.
    pub is_table_unavailable: AtomicBool,
    /// Why the node has stopped the run, if it has.
    pub stop_cause: OnceLock<Error>,
}

impl Hosting {
    /// Returns the file that counts the partner's scored rows of this data set.
    pub fn quota_file(&self) -> PathBuf {
        self.store.quota_file(&self.dataset)
    }

    /// Returns the most rows that are scored in a day, by all commands, of a table that has so many.
    pub fn daily_rows(&self, table_rows: usize) -> usize {
        self.max_scored_rows_a_day.unwrap_or(table_rows)
    }

    /// Refuses a split that holds out most rows. Held-out rows are scored outside the daily limit, and
    /// training on the few others would get round `min_overlap`.
    pub fn check_split(&self, training: usize, held_out: usize) -> Result<()> {
        if held_out > training + 2 && !self.scores_training_rows {
            return Err(Error::own("the partner holds out over half of the common rows").by_rule("held_out"));
        }
        Ok(())
    }

    /// Charges the rows that are about to be scored to the daily limit, unless an interrupted attempt was
    /// charged for the same `batch`.
    pub fn charge(&self, rows: usize, table_rows: usize, batch: [u8; 32]) -> Result<()> {
        if !self.attempt.was_charged(batch) {
            let limit = self.daily_rows(table_rows);
            let left = QuotaFile::open(&self.quota_file())?.update(|usage| {
                usage.move_to(clock::now());
                let left = limit.saturating_sub(usage.rows_that_day + usage.file_rows_that_day);
                usage.file_rows_that_day += if rows <= left { rows } else { 0 };
                left
            })?;
            if rows > left {
                let why = format!(
                    "this run would score {}, and {} of the day's {} are left",
                    count(rows, "row"),
                    grouped(left),
                    grouped(limit)
                );
                return Err(Error::own(why).by_rule("max_scored_rows_a_day"));
            }
            self.attempt.charge(batch)?;
        }
        self.status.scored.fetch_add(rows, Ordering::Relaxed);
        Ok(())
    }
}

//! A feature party's limits on online scoring: `rate_limit`, `max_scored_rows_a_day`, `max_scored_rows` and
//! `max_scores_an_id_a_day`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use chrono::Utc;
use verfed_core::format::grouped;
use verfed_core::{Progress, Result};
use verfed_crypto::Id;
use verfed_data::model::Part;
use verfed_protocols::scoring::lookup::{Admitted, IdStatus};

use crate::clock::{self, seconds_left};
use crate::job::FeatureSettings;
use crate::policy::hosting::{Hosting, IdScores};
use crate::store::quota::QuotaFile;

/// The default daily quota is the table's rows divided by this, and at least `MIN_DAILY_QUOTA`.
const ROWS_PER_DAILY_QUOTA: usize = 10;
const MIN_DAILY_QUOTA: usize = 1000;
/// The default limit on the scores of one id in a day, for sealed trees. About 160 scores, each with other
/// `features`, are enough to find most of a partner's paths in 30 trees.
const TREE_SCORES_AN_ID: usize = 20;
/// The same for bands of a logistic model, where each such score halves the range of the partner's part.
const BANDS_AN_ID: usize = 2;

/// The limits that decide which of the ids that are asked for get an answer.
pub struct Limits {
    rate: Option<TokenBucket>,
    daily: Option<usize>,
    total: Option<usize>,
    usage: QuotaFile,
    scores: IdScores,
    /// The node that this service is a part of, whose daily limit also counts the rows of files.
    hosting: Option<Arc<Hosting>>,
}

/// Returns the default limit on one id's scores. There is one where scoring hides this party's part, since
/// many scores would then show what one does not.
pub fn default_scores_an_id(settings: &FeatureSettings, part: &Part) -> Option<usize> {
    match part.sealed_forest() {
        Some(_) => Some(TREE_SCORES_AN_ID),
        None => settings.sharing.bands_only.then_some(BANDS_AN_ID),
    }
}

impl Limits {
    pub fn new(
        settings: &FeatureSettings,
        total: Option<usize>,
        usage: QuotaFile,
        hosting: Option<Arc<Hosting>>,
    ) -> Self {
        Self {
            rate: settings.rate_limit.map(|rate| TokenBucket { rate, left: rate, as_of: Instant::now() }),
            daily: hosting
                .as_ref()
                .map_or(settings.max_scored_rows_a_day, |hosting| hosting.max_scored_rows_a_day),
            total,
            usage,
            scores: hosting.as_ref().map(|hosting| hosting.id_scores.clone()).unwrap_or_default(),
            hosting,
        }
    }

    /// Returns the most tests in a day, while the table has `table_rows`.
    pub fn daily_quota(&self, table_rows: usize) -> usize {
        self.daily.unwrap_or((table_rows / ROWS_PER_DAILY_QUOTA).max(MIN_DAILY_QUOTA))
    }

    /// Decides how many of a round's tests get an answer, and counts them in the quota's file. A test tells
    /// the label party whether an id is one of this party's, and this party cannot see the result.
    pub fn admit(&mut self, tests: usize, table_rows: usize, progress: &mut Progress) -> Result<Admitted> {
        let (daily, now) = (self.daily_quota(table_rows), Utc::now());
        let overall = self.hosting.as_ref().map_or(usize::MAX, |hosting| hosting.daily_rows(table_rows));
        let admitted = self.admit_at(tests, [daily, overall], now.timestamp())?;
        if let Some(hosting) = &self.hosting {
            hosting.status.scored.fetch_add(admitted.tests, Ordering::Relaxed);
        }
        match admitted.limit {
            Some(IdStatus::DailyQuotaSpent { .. }) => progress.warn(format!(
                "`max_scored_rows_a_day` is {}{} and has been reached, so nothing more is scored on {} (UTC)",
                grouped(daily),
                self.hosting
                    .as_ref()
                    .map(|_| format!(" online, or {} with the rows of files,", grouped(overall)))
                    .unwrap_or_default(),
                now.date_naive()
            )),
            Some(IdStatus::TotalQuotaSpent) => {
                progress
                    .warn("`max_scored_rows` has been reached, so nothing more is scored until it is raised");
            }
            _ => {}
        }
        Ok(admitted)
    }

    /// Decides the status of each named id, given those that the table has, under a limit on the scores of
    /// one.
    pub fn admit_ids(&self, known: impl Iterator<Item = Option<Id>>, limit: Option<usize>) -> Vec<IdStatus> {
        self.admit_ids_at(known, limit, clock::now())
    }

    fn admit_at(&mut self, tests: usize, [daily, overall]: [usize; 2], unix_time: i64) -> Result<Admitted> {
        let (rate, total, now) = (&mut self.rate, self.total, Instant::now());
        self.usage.update(|usage| {
            usage.move_to(unix_time);
            for admitted in 0..tests {
                let limit = if total.is_some_and(|total| usage.rows_in_all >= total) {
                    IdStatus::TotalQuotaSpent
                } else if usage.rows_that_day >= daily
                    || usage.rows_that_day + usage.file_rows_that_day >= overall
                {
                    IdStatus::DailyQuotaSpent { seconds_left: seconds_left(usage.day, unix_time) }
                } else if rate.as_mut().is_some_and(|rate| !rate.take(now)) {
                    IdStatus::RateLimited
                } else {
                    usage.rows_that_day += 1;
                    usage.rows_in_all += 1;
                    continue;
                };
                return Admitted { tests: admitted, limit: Some(limit) };
            }
            Admitted { tests, limit: None }
        })
    }

    fn admit_ids_at(
        &self,
        known: impl Iterator<Item = Option<Id>>,
        limit: Option<usize>,
        unix_time: i64,
    ) -> Vec<IdStatus> {
        let mut scores = self.scores.lock();
        let status = |id: Option<Id>| match (id, limit) {
            (None, _) => IdStatus::Unknown,
            (Some(_), None) => IdStatus::Known,
            (Some(id), Some(limit)) => match scores.add(id, limit, unix_time) {
                Ok(()) => IdStatus::Known,
                Err(seconds_left) => IdStatus::ScoredTooOften { seconds_left },
            },
        };
        known.map(status).collect()
    }
}

/// A token bucket that holds one second's worth. The rate is at least 1, so a token is never further off.
struct TokenBucket {
    rate: f64,
    left: f64,
    as_of: Instant,
}

impl TokenBucket {
    fn take(&mut self, now: Instant) -> bool {
        self.left = (self.left + self.rate * (now - self.as_of).as_secs_f64()).min(self.rate);
        self.as_of = now;
        let allowed = self.left >= 1.0;
        self.left -= f64::from(allowed);
        allowed
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_token_bucket_refills_at_its_rate_and_saves_up_one_second_at_most() {
        let start = Instant::now();
        let mut bucket = TokenBucket { rate: 4.0, left: 4.0, as_of: start };
        let mut taken =
            |millis| (0..100).filter(|_| bucket.take(start + Duration::from_millis(millis))).count();
        assert_eq!([taken(0), taken(100), taken(600), taken(60_000)], [4, 0, 2, 4]);
    }

    fn limits(folder: &tempfile::TempDir, total: Option<usize>) -> Limits {
        let usage = QuotaFile::open(&folder.path().join("quota")).unwrap();
        Limits { rate: None, daily: None, total, usage, scores: Default::default(), hosting: None }
    }

    fn wait(seconds_left: u32) -> Option<IdStatus> {
        Some(IdStatus::DailyQuotaSpent { seconds_left })
    }

    #[test]
    fn two_services_share_a_quota_that_returns_when_the_wait_is_over() {
        let folder = tempfile::tempdir().unwrap();
        let mut services = [(); 2].map(|()| limits(&folder, Some(3)));
        assert_eq!([570, 21_620].map(|rows| services[0].daily_quota(rows)), [1000, 2162]);
        let mut ask = |service: usize, time| services[service].admit_at(1, [2; 2], time).unwrap().limit;
        // 2024-01-01 00:00:00 UTC.
        let midnight = 1_704_067_200;
        assert_eq!([ask(0, midnight - 90), ask(1, midnight - 80)], [None; 2]);
        assert_eq!([ask(0, midnight - 70), ask(1, midnight - 1)], [wait(70), wait(1)]);
        assert_eq!(ask(0, midnight - 100_000), wait(100_000));
        assert_eq!([ask(0, midnight), ask(1, midnight)], [None, Some(IdStatus::TotalQuotaSpent)]);
    }

    #[test]
    fn an_id_is_scored_only_so_often_in_a_day_and_others_go_on() {
        let folder = tempfile::tempdir().unwrap();
        let limits = limits(&folder, None);
        let ask = |ids: &[u8], time| limits.admit_ids_at(ids.iter().map(|&id| Some([id; 16])), Some(2), time);
        let (known, spent) = (IdStatus::Known, IdStatus::ScoredTooOften { seconds_left: 400 });
        assert_eq!(ask(&[1, 1, 1, 2], 86_000), [known, known, spent, known]);
        assert_eq!(ask(&[1, 1], 86_400), [known; 2]);
        // A clock that is set back over midnight gives no further scores.
        assert_eq!(ask(&[1], 86_399), [IdStatus::ScoredTooOften { seconds_left: 86_401 }]);
    }

    #[test]
    fn a_clock_that_was_years_ahead_does_not_hold_the_quota_until_then() {
        let folder = tempfile::tempdir().unwrap();
        let mut limits = limits(&folder, None);
        // Noon on the first days of 2100 and of 2024.
        let answers = [4_102_488_000, 1_704_110_400, 1_704_110_400]
            .map(|time| limits.admit_at(1, [1; 2], time).unwrap().limit);
        assert_eq!(answers, [None, None, wait(43_200)]);
    }
}

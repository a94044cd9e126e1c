//! The label party's side of one session: from queued requests to rounds with the partners.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use verfed_core::Result;
use verfed_crypto::Id;
use verfed_data::bands::Lookup;
use verfed_data::response::{Family, Response};
use verfed_data::scored::Scored;
use verfed_data::table::Value;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::lookup::{Client, Found, IdStatus, MAX_IDS};
use verfed_protocols::scoring::{JointScorer, doubts};

use super::decision_log::DecisionLog;
use super::http::{Answer, Refusal, Score, ScoreRequest, ScoredBy};
use super::liveness::Liveness;
use super::model::ServedModel;
use super::query::Row;
use super::rollout::Rollout;
use super::table;

/// How soon an idle party notices that a partner has gone.
const IDLE_POLL: Duration = Duration::from_millis(50);
/// How often an idle party sends an empty lookup, to learn the state of its partners' tables.
const PROBE: Duration = Duration::from_millis(500);

/// The scorer that answers the HTTP service's requests with one model, and with the partners' help.
pub struct LabelScorer<'a> {
    pub model: Arc<ServedModel>,
    /// The model's number in the `rollout`.
    pub number: usize,
    pub rollout: &'a Rollout,
    pub liveness: Arc<Liveness>,
    /// Whether it may hold requests, which a disconnection would lose.
    pub has_queue: Arc<AtomicBool>,
    pub log: Option<&'a DecisionLog>,
    pub scored: &'a AtomicUsize,
}

/// The protocols' state in one session.
struct Partners<'c> {
    context: &'c mut Context,
    scorer: JointScorer,
    lists: Client,
    last_round: Instant,
}

impl LabelScorer<'_> {
    /// Fetches the partners' lists, and scores until the link fails or another model has taken over.
    pub fn session(&self, context: &mut Context) -> Result<()> {
        let scorer = self.model.start(context)?;
        let lists = Client::new(&context.link, self.model.lookup, |partner| scorer.entry_width(partner));
        let partners = &mut Partners { context, scorer, lists, last_round: Instant::now() };
        self.fetch_lists(partners)?;
        // A model that cannot score must not take the place of one that can.
        while self.rollout.in_service() != self.number && self.liveness.health().check().is_err() {
            thread::sleep(PROBE);
            self.fetch_lists(partners)?;
        }
        self.has_queue.store(true, Relaxed);
        let ended = self
            .rollout
            .enter(self.number, &self.liveness)
            .map_or(Ok(()), |queue| self.rounds(partners, &queue));
        self.has_queue.store(false, Relaxed);
        ended
    }

    fn fetch_lists(&self, partners: &mut Partners) -> Result<()> {
        loop {
            partners.lists.look_up(partners.context, &[])?;
            if !partners.lists.is_fetching() {
                self.liveness.record(partners.lists.tables());
                return Ok(());
            }
        }
    }

    /// Scores until the queue is closed and empty. All that has queued up during one round goes into the
    /// next.
    fn rounds(&self, partners: &mut Partners, queue: &Receiver<ScoreRequest>) -> Result<()> {
        partners.context.progress.note(format!("ready to score with the model {}", self.model.id));
        let mut asked = Instant::now();
        loop {
            partners.context.link.check()?;
            if asked.elapsed() >= PROBE && self.rollout.is_connecting() {
                Client::ask_to_connect(&mut partners.context.link)?;
                asked = Instant::now();
            }
            let first = match queue.recv_timeout(if partners.lists.is_fetching() {
                Duration::ZERO
            } else {
                IDLE_POLL
            }) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                first => first.ok(),
            };
            let requests: Vec<_> =
                first.into_iter().chain(queue.try_iter()).filter(|request| !request.is_abandoned()).collect();
            let started = Instant::now();
            if !requests.is_empty() {
                self.respond(partners, requests)?;
            }
            if partners.last_round < started
                && (partners.lists.is_fetching() || partners.last_round.elapsed() >= PROBE)
            {
                self.look_up(partners, &[])?;
            }
        }
    }

    /// Logs the answers to these requests, and then gives them.
    fn respond(&self, partners: &mut Partners, requests: Vec<ScoreRequest>) -> Result<()> {
        if self.liveness.health().check().is_err() {
            self.fetch_lists(partners)?;
        }
        let answers = self.answer(partners, &requests)?;
        if let (Some(log), Ok(answers)) = (self.log, &answers) {
            log.record(requests.iter().flat_map(|request| &request.queries).zip(answers))?;
        }
        let mut answers = answers.map(Vec::into_iter);
        for request in requests {
            let own = answers.as_mut().map(|all| all.take(request.queries.len()).collect());
            request.respond(own.map_err(|refusal| refusal.clone()));
        }
        Ok(())
    }

    /// Returns an answer for each query of these requests, or one refusal for them all if a party has no
    /// table.
    fn answer(
        &self,
        partners: &mut Partners,
        requests: &[ScoreRequest],
    ) -> Result<Result<Vec<Answer>, Refusal>> {
        // No partner's quota is spent while another is known to be unable to score.
        let (Some(table), Ok(())) = (self.model.table.get().1, self.liveness.health().check()) else {
            return Ok(Err(self.liveness.health().refusal()));
        };
        let reader = self.model.reader.as_ref().expect("the label party has a reader");
        let rows: Vec<_> = requests
            .iter()
            .flat_map(|request| &request.queries)
            .map(|query| reader.row(&table, query))
            .collect();
        let mut answers = Vec::new();
        for rows in rows.iter().flatten().collect::<Vec<_>>().chunks(MAX_IDS) {
            let Found { statuses, entries } =
                self.look_up(partners, &Vec::from_iter(rows.iter().map(|row| row.0)))?;
            let with = |wanted| {
                let rows = rows.iter().zip(&statuses).filter(|(_, status)| **status == wanted);
                rows.map(|(row, _)| row.1.clone()).collect::<Vec<_>>()
            };
            let mut joint = self.score(partners, &with(IdStatus::Known), &entries)?.into_iter();
            if let Err(refusal) = self.liveness.health().check() {
                return Ok(Err(refusal));
            }
            let mut alone = self.score_alone(partners, &with(IdStatus::Unknown))?.into_iter();
            answers.extend(statuses.into_iter().map(|status| match status {
                IdStatus::Unknown if self.model.fallback.is_some() => {
                    Ok(alone.next().expect("the fallback scores each unknown id"))
                }
                _ => check_status(status).map(|()| joint.next().expect("each known id has a score")),
            }));
        }
        let mut answers = answers.into_iter();
        let answer =
            |row: Result<Row, Refusal>| row.and_then(|_| answers.next().expect("each row has an answer"));
        Ok(Ok(rows.into_iter().map(answer).collect()))
    }

    /// Runs a round, and records the state of the partners' tables.
    fn look_up(&self, partners: &mut Partners, ids: &[Id]) -> Result<Found> {
        let found = partners.lists.look_up(partners.context, ids)?;
        self.liveness.record(partners.lists.tables());
        partners.last_round = Instant::now();
        Ok(found)
    }

    /// Scores the rows that every partner has agreed to, or has an entry for.
    fn score(
        &self,
        Partners { context, scorer, .. }: &mut Partners,
        rows: &[Vec<Value>],
        entries: &[Vec<Vec<u8>>],
    ) -> Result<Vec<Score>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let mut warnings: Vec<_> =
            rows.iter().map(|row| table::warning(&self.model.predictor.schema, row)).collect();
        let scored = table::with_batch(&self.model.predictor, rows, |batch| match self.model.lookup {
            Lookup::Blind => scorer.score_entries(context, batch, entries, &mut warnings),
            Lookup::Known => {
                let scored = scorer.label_party(context, batch)?;
                doubts::receive(&mut context.link, &mut warnings).map(|()| scored)
            }
        })?;
        Ok(self.replies(scorer, &scored, warnings, ScoredBy::Joint))
    }

    /// Scores rows with the fallback, if there is one.
    fn score_alone(&self, partners: &Partners, rows: &[Vec<Value>]) -> Result<Vec<Score>> {
        let Some(fallback) = self.model.fallback.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(Vec::new());
        };
        let rows: Vec<_> = rows.iter().map(|row| &row[self.model.predictor.schema.len()..]).collect();
        let columns = table::columns(fallback.inputs(), &rows);
        let scored = fallback.score(
            &partners.context.name(),
            &Vec::from_iter(&columns),
            &Vec::from_iter(0..rows.len()),
        )?;
        let warnings = rows.iter().map(|row| table::warning(fallback.inputs(), row)).collect();
        Ok(self.replies(&partners.scorer, &scored, warnings, ScoredBy::Alone))
    }

    /// Counts scored rows, and writes their replies. The fallback gives only bands if the joint model does.
    fn replies(
        &self,
        scorer: &JointScorer,
        scored: &Scored,
        warnings: Vec<String>,
        by: ScoredBy,
    ) -> Vec<Score> {
        self.scored.fetch_add(warnings.len(), Relaxed);
        let (is_shown, Response { family, classes, .. }) =
            (!scorer.is_bands_only(), &self.model.predictor.response);
        let reply = |(place, warning): (usize, String)| Score {
            probability: (is_shown && *family == Family::Logistic).then_some(scored.predictions[place]),
            prediction: family.has_numbers().then_some(scored.predictions[place]),
            relative_hazard: (*family == Family::Survival).then_some(scored.predictions[place]),
            class: scored.class_of(place).map(|class| classes[class].clone()),
            probabilities: (!classes.is_empty()).then(|| {
                classes
                    .iter()
                    .cloned()
                    .zip(scored.by_class.iter().map(|probabilities| probabilities[place]))
                    .collect()
            }),
            band: self.model.bands.as_ref().map(|bands| bands.of(scored.predictions[place])),
            points: scored.points.as_ref().filter(|_| is_shown).map(|points| points[place]),
            reasons: scored.reasons_of(place).filter(|_| is_shown).map(|reasons| reasons.cloned().collect()),
            model: self.model.fallback.as_ref().map(|_| by),
            warning: Some(warning).filter(|warning| !warning.is_empty()),
            model_id: self.model.id.clone(),
            request_id: None,
        };
        warnings.into_iter().enumerate().map(reply).collect()
    }
}

/// Refuses an id that a partner will not score.
fn check_status(status: IdStatus) -> Result<(), Refusal> {
    match status {
        IdStatus::Known => Ok(()),
        IdStatus::Unknown => Err(Refusal::new(404, "a partner does not have this id")),
        IdStatus::ScoredTooOften { seconds_left } => {
            Err(Refusal::new(429, "a partner's `max_scores_an_id_a_day` has been reached for this id")
                .retry_after(seconds_left))
        }
        IdStatus::RateLimited => {
            Err(Refusal::new(429, "a partner's `rate_limit` has been reached").retry_after(1))
        }
        IdStatus::DailyQuotaSpent { seconds_left } => {
            Err(Refusal::new(429, "a partner's `max_scored_rows_a_day` has been reached")
                .retry_after(seconds_left))
        }
        IdStatus::TotalQuotaSpent => Err(Refusal::new(
            429,
            "a partner's `max_scored_rows` has been reached, and only it can raise that",
        )),
    }
}

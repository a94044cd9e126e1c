//! The label party's side of online scoring: from queued requests to rounds with the partners.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use verfed_core::Result;
use verfed_data::fallback::Fallback;
use verfed_data::scored::Scored;
use verfed_data::table::Value;
use verfed_net::Link;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::lookup::{self, IdStatus, Lookup, MAX_IDS, TableState};
use verfed_protocols::scoring::{JointScorer, doubts};

use super::http::{Answer, Refusal, RequestQueue, Score, ScoreRequest};
use super::liveness::Liveness;
use super::model::ServedModel;
use super::query::{QueryReader, Row};
use super::session::Scorer;
use super::table::{self, SharedTable};

/// How soon an idle party notices that a partner has gone.
const IDLE_POLL: Duration = Duration::from_millis(50);
/// How often an idle party asks for no id, to learn the state of its partners' tables.
const PROBE: Duration = Duration::from_millis(500);

/// The scorer that answers the HTTP service's requests with the partners' help.
pub struct LabelScorer {
    pub model: ServedModel,
    pub table: SharedTable,
    pub reader: QueryReader,
    /// The model for an id that a partner lacks, if the job asks for one.
    pub fallback: Option<Fallback>,
    pub queue: RequestQueue,
    pub liveness: Liveness,
    pub scored: usize,
}

impl Scorer for LabelScorer {
    fn session(&mut self, context: &mut Context) -> Result<()> {
        let scorer = &mut self.model.start(context)?;
        let ended = self.rounds(context, scorer, self.queue.open());
        self.liveness.clear();
        ended
    }

    fn rows_scored(&self) -> usize {
        self.scored
    }
}

impl LabelScorer {
    /// Scores until the link fails. All that has queued up during one round goes into the next.
    fn rounds(
        &mut self,
        context: &mut Context,
        scorer: &mut JointScorer,
        queue: Receiver<ScoreRequest>,
    ) -> Result<()> {
        self.look_up(&mut context.link, &[])?;
        context.progress.note("ready to score");
        let mut probed = Instant::now();
        loop {
            context.link.check()?;
            let first = queue.recv_timeout(IDLE_POLL).ok();
            let requests: Vec<_> =
                first.into_iter().chain(queue.try_iter()).filter(|request| !request.is_abandoned()).collect();
            if probed.elapsed() >= PROBE || !(requests.is_empty() || self.partners_have_tables()) {
                self.look_up(&mut context.link, &[])?;
                probed = Instant::now();
            }
            let answers = self.answer(context, scorer, &requests)?;
            let mut answers = answers.map(Vec::into_iter);
            for request in requests {
                let own = answers.as_mut().map(|all| all.take(request.queries.len()).collect());
                request.respond(own.map_err(|refusal| refusal.clone()));
            }
        }
    }

    /// Returns an answer for each query of these requests, or one refusal for them all if a party has no
    /// table.
    fn answer(
        &mut self,
        context: &mut Context,
        scorer: &mut JointScorer,
        requests: &[ScoreRequest],
    ) -> Result<Result<Vec<Answer>, Refusal>> {
        let (_, Some(table)) = self.table.get() else { return Ok(Err(Refusal::no_table("the label party"))) };
        // No partner is told of an id that another is known to be unable to score.
        if !self.partners_have_tables() {
            return Ok(Err(Refusal::no_table("a partner")));
        }
        let queries = requests.iter().flat_map(|request| &request.queries);
        let rows: Vec<_> = queries.map(|query| self.reader.row(&table, query)).collect();
        let mut answers = Vec::new();
        for rows in rows.iter().flatten().collect::<Vec<_>>().chunks(MAX_IDS) {
            let statuses = self.look_up(&mut context.link, rows)?;
            if !self.partners_have_tables() {
                return Ok(Err(Refusal::no_table("a partner")));
            }
            let with = |wanted| {
                let rows = rows.iter().zip(&statuses).filter(|(_, status)| **status == wanted);
                rows.map(|(row, _)| row.1.clone()).collect::<Vec<_>>()
            };
            let mut joint = self.score(context, scorer, &with(IdStatus::Known))?.into_iter();
            let mut alone = self.score_alone(&context.name(), scorer, &with(IdStatus::Unknown))?.into_iter();
            answers.extend(statuses.into_iter().map(|status| match status {
                IdStatus::Unknown if self.fallback.is_some() => {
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

    /// Asks the partners for these rows' ids, and records the state of their tables.
    fn look_up(&self, link: &mut Link, rows: &[&Row]) -> Result<Vec<IdStatus>> {
        let Lookup { tables, statuses } = lookup::ask(link, &rows.iter().map(|row| row.0).collect())?;
        self.liveness.record(tables);
        Ok(statuses)
    }

    fn partners_have_tables(&self) -> bool {
        self.liveness.health(TableState::Current).unavailable_tables == 0
    }

    /// Scores the rows that every partner has agreed to.
    fn score(
        &mut self,
        context: &mut Context,
        scorer: &mut JointScorer,
        rows: &[Vec<Value>],
    ) -> Result<Vec<Score>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }

        let scored =
            table::with_batch(&self.model.predictor, rows, |batch| scorer.label_party(context, batch))?;
        let mut warnings: Vec<_> =
            rows.iter().map(|row| table::warning(&self.model.predictor.schema, row)).collect();
        doubts::receive(&mut context.link, &mut warnings)?;
        self.scored += rows.len();

        Ok(self.replies(scorer, &scored, warnings, "joint"))
    }

    /// Scores rows with the fallback, if there is one.
    fn score_alone(&mut self, party: &str, scorer: &JointScorer, rows: &[Vec<Value>]) -> Result<Vec<Score>> {
        let Some(fallback) = self.fallback.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(Vec::new());
        };
        let rows: Vec<_> = rows.iter().map(|row| &row[self.model.predictor.schema.len()..]).collect();
        let columns = table::columns(fallback.inputs(), &rows);
        let scored = fallback.score(party, &Vec::from_iter(&columns), &Vec::from_iter(0..rows.len()))?;
        let warnings = rows.iter().map(|row| table::warning(fallback.inputs(), row)).collect();
        self.scored += rows.len();
        Ok(self.replies(scorer, &scored, warnings, "alone"))
    }

    /// Writes the replies of one model. Both give only bands if the joint one does.
    fn replies(
        &self,
        scorer: &JointScorer,
        scored: &Scored,
        warnings: Vec<String>,
        model: &'static str,
    ) -> Vec<Score> {
        let is_shown = !scorer.is_bands_only();
        let reply = |(place, warning): (usize, String)| Score {
            probability: is_shown.then_some(scored.probabilities[place]),
            band: self.model.bands.as_ref().map(|bands| bands.of(scored.probabilities[place])),
            points: scored.points.as_ref().filter(|_| is_shown).map(|points| points[place]),
            reasons: scored.reasons_of(place).filter(|_| is_shown).map(|reasons| reasons.cloned().collect()),
            model: self.fallback.as_ref().map(|_| model),
            warning,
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

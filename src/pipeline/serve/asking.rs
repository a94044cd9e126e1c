//! The label party's side: from requests to rows, and from rows to rounds with the partners.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use verfed_crypto::Id;

use super::line::Scorer;
use super::shelf::{self, Current, Shelf};
use crate::context::Context;
use crate::cross::Cross;
use crate::error::Result;
use crate::job::AlignSettings;
use crate::model::Predictor;
use crate::pipeline::party::Party;
use crate::pipeline::scores;
use crate::scoring::lookup::{self, MAX_IDS, Standing};
use crate::scoring::{self, Batch, doubts};
use crate::service::{self, Answer, Desk, Pulse, Query, Refusal, Reply, Score};
use crate::table::{Column, Decimal, Reading, Schema, Value};
use crate::words::{count, quoted, suggestion};

/// How soon an idle party notices that a partner has gone.
const IDLE_POLL: Duration = Duration::from_millis(50);

/// Requests that have timed out stay in the queue while a partner stalls.
const MAX_QUEUED: usize = 1024;

type Errand = (Vec<Query>, Reply);
/// An id, and the values of the model's inputs.
type Row = (Id, Vec<Value>);

pub(super) struct Asking {
    predictor: Arc<Predictor>,
    shelf: Current,
    reasons: Vec<String>,
    missing: Vec<String>,
    decimal: Option<Decimal>,
    align: AlignSettings,
    id_parts: usize,
    /// The inputs that a request cannot replace, and why.
    fixed: HashMap<String, &'static str>,
    /// Each session has its own queue, so that its end fails every request in it, and later ones at once.
    queue: Arc<Mutex<SyncSender<Errand>>>,
    pulse: Pulse,
    scored: usize,
}

impl Asking {
    pub fn new(party: &Party, predictor: &Arc<Predictor>, shelf: &Current) -> (Self, Desk) {
        let crossed = predictor.part.crosses().iter().map(|cross| &cross.factor.name);
        let crossed = crossed.map(|name| {
            (name.clone(), "is crossed with a partner's column, which two of its values would give away")
        });
        let is_protected = |name: &&String| {
            party.private.embeddings.keys().any(|list| name.starts_with(&format!("{list}[")))
        };
        let protected = predictor.inputs().map(|input| &input.name).filter(is_protected);
        let asking = Self {
            predictor: predictor.clone(),
            shelf: shelf.clone(),
            reasons: scores::reasons(party, predictor),
            missing: party.private.missing.clone(),
            decimal: party.private.decimal,
            align: party.job.agreement.align.clone(),
            id_parts: party.private.id.len(),
            fixed: crossed
                .chain(protected.map(|name| (name.clone(), "is clipped under `embeddings`")))
                .collect(),
            queue: Arc::new(Mutex::new(sync_channel(0).0)),
            pulse: Pulse::default(),
            scored: 0,
        };
        let queue = asking.queue.clone();
        let submit = move |queries, reply| {
            drop(queue.lock().unwrap_or_else(PoisonError::into_inner).try_send((queries, reply)))
        };
        let desk = Desk { submit: Box::new(submit), pulse: asking.pulse.clone() };
        (asking, desk)
    }

    /// All that has queued up during one round goes into the next.
    fn rounds(&mut self, context: &mut Context, cross: &mut Cross, queue: Receiver<Errand>) -> Result<()> {
        loop {
            context.link.check()?;
            self.pulse.beat();
            let first = queue.recv_timeout(IDLE_POLL).ok();
            let errands: Vec<_> =
                first.into_iter().chain(queue.try_iter()).filter(|errand| !errand.1.is_closed()).collect();
            let (shelf, queries) = (self.shelf.get(), errands.iter().flat_map(|errand| &errand.0));
            let rows: Vec<_> = queries.map(|query| self.row(&shelf, query)).collect();
            let mut scored = Vec::new();
            for rows in rows.iter().flatten().collect::<Vec<_>>().chunks(MAX_IDS) {
                scored.extend(self.score(context, cross, rows)?);
            }
            let mut scored = scored.into_iter();
            let mut answers =
                rows.into_iter().map(|row| row.and_then(|_| scored.next().expect("each row has an answer")));
            for (queries, reply) in errands {
                // A client that has left needs no answer.
                reply.send(answers.by_ref().take(queries.len()).collect()).ok();
            }
        }
    }

    fn score(&mut self, context: &mut Context, cross: &mut Cross, rows: &[&Row]) -> Result<Vec<Answer>> {
        let standings = lookup::ask(&mut context.link, &rows.iter().map(|row| row.0).collect())?;
        let known = rows.iter().zip(&standings).filter(|(_, standing)| **standing == Standing::Known);
        let known: Vec<_> = known.map(|(row, _)| row.1.clone()).collect();
        let columns = shelf::columns(&self.predictor, &known);
        let batch = Batch {
            predictor: &self.predictor,
            columns: &columns.iter().collect::<Vec<_>>(),
            rows: &(0..known.len()).collect::<Vec<_>>(),
        };
        let (probabilities, cards) = scoring::label_party(context, cross, batch)?;
        let mut warnings: Vec<_> = known.iter().map(|row| shelf::warning(&self.predictor, row)).collect();
        doubts::receive(&mut context.link, &mut warnings)?;
        self.scored += known.len();

        let mut scores = probabilities.into_iter().enumerate().map(|(place, probability)| {
            let card = cards.as_ref().map(|cards| &cards[place]);
            let reasons =
                card.map(|card| card.reasons.iter().map(|&reason| self.reasons[reason].clone()).collect());
            Score {
                probability,
                points: card.map(|card| card.points),
                reasons,
                warning: std::mem::take(&mut warnings[place]),
            }
        });
        let answer = |standing| match standing {
            Standing::Known => Ok(scores.next().expect("each known id has a score")),
            Standing::Unknown => Err(Refusal::new(404, "a partner does not have this id")),
            Standing::Limited => {
                Err(Refusal::new(429, "a partner's `rate_limit` or `max_scored_rows` has been reached"))
            }
        };
        Ok(standings.into_iter().map(answer).collect())
    }

    /// An id that is refused here is never sent.
    fn row(&self, shelf: &Shelf, Query { id, cells }: &Query) -> Result<Row, Refusal> {
        let hash = self.align.id_rules().hash(id).map_err(|why| Refusal::new(400, why))?;
        let Some(id) = hash.filter(|_| id.len() == self.id_parts) else {
            return Err(Refusal::new(400, format!("an id has {}, none empty", count(self.id_parts, "part"))));
        };
        let stored = match shelf.rows.get(&id) {
            Some((_, None)) => return Err(Refusal::new(404, "this id has no consent")),
            None if cells.is_empty() => {
                return Err(Refusal::new(404, "the label party does not have this id"));
            }
            stored => stored.and_then(|&(_, place)| place),
        };
        let unusable = |name: &str, why: &str| Refusal::new(422, format!("{} {why}", quoted(name)));
        if let Some(name) = cells.keys().find(|name| !shelf.names.contains(*name)) {
            return Err(unusable(
                name,
                &format!("is not a column; {}", suggestion(name, &Vec::from_iter(&shelf.names))),
            ));
        }
        let value = |(input, column): (&Schema, &Column)| match cells.get(&column.name) {
            Some(_) if self.fixed.contains_key(&input.name) => Err(unusable(
                &column.name,
                &format!("cannot be given in a request: it {}", self.fixed[&input.name]),
            )),
            Some(cell) => input
                .value(service::cell(cell), Reading { missing: &self.missing, decimal: self.decimal })
                .map_err(|why| unusable(&column.name, &why)),
            None => stored
                .map(|row| column.values.get(row))
                .ok_or_else(|| unusable(&column.name, "must be given, since this id has no stored row")),
        };
        Ok((id, self.predictor.schema.iter().zip(&shelf.columns).map(value).collect::<Result<_, _>>()?))
    }
}

impl Scorer for Asking {
    fn session(&mut self, context: &mut Context, cross: &mut Cross) -> Result<()> {
        let (sender, queue) = sync_channel(MAX_QUEUED);
        *self.queue.lock().unwrap_or_else(PoisonError::into_inner) = sender;
        self.pulse.beat();
        context.progress.note("ready to score");
        let ended = self.rounds(context, cross, queue);
        self.pulse.stop();
        ended
    }

    fn rows_scored(&self) -> usize {
        self.scored
    }
}

//! Whether the partners of one model are answering, and what they last said of their tables.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use verfed_core::{Error, PartyId, Roster};
use verfed_net::{Link, MODELS_RULE, Monitor};
use verfed_protocols::scoring::lookup::{TableState, TableStatus};

use super::http::{DEADLINE, Health, Outage, TableHealth};
use super::table::SharedTable;

/// How long a partner's refusal is still reported once the next attempt is due. A refusal that stands is
/// repeated by then.
const REFUSAL_LASTS: Duration = Duration::from_secs(5);

/// The state of one model's link, shared with the HTTP thread.
pub struct Liveness {
    roster: Roster,
    model: String,
    table: SharedTable,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    link: Option<Monitor>,
    /// The partners' last reply. It expires, since a partner can stay connected and never answer.
    reply: Option<(Instant, Vec<TableStatus>)>,
    /// The last refusal: until when it stands, by whom, and by which rule.
    refusal: Option<(Instant, PartyId, String)>,
}

impl Liveness {
    pub fn new(roster: Roster, model: String, table: SharedTable) -> Self {
        Self { roster, model, table, state: Mutex::default() }
    }

    /// Follows the link of a new session.
    pub fn follow(&self, link: &Link) {
        let state = &mut *self.state.lock();
        (state.link, state.reply) = (Some(Monitor::of(link)), None);
    }

    /// Records that every partner has just replied.
    pub fn record(&self, tables: Vec<TableStatus>) {
        let state = &mut *self.state.lock();
        (state.reply, state.refusal) = (Some((Instant::now(), tables)), None);
    }

    /// Records that the session has failed, and that another follows after a pause.
    pub fn fail(&self, error: &Error, pause: Duration) {
        let state = &mut *self.state.lock();
        let party = state.link.as_ref().and_then(Monitor::awaited);
        (state.reply, state.refusal) = (
            None,
            party
                .zip(error.rule())
                .map(|(party, rule)| (Instant::now() + pause + REFUSAL_LASTS, party, rule.into())),
        );
    }

    pub fn health(&self) -> Health {
        let state = &*self.state.lock();
        let is_whole = state.link.as_ref().is_some_and(|link| link.failed().is_none());
        let reply = state.reply.as_ref().filter(|reply| is_whole && reply.0.elapsed() < DEADLINE);
        let partners = self
            .roster
            .feature_parties()
            .into_iter()
            .zip(reply.iter().flat_map(|reply| reply.1.iter().copied()));
        let describe = |(party, TableStatus { state, age })| TableHealth {
            party: self.roster.name(party).into(),
            state: state.into(),
            age_seconds: (state != TableState::Unavailable).then_some(age),
        };
        Health {
            model_id: self.model.clone(),
            tables: [(self.roster.label_party(), self.table.status().0)]
                .into_iter()
                .chain(partners)
                .map(describe)
                .collect(),
            outage: reply.is_none().then(|| self.outage(state)),
        }
    }

    /// Names the partner that holds the service up. An error's own words are left out, since they may have
    /// addresses.
    fn outage(&self, state: &State) -> Outage {
        let awaited =
            state.link.as_ref().and_then(Monitor::awaited).unwrap_or(self.roster.feature_parties()[0]);
        let (party, cause) = match state.refusal.as_ref().filter(|refusal| Instant::now() < refusal.0) {
            Some((_, party, rule)) if rule == MODELS_RULE => {
                (*party, format!("lacks the model {}", self.model))
            }
            Some((_, party, rule)) => (*party, format!("refuses by its rule `{rule}`")),
            None => (awaited, "is not connected, or does not answer".into()),
        };
        Outage { party: self.roster.name(party).into(), cause }
    }
}

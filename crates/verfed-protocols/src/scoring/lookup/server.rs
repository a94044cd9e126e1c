//! A feature party's side of lookups.

use std::sync::Arc;
use std::time::{Duration, Instant};

use verfed_core::Result;
use verfed_crypto::Id;
use verfed_crypto::oprf::Key;
use verfed_net::Link;

use super::messages::{
    CHOSEN, EVALUATIONS, Evaluations, ID_STATUSES, IdStatus, LOOKUP, MAX_IDS, Request, Step, TableState,
    TableStatus, known,
};
use crate::context::Context;
use crate::lists::{BlindList, KeyedList, Piece, Update};
use crate::pairwise_masks::IdMasks;

/// How long a list stays in use once there is a newer one, however slowly the label party fetches that.
const MAX_SUPERSEDED: Duration = Duration::from_secs(600);

/// The list of the rows that a party can score.
pub enum List {
    Known(KeyedList),
    Blind(BlindList),
}

/// How many of a round's tests a party's limits allow, and the status of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admitted {
    pub tests: usize,
    pub limit: Option<IdStatus>,
}

/// What the party must act on.
pub enum Event {
    /// Tests have been answered.
    Tested(Admitted),
    /// These of the tested ids are in every list. Unless there is none, [`Server::reply`] must follow.
    Named(Vec<Id>),
    /// The label party wants another connection.
    Connect,
}

/// The list that the label party has, and the one on its way, for as long as a connection lasts.
#[derive(Default)]
pub struct Server {
    current: Option<Arc<List>>,
    /// When a list newer than `current` was first seen.
    superseded: Option<Instant>,
    sending: Option<Sending>,
    /// The most ids that may be named next.
    tested: usize,
}

struct Sending {
    list: Option<Arc<List>>,
    /// Whether the table has been out of service since sending began, so that this list must not be used.
    is_withdrawn: bool,
    update: Update,
    masks: IdMasks,
    nonce: [u8; 16],
}

impl List {
    /// Returns when its key was drawn, in Unix time.
    pub fn made(&self) -> i64 {
        match self {
            Self::Known(list) => list.made,
            Self::Blind(list) => list.made,
        }
    }

    fn key(&self) -> &Key {
        match self {
            Self::Known(list) => &list.key,
            Self::Blind(list) => &list.key,
        }
    }
}

impl Server {
    /// Answers until there is something to act on. `newest` gives the table's status and its list. `admit`
    /// applies the limits to so many tests, before any is answered.
    pub fn next(
        &mut self,
        context: &mut Context,
        newest: impl Fn() -> (TableStatus, Option<Arc<List>>),
        mut admit: impl FnMut(&mut Context, usize) -> Result<Admitted>,
    ) -> Result<Event> {
        let label = context.link.roster().label_party();
        loop {
            let (step, blinded) = match context.link.receive(label, LOOKUP)? {
                Request::Connect => return Ok(Event::Connect),
                Request::Tests(step, blinded) if blinded.len() <= MAX_IDS => (step, blinded),
                Request::Names(ids) if ids.len() <= std::mem::take(&mut self.tested) => {
                    return Ok(Event::Named(ids));
                }
                _ => {
                    return Err(context
                        .link
                        .violation(label, "more ids than a round has, or than were tested"));
                }
            };
            let (mut table, list) = newest();
            let piece = self.advance(context, step, &list);
            let (admitted, evaluated) = match self.current.as_deref() {
                Some(current) if !blinded.is_empty() => {
                    let admitted = admit(context, blinded.len())?;
                    self.tested = if matches!(current, List::Known(_)) { admitted.tests } else { 0 };
                    let evaluated = current.key().evaluate_blinded(&blinded[..admitted.tests]);
                    (
                        Some(admitted),
                        evaluated.ok_or_else(|| {
                            context.link.violation(label, "a blinded id that is not in the group")
                        })?,
                    )
                }
                _ => (None, Vec::new()),
            };
            if self.current.is_none() {
                table.state = TableState::Unavailable;
            }
            let has_news = list
                .is_some_and(|list| self.current.as_ref().is_none_or(|current| !Arc::ptr_eq(current, &list)));
            self.superseded = has_news
                .then(|| self.superseded.filter(|_| step != Step::Switch).unwrap_or_else(Instant::now));
            let rest = admitted.and_then(|admitted| admitted.limit).unwrap_or(IdStatus::Unknown);
            context.link.send(
                label,
                EVALUATIONS,
                &Evaluations { table, has_news, piece, evaluated, rest },
            )?;
            if let Some(admitted) = admitted {
                return Ok(Event::Tested(admitted));
            }
        }
    }

    /// Says which of the named ids this party will score, and returns whether each is to be scored.
    pub fn reply(link: &mut Link, statuses: Vec<IdStatus>) -> Result<Vec<bool>> {
        let (label, own) = (link.roster().label_party(), known(&statuses));
        link.send(label, ID_STATUSES, &statuses)?;
        if link.roster().feature_parties().len() == 1 {
            return Ok(own);
        }
        let chosen = link.receive(label, CHOSEN)?;
        if chosen.len() != own.len() || chosen.iter().zip(own).any(|(&chosen, known)| chosen && !known) {
            return Err(link.violation(label, "a choice of ids that this party does not score"));
        }
        Ok(chosen)
    }

    /// Takes a step with the lists, and returns the piece to send. A list goes out of use with its table.
    fn advance(&mut self, context: &mut Context, step: Step, newest: &Option<Arc<List>>) -> Option<Piece> {
        if self.superseded.is_some_and(|since| since.elapsed() > MAX_SUPERSEDED) {
            self.current = None;
        }
        if newest.is_none() {
            self.current = None;
            self.sending.iter_mut().for_each(|sending| sending.is_withdrawn = true);
        }
        match step {
            Step::Keep => return None,
            Step::Switch => {
                self.current = self
                    .sending
                    .take()
                    .filter(|sending| !sending.is_withdrawn)
                    .and_then(|sending| sending.list)
            }
            Step::Begin => {
                let update = match (self.current.as_deref(), newest.as_deref()) {
                    (Some(List::Known(old)), Some(List::Known(new))) if old.seed == new.seed => {
                        Update::between(&old.tags, &new.tags)
                    }
                    (_, Some(List::Known(new))) => Update::whole(new.tags.clone()),
                    (_, Some(List::Blind(new))) => Update::whole(new.tags()),
                    (_, None) => Update::whole(Vec::new()),
                };
                let (masks, nonce) = (context.masks.by_id(), context.rng.bytes());
                self.sending =
                    Some(Sending { list: newest.clone(), is_withdrawn: false, update, masks, nonce });
            }
            Step::Continue => {}
        }
        let Sending { list, update, masks, nonce, .. } = self.sending.as_mut()?;
        update.next_piece(*nonce, |index| match list.as_deref() {
            Some(List::Blind(list)) => list.encrypted(index, masks, nonce),
            _ => Vec::new(),
        })
    }
}

//! The label party's side of lookups.

use verfed_core::{PartyId, Result};
use verfed_crypto::Id;
use verfed_crypto::ecdh::Point;
use verfed_crypto::oprf::Blinds;
use verfed_data::bands::Lookup;
use verfed_net::Link;

use super::messages::{
    CHOSEN, EVALUATIONS, Evaluations, ID_STATUSES, IdStatus, LOOKUP, Request, Step, TableStatus, known,
};
use crate::context::Context;
use crate::lists::{self, PartialUpdate, TagList};

/// The partners' lists, for as long as a connection lasts.
pub struct Client {
    kind: Lookup,
    partners: Vec<Partner>,
    step: Step,
}

struct Partner {
    id: PartyId,
    /// The bytes of each of its entries.
    width: usize,
    list: TagList,
    arriving: PartialUpdate,
    table: TableStatus,
}

/// What the label party learns from a round.
pub struct Found {
    /// Each id's worst status at any partner. The known ones are scored next.
    pub statuses: Vec<IdStatus>,
    /// In a blind lookup, each partner's entries for the known ids.
    pub entries: Vec<Vec<Vec<u8>>>,
}

impl Client {
    /// Starts with no lists. `width` gives the bytes of a partner's entries in a blind lookup.
    pub fn new(link: &Link, kind: Lookup, width: impl Fn(PartyId) -> usize) -> Self {
        let partner = |id| Partner {
            id,
            width: if kind == Lookup::Blind { width(id) } else { 0 },
            list: TagList::default(),
            arriving: PartialUpdate::default(),
            table: TableStatus::default(),
        };
        Self {
            kind,
            partners: link.roster().feature_parties().into_iter().map(partner).collect(),
            step: Step::Begin,
        }
    }

    /// Tells whether newer lists are on their way. Each round brings a piece of them.
    pub fn is_fetching(&self) -> bool {
        self.step != Step::Keep
    }

    /// Lists what each partner last said of its table.
    pub fn tables(&self) -> Vec<TableStatus> {
        self.partners.iter().map(|partner| partner.table).collect()
    }

    /// Asks the partners for another connection, beside this one.
    pub fn ask_to_connect(link: &mut Link) -> Result<()> {
        link.broadcast(LOOKUP, &Request::Connect)
    }

    /// Runs a round for up to [`MAX_IDS`](super::MAX_IDS) ids.
    pub fn look_up(&mut self, Context { link, rng, .. }: &mut Context, ids: &[Id]) -> Result<Found> {
        let (blinds, blinded) = Blinds::new(ids, rng);
        let replies = self.exchange(link, blinded)?;
        self.take_small_changes(link)?;

        let (mut statuses, mut entries) = (vec![IdStatus::Known; ids.len()], Vec::new());
        for (partner, Evaluations { evaluated, rest, .. }) in self.partners.iter().zip(replies) {
            let outputs = blinds
                .finalize(ids, &evaluated)
                .ok_or_else(|| link.violation(partner.id, "an evaluation that is not in the group"))?;
            let found: Vec<_> = outputs.iter().map(|output| partner.list.find(output)).collect();
            for (place, status) in statuses.iter_mut().enumerate() {
                *status = (*status).max(match found.get(place) {
                    Some(Some(_)) => IdStatus::Known,
                    Some(None) => IdStatus::Unknown,
                    None => rest.max(IdStatus::Unknown),
                });
            }
            entries.push(found);
        }
        if self.kind == Lookup::Known && !ids.is_empty() {
            self.name(link, ids, &mut statuses)?;
        }
        let of_known = |found: Vec<Option<_>>| {
            found
                .into_iter()
                .zip(known(&statuses))
                .filter_map(|(entry, is_known)| entry.filter(|_| is_known))
                .collect()
        };
        Ok(Found { entries: entries.into_iter().map(of_known).collect(), statuses })
    }

    /// Fetches at once any changes that fit in one piece, so that an id that has just left a list is not
    /// named.
    fn take_small_changes(&mut self, link: &mut Link) -> Result<()> {
        if self.kind == Lookup::Known && self.step == Step::Begin {
            self.exchange(link, Vec::new())?;
            // A list that is sent whole may have a different key from the one that answered this round's
            // tests.
            if self.step == Step::Switch && self.partners.iter().all(|partner| !partner.arriving.is_whole) {
                self.exchange(link, Vec::new())?;
            }
        }
        Ok(())
    }

    /// Sends the tests, takes the next step with the lists, and returns each partner's reply.
    fn exchange(&mut self, link: &mut Link, blinded: Vec<Point>) -> Result<Vec<Evaluations>> {
        let (step, tests, mut replies) = (self.step, blinded.len(), Vec::new());
        link.broadcast(LOOKUP, &Request::Tests(step, blinded))?;
        for partner in &mut self.partners {
            let mut reply = link.receive(partner.id, EVALUATIONS)?;
            let is_due = matches!(step, Step::Begin | Step::Continue) && !partner.arriving.is_complete;
            let taken = match reply.piece.take() {
                _ if reply.evaluated.len() > tests => Err("more evaluations than there were tests"),
                Some(piece) if is_due => {
                    partner.arriving.add(piece, partner.width, [partner.list.tags.len(), lists::MAX_IDS])
                }
                None if step == Step::Switch => {
                    std::mem::take(&mut partner.arriving).apply(&mut partner.list)
                }
                None if !is_due => Ok(()),
                _ => Err("a piece of its list out of turn"),
            };
            taken.map_err(|what| link.violation(partner.id, what))?;
            partner.table = reply.table;
            replies.push(reply);
        }
        self.step = match step {
            Step::Keep | Step::Switch if replies.iter().any(|reply| reply.has_news) => Step::Begin,
            Step::Keep | Step::Switch => Step::Keep,
            _ if self.partners.iter().all(|partner| partner.arriving.is_complete) => Step::Switch,
            _ => Step::Continue,
        };
        Ok(replies)
    }

    /// Names the ids that are in every list. A partner may still refuse one, by its newest table or its limit
    /// on one id.
    fn name(&self, link: &mut Link, ids: &[Id], statuses: &mut [IdStatus]) -> Result<()> {
        let (named, mut worst): (Vec<Id>, Vec<_>) =
            ids.iter().zip(statuses).filter(|(_, status)| **status == IdStatus::Known).unzip();
        link.broadcast(LOOKUP, &Request::Names(named))?;
        if worst.is_empty() {
            return Ok(());
        }
        for partner in &self.partners {
            let standings = link.receive(partner.id, ID_STATUSES)?;
            if standings.len() != worst.len() {
                return Err(link.violation(partner.id, "standings of other ids than were named"));
            }
            worst.iter_mut().zip(standings).for_each(|(worst, status)| **worst = status.max(**worst));
        }
        if self.partners.len() > 1 {
            link.broadcast(CHOSEN, &known(&Vec::from_iter(worst.into_iter().map(|status| *status))))?;
        }
        Ok(())
    }
}

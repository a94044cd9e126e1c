//! Agreeing on the rows of one round of online scoring. It takes the place of alignment.
//!
//! ```text
//! label → features   asked ids   hashed as for alignment, which hides no id that can be guessed
//! features → label   standings   the state of its table, and for each id: known, unknown, or past a limit
//! label → features   chosen      with several feature parties: the ids that all will score
//! ```
//!
//! If any id is chosen, scoring follows. With one feature party it follows at once, so a request costs one
//! round trip. A round without ids only asks for the state of the tables.

use serde::{Deserialize, Serialize};
use verfed_core::Result;
use verfed_crypto::Id;
use verfed_net::{Link, Message};

/// The most ids in one round, which is as many as fit a message.
pub const MAX_IDS: usize = 4000;

const ASKED_IDS: Message<Vec<Id>> = Message::new("asked ids");
const STANDINGS: Message<(TableState, Vec<IdStatus>)> = Message::new("standings");
const CHOSEN: Message<Vec<bool>> = Message::new("chosen");

/// A feature party's answer about one id, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum IdStatus {
    Known,
    Unknown,
    /// The party has the id, and has scored it as often as it will today.
    ScoredTooOften {
        seconds_left: u32,
    },
    RateLimited,
    DailyQuotaSpent {
        seconds_left: u32,
    },
    TotalQuotaSpent,
}

/// Whether a party serves the rows that are in its file.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum TableState {
    Current,
    /// It serves the earlier rows, because its file has a fault.
    Stale,
    /// It serves no rows, and calls every id unknown.
    Unavailable,
}

/// What the label party learns from a round.
pub struct Lookup {
    /// The state of each partner's table.
    pub tables: Vec<TableState>,
    /// Each id's worst status at any partner. The known ones are scored next.
    pub statuses: Vec<IdStatus>,
}

/// Asks every feature party for these ids.
pub fn ask(link: &mut Link, ids: &Vec<Id>) -> Result<Lookup> {
    let (mut tables, mut worst) = (Vec::new(), vec![IdStatus::Known; ids.len()]);
    link.broadcast(ASKED_IDS, ids)?;
    for partner in link.roster().feature_parties() {
        let (table, statuses) = link.receive(partner, STANDINGS)?;
        if statuses.len() != ids.len() {
            return Err(link.violation(partner, "standings of other ids than were asked for"));
        }
        if table == TableState::Unavailable && statuses.contains(&IdStatus::Known) {
            return Err(link.violation(partner, "a known id, though it has no table"));
        }
        tables.push(table);
        for (worst, status) in worst.iter_mut().zip(statuses) {
            *worst = status.max(*worst);
        }
    }
    if tables.len() > 1 {
        link.broadcast(CHOSEN, &known(&worst))?;
    }
    Ok(Lookup { tables, statuses: worst })
}

/// Waits for the label party's next round.
pub fn receive_ids(link: &mut Link) -> Result<Vec<Id>> {
    link.receive(link.roster().label_party(), ASKED_IDS)
}

/// Sends a feature party's answer, and returns whether each id is to be scored.
pub fn reply(link: &mut Link, table: TableState, statuses: Vec<IdStatus>) -> Result<Vec<bool>> {
    let (label, own) = (link.roster().label_party(), known(&statuses));
    link.send(label, STANDINGS, &(table, statuses))?;
    if link.roster().feature_parties().len() == 1 {
        return Ok(own);
    }
    let chosen = link.receive(label, CHOSEN)?;
    if chosen.len() != own.len() || chosen.iter().zip(own).any(|(&chosen, known)| chosen && !known) {
        return Err(link.violation(label, "a choice of ids that this party does not score"));
    }
    Ok(chosen)
}

fn known(statuses: &[IdStatus]) -> Vec<bool> {
    statuses.iter().map(|&status| status == IdStatus::Known).collect()
}

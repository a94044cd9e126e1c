//! Agreeing on the rows of one round of online scoring. It takes the place of alignment.
//!
//! ```text
//! label → features   asked ids   hashed as for alignment, which hides no id that can be guessed
//! features → label   standings   for each id: known, unknown, or past this party's limits
//! label → features   chosen      with several feature parties: the ids that all will score
//! ```
//!
//! With one feature party its scores follow at once, so a request costs one round trip.

use serde::{Deserialize, Serialize};
use verfed_crypto::Id;

use crate::error::Result;
use crate::link::{Link, Message};

/// In one round. So many fit a message.
pub const MAX_IDS: usize = 4000;

const ASKED_IDS: Message<Vec<Id>> = Message::new("asked ids");
const STANDINGS: Message<Vec<Standing>> = Message::new("standings");
const CHOSEN: Message<Vec<bool>> = Message::new("chosen");

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Known,
    Unknown,
    Limited,
}

/// Each id's worst standing. The known ones are scored next.
pub fn ask(link: &mut Link, ids: &Vec<Id>) -> Result<Vec<Standing>> {
    let (partners, mut worst) = (link.roster().feature_parties(), vec![Standing::Known; ids.len()]);
    link.announce(ASKED_IDS, ids)?;
    for &partner in &partners {
        let theirs = link.receive(partner, STANDINGS)?;
        if theirs.len() != ids.len() {
            return Err(link.violation(partner, "standings of other ids than were asked for"));
        }
        worst.iter_mut().zip(theirs).for_each(|(worst, standing)| *worst = standing.max(*worst));
    }
    if partners.len() > 1 {
        link.announce(CHOSEN, &known(&worst))?;
    }
    Ok(worst)
}

pub fn hear(link: &mut Link) -> Result<Vec<Id>> {
    link.receive(link.roster().label_party(), ASKED_IDS)
}

/// Returns whether each id is to be scored.
pub fn reply(link: &mut Link, standings: &Vec<Standing>) -> Result<Vec<bool>> {
    let (label, own) = (link.roster().label_party(), known(standings));
    link.send(label, STANDINGS, standings)?;
    if link.roster().feature_parties().len() == 1 {
        return Ok(own);
    }
    let chosen = link.receive(label, CHOSEN)?;
    if chosen.len() != own.len() || chosen.iter().zip(own).any(|(&chosen, known)| chosen && !known) {
        return Err(link.violation(label, "a choice of ids that this party does not score"));
    }
    Ok(chosen)
}

fn known(standings: &[Standing]) -> Vec<bool> {
    standings.iter().map(|&standing| standing == Standing::Known).collect()
}

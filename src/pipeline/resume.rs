//! Carrying on from the last checkpoint that every party holds.
//!
//! ```text
//! features → label   checkpoint   the run that began its own, and the steps in it, if its job and data are the same
//! label → features   checkpoint   the same, for the steps that all hold
//! ```

use serde::{Deserialize, Serialize};

use super::party::Party;
use super::trial::Material;
use crate::error::Result;
use crate::job::Terms;
use crate::journal::{self, Journal, Saved};
use crate::link::{Link, Message, RunId};
use crate::words::{count, quoted};

type Offer = Option<(RunId, usize)>;

const CHECKPOINT: Message<Offer> = Message::new("checkpoint");

#[derive(Deserialize, Serialize)]
pub(super) struct Header {
    /// The run that began it, which also names the model.
    pub run: RunId,
    terms: Terms,
    data: [u8; 32],
}

impl Header {
    pub fn new(party: &Party, material: &Material, run: RunId) -> Self {
        Self {
            run,
            terms: party.job.agreement.terms().of_results(),
            data: material.digest(&party.key.secret()),
        }
    }

    pub fn change(&self, now: &Self) -> Option<String> {
        match self.terms.first_difference(&now.terms) {
            Some([key, ..]) => Some(format!("{} has changed", quoted(key))),
            None => (self.data != now.data).then(|| "this party's data has changed".into()),
        }
    }
}

pub(super) fn saved(party: &Party) -> Result<Option<Saved<Header>>> {
    Saved::open(&party.folder.path().join(journal::FILE), &party.key.secret())
}

/// Gives the party its journal, and returns the header of the run that it continues.
pub(super) fn agree(
    party: &mut Party,
    material: &Material,
    saved: Option<Saved<Header>>,
    run: RunId,
) -> Result<Header> {
    let (path, secret) = (party.folder.path().join(journal::FILE), party.key.secret());
    let header = Header::new(party, material, run);
    let obstacle = match &saved {
        None => Some(
            "it is damaged, is of a run that its partners finished, or was made with another key or seed"
                .into(),
        ),
        Some(saved) => saved.header.change(&header),
    };
    let saved = saved.filter(|_| obstacle.is_none());
    let agreed =
        exchange(&mut party.context.link, saved.as_ref().map(|saved| (saved.header.run, saved.steps())))?;

    if let Some((saved, (run, steps))) = saved.zip(agreed.filter(|&(_, steps)| steps > 0)) {
        let (name, steps_done) = (party.name(), count(steps - 1, "more step"));
        party.context.progress.note(format!("{name} resumes after alignment and {steps_done}"));
        party.context.journal = saved.resume(steps)?;
        party.outcome.run = Some(hex::encode(run));
        return Ok(Header { run, ..header });
    }
    if path.exists() {
        let why = obstacle.unwrap_or("the parties hold no step in common".into());
        party.context.progress.warn(format!("starting afresh, and not from the checkpoint: {why}"));
    }
    party.context.journal = Journal::create(&path, &secret, &header)?;
    Ok(header)
}

fn exchange(link: &mut Link, own: Offer) -> Result<Offer> {
    let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
    let common = |a: Offer, b: Offer| a.zip(b).filter(|(a, b)| a.0 == b.0).map(|(a, b)| a.min(b));
    if link.me() != label {
        link.send(label, CHECKPOINT, &own)?;
        return match link.receive(label, CHECKPOINT)? {
            agreed if agreed == common(own, agreed) => Ok(agreed),
            _ => Err(link.violation(label, "a checkpoint that this party does not hold")),
        };
    }
    let agreed = partners
        .iter()
        .try_fold(own, |all, &partner| link.receive(partner, CHECKPOINT).map(|theirs| common(all, theirs)))?;
    link.announce(CHECKPOINT, &agreed).map(|()| agreed)
}

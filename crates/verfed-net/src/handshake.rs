//! The messages that open and close a job.
//!
//! ```text
//! each ⇄ each           version   the wire format, alone so that every release can read it
//! each ⇄ each           terms     the command, the model's id and the agreement
//! coordinator → others  run       a random name for this run
//!    …
//! others → coordinator  done      my outputs are on disk, under temporary names
//! coordinator → others  done      so are everyone's, and mine have their real names
//! each ⇄ coordinator    done      so have mine, and so have everyone's
//! ```

use verfed_core::format::printable;
use verfed_core::{Error, PartyId, Result, refuse};
use verfed_crypto::Prg;

use crate::frame::Frame;
use crate::link::Link;
use crate::message::Message;
use crate::terms::Terms;

/// The random name of one run, which the coordinator draws.
pub type RunId = [u8; 16];

/// Proof that a link has closed, so that nothing done afterwards can reach a peer.
pub struct Closed(pub(crate) ());

/// The version of the messages. Parties with different ones do not talk.
pub const WIRE_FORMAT: u32 = 2;

/// The rule by which a party refuses a run on a model that it lacks.
pub const MODELS_RULE: &str = "models";

const VERSION: Message<u32> = Message::new("version");
const TERMS: Message<Terms> = Message::new("terms");
const RUN: Message<RunId> = Message::new("run");
const DONE: Message<()> = Message::new("done");

/// Checks that every peer means to do the same thing.
pub fn handshake(link: &mut Link, terms: &Terms, rng: &mut Prg) -> Result<RunId> {
    for peer in link.peers() {
        link.send(peer, VERSION, &WIRE_FORMAT)?;
        link.send(peer, TERMS, terms)?;
    }
    for peer in link.peers() {
        let name = link.roster().name(peer).to_owned();
        let theirs = link.early_terms.take().map_or_else(|| receive_terms(link, peer), Ok)?;
        match terms.first_difference(&theirs).map(|difference| difference.map(printable)) {
            Some([key, here, there]) if key == "model" => {
                let why = format!(
                    "the model's parts come from different training runs: {here} here, {there} at {name}"
                );
                return Err(link.shared.fail(peer, Error::own(why).by_rule(MODELS_RULE)));
            }
            Some([key, here, there]) => {
                refuse!("the parties disagree on `{key}`: {here} here, {there} at {name}")
            }
            None => {}
        }
    }
    if !link.is_coordinator() {
        return link.receive(link.coordinator(), RUN);
    }
    let run = rng.bytes();
    for peer in link.peers() {
        link.send(peer, RUN, &run)?;
    }
    Ok(run)
}

/// Reads the coordinator's terms ahead of the [`handshake`], and returns the run of the model that it holds.
pub fn model_at_coordinator(link: &mut Link) -> Result<Option<&str>> {
    let terms = receive_terms(link, link.coordinator())?;
    Ok(link.early_terms.insert(terms).get("model"))
}

/// Runs `commit` once every party has its outputs ready, so that none keeps half of a failed job,
/// and closes once every party has committed. The coordinator commits first, so wherever the link is cut,
/// its files say whether the job counts.
pub fn close(link: &mut Link, commit: impl FnOnce() -> Result<()>) -> Result<Closed> {
    after_all(link, commit)?;
    match after_all(link, || Ok(())) {
        // The coordinator may have finished, and would then never come back.
        Err(error) if error.is_interruption() && !link.is_coordinator() => link.is_unconfirmed = true,
        confirmed => confirmed?,
    }
    link.shared.close(Frame::Bye, link.shared.timeout);
    Ok(Closed(()))
}

fn receive_terms(link: &mut Link, peer: PartyId) -> Result<Terms> {
    match link.receive(peer, VERSION)? {
        WIRE_FORMAT => link.receive(peer, TERMS),
        version => Err(Error::peer(format!(
            "{} speaks wire format {version} and this release speaks {WIRE_FORMAT}; use the same release",
            link.roster().name(peer)
        ))),
    }
}

/// Takes a step once every party has come this far. The others take it only after the coordinator has.
fn after_all(link: &mut Link, step: impl FnOnce() -> Result<()>) -> Result<()> {
    let peers = link.peers();
    if link.is_coordinator() {
        for &peer in &peers {
            link.receive(peer, DONE)?;
        }
        step()?;
        for &peer in &peers {
            link.send(peer, DONE, &())?;
        }
        Ok(())
    } else {
        link.send(peers[0], DONE, &())?;
        link.receive(peers[0], DONE)?;
        step()
    }
}

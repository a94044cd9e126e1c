//! The first and the last words of a job.
//!
//! ```text
//! each ⇄ each     version   the wire format, alone so that every release can read it
//! each ⇄ each     terms     the command, the model's id and the agreement
//! label → others  run       a random name for this run
//!    …
//! others → label  done      my outputs are on disk, under temporary names
//! label → others  done      so are everyone's
//! each ⇄ label    done      the same, once they have their real names
//! ```

use verfed_crypto::Prg;

use super::frame::Frame;
use super::{Link, Meeting, Message};
use crate::error::{Error, Result, refuse};
use crate::job::{Role, Terms};
use crate::words::printable;

const WIRE_FORMAT: u32 = 2;

const VERSION: Message<u32> = Message::new("version");
const TERMS: Message<Terms> = Message::new("terms");
const RUN: Message<RunId> = Message::new("run");
const DONE: Message<()> = Message::new("done");

pub type RunId = [u8; 16];

/// Proof that a link has closed, so that nothing done now can reach a peer.
pub struct Closed(());

/// A link whose meeting is given up never opens.
pub fn forgo(_: Meeting) -> Closed {
    Closed(())
}

/// Checks that every peer means to do the same thing.
pub fn greet(link: &mut Link, terms: &Terms, rng: &mut Prg) -> Result<RunId> {
    for peer in link.peers() {
        link.send(peer, VERSION, &WIRE_FORMAT)?;
        link.send(peer, TERMS, terms)?;
    }
    for peer in link.peers() {
        let name = link.roster().name(peer).to_owned();
        let version = link.receive(peer, VERSION)?;
        if version != WIRE_FORMAT {
            return Err(Error::peer(format!(
                "{name} speaks wire format {version} and this release speaks {WIRE_FORMAT}; use the same release"
            )));
        }
        match terms.first_difference(&link.receive(peer, TERMS)?).map(|difference| difference.map(printable))
        {
            Some([key, here, there]) if key == "model" => {
                refuse!("the model's parts come from different training runs: {here} here, {there} at {name}")
            }
            Some([key, here, there]) => {
                refuse!("the parties disagree on `{key}`: {here} here, {there} at {name}")
            }
            None => {}
        }
    }
    if link.roster().role(link.me()) != Role::Label {
        return link.receive(link.roster().label_party(), RUN);
    }
    let run = rng.bytes();
    link.peers().into_iter().try_for_each(|peer| link.send(peer, RUN, &run)).map(|()| run)
}

/// Runs `commit` once every party has its outputs ready, so that none keeps half of a failed job,
/// and closes once every party has committed.
pub fn finish(link: &mut Link, commit: impl FnOnce() -> Result<()>) -> Result<Closed> {
    wait_for_all(link)?;
    commit()?;
    wait_for_all(link)?;
    link.shared.close(Frame::Bye, link.shared.timeout);
    Ok(Closed(()))
}

fn wait_for_all(link: &mut Link) -> Result<()> {
    let peers = link.peers();
    if link.roster().role(link.me()) == Role::Label {
        peers.iter().try_for_each(|&peer| link.receive(peer, DONE))?;
        peers.iter().try_for_each(|&peer| link.send(peer, DONE, &()))
    } else {
        link.send(peers[0], DONE, &())?;
        link.receive(peers[0], DONE)
    }
}

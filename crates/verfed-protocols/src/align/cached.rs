//! Aligning against a list that the feature party has keyed before, and whose tags the label party has kept.
//!
//! ```text
//! features → label   list offer     whether it keeps a keyed list
//! label → features   held list      a hash of the tags that it has kept, or that it declines
//! features → label   list piece     what has changed since those tags, or else all of them
//! label → features   blinded ids    as RFC 9497 blinds them
//! features → label   keyed ids
//! label → features   common ids     padded with random ones to the length of its own list, and sorted
//! ```

use std::collections::HashSet;

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::oprf::Blinds;
use verfed_crypto::{Hash, Id};
use verfed_net::{Array, Link, Message};

use super::ecdh::{BLINDED_IDS, CHUNK, KEYED_IDS};
use super::plan::Plan;
use crate::context::Context;
use crate::lists::{self, KeyedList, PartialUpdate, Piece, Tag, TagList, Update};

const LIST_OFFER: Message<bool> = Message::new("list offer");
const HELD_LIST: Message<Option<[u8; 32]>> = Message::new("held list");
const LIST_PIECE: Message<Piece> = Message::large("list piece");
const COMMON_IDS: Array<Id> = Array::new("common ids");

/// The fewest ids for which a cached list is worth keeping.
const MIN_IDS: usize = 10_000;
/// The memory to allow for each id of the long list.
const MEMORY_PER_ID: usize = 200;
/// The ids in one parallel task.
const TASK: usize = 256;

/// Offers the feature party's list, if it is the longer one and is worth keeping. Returns the hash of the
/// tags that the label party holds, if that accepts.
pub fn offer(link: &mut Link, plan: &Plan, can_keep: bool, memory: usize) -> Result<Option<[u8; 32]>> {
    let is_offered = can_keep && plan.own_ids >= plan.their_ids[0].max(MIN_IDS) && fits(plan.own_ids, memory);
    link.send(link.coordinator(), LIST_OFFER, &is_offered)?;
    if is_offered { link.receive(link.coordinator(), HELD_LIST) } else { Ok(None) }
}

/// Answers the offer. Returns the tags that `kept` gives, if both agree to use them.
pub fn accept(
    link: &mut Link,
    plan: &Plan,
    memory: usize,
    kept: impl FnOnce() -> TagList,
) -> Result<Option<TagList>> {
    let peer = link.peers()[0];
    if !link.receive(peer, LIST_OFFER)? {
        return Ok(None);
    }
    let list = fits(plan.their_ids[0], memory).then(kept);
    link.send(peer, HELD_LIST, &list.as_ref().map(|list| digest(&list.tags)))?;
    Ok(list)
}

/// Runs the feature party's side, and returns the common ids. `held` is what [`offer`] returned, and
/// `earlier` is the list of the last run.
pub fn keyholder(
    context: &mut Context,
    plan: &Plan,
    held: [u8; 32],
    earlier: &KeyedList,
    list: &KeyedList,
) -> Result<HashSet<Id>> {
    let peer = context.link.coordinator();
    let mut update = if held == digest(&earlier.tags) {
        Update::between(&earlier.tags, &list.tags)
    } else {
        Update::whole(list.tags.clone())
    };
    while let Some(piece) = update.next_piece([0; 16], |_| Vec::new()) {
        context.link.send(peer, LIST_PIECE, &piece)?;
    }
    let theirs = plan.their_ids[0];
    for start in (0..theirs).step_by(CHUNK) {
        let blinded = context.link.receive_array(peer, BLINDED_IDS, CHUNK.min(theirs - start))?;
        let keyed: Option<Vec<_>> = context
            .crypto(|_| blinded.par_chunks(TASK).map(|task| list.key.evaluate_blinded(task)).collect());
        let keyed =
            keyed.ok_or_else(|| context.link.violation(peer, "a blinded id that is not in the group"))?;
        context.link.send_array(peer, KEYED_IDS, &keyed.concat())?;
    }
    Ok(context.link.receive_array(peer, COMMON_IDS, theirs)?.into_iter().filter(|id| list.has(id)).collect())
}

/// Brings the label party's tags up to date, and tells whether they have changed.
pub fn receive_update(link: &mut Link, plan: &Plan, list: &mut TagList) -> Result<bool> {
    let (peer, mut arriving) = (link.peers()[0], PartialUpdate::default());
    while !arriving.is_complete {
        arriving
            .add(link.receive(peer, LIST_PIECE)?, 0, [list.tags.len(), plan.their_ids[0]])
            .map_err(|what| link.violation(peer, what))?;
    }
    let has_changed = !arriving.is_empty();
    arriving.apply(list).map(|()| has_changed).map_err(|what| link.violation(peer, what))
}

/// Runs the rest of the label party's side, and returns the common ids.
pub fn finder(context: &mut Context, list: &TagList, ids: &[Id]) -> Result<HashSet<Id>> {
    let (peer, mut common) = (context.link.peers()[0], Vec::new());
    for (index, chunk) in ids.chunks(CHUNK).enumerate() {
        let (blinds, blinded): (Vec<_>, Vec<_>) = context.crypto(|rng| {
            chunk
                .par_chunks(TASK)
                .zip(rng.forks(chunk.len().div_ceil(TASK)))
                .map(|(task, mut rng)| Blinds::new(task, &mut rng))
                .unzip()
        });
        context.link.send_array(peer, BLINDED_IDS, &blinded.concat())?;
        let keyed = context.link.receive_array(peer, KEYED_IDS, chunk.len())?;
        let tasks = blinds.par_iter().zip(chunk.par_chunks(TASK)).zip(keyed.par_chunks(TASK));
        let outputs: Option<Vec<_>> =
            context.crypto(|_| tasks.map(|((blinds, ids), keyed)| blinds.finalize(ids, keyed)).collect());
        let outputs =
            outputs.ok_or_else(|| context.link.violation(peer, "a keyed id that is not in the group"))?;
        let found = chunk
            .iter()
            .zip(outputs.iter().flatten())
            .filter(|(_, output)| list.tags.binary_search(&lists::tag(output)).is_ok());
        common.extend(found.map(|(&id, _)| id));
        context.progress.advance(((index + 1) * CHUNK) as f64 / ids.len().max(CHUNK) as f64);
    }
    let mut padded = common.clone();
    padded.resize_with(ids.len(), || context.rng.bytes());
    padded.sort_unstable();
    context.link.send_array(peer, COMMON_IDS, &padded)?;
    Ok(common.into_iter().collect())
}

fn fits(ids: usize, memory: usize) -> bool {
    ids <= lists::MAX_IDS.min(memory / MEMORY_PER_ID)
}

fn digest(tags: &[Tag]) -> [u8; 32] {
    Hash::Sha256.of("held list", &[&Vec::from_iter(tags.iter().flat_map(|tag| tag.to_be_bytes()))])
}

//! Aligning one bucket.
//!
//! ```text
//! finder ⇄ keyholder   …               `ot`, `ecdh` or `rsa`, over lists that are padded and shuffled
//! keyholder → finder   tags            one for each place in its list
//! finder → keyholder   matches         a bit for each of those places: whether all parties have its id
//! finder → keyholder   common digest   a hash of the marked ids, so that it cannot mark one that it lacks
//! ```
//!
//! No message's size depends on how many ids the bucket has, or on how many are common.

use rand::seq::SliceRandom;
use verfed_core::{Result, refuse};
use verfed_crypto::{Id, Prg};
use verfed_net::{Array, Link, Message};

use super::pairing::Pairing;
use super::plan::{Plan, bucket_of, counterparts};
use super::settings::AlignProtocol;
use super::{ecdh, ot, rsa, tags};
use crate::context::Context;

const MATCHES: Array<u8> = Array::new("matches");
const COMMON_DIGEST: Message<[u8; 32]> = Message::new("common digest");

/// Finds whether all parties have each of `ids`, which are this party's distinct ids of that bucket, in any
/// order. Nothing is kept from one call to the next.
pub fn align_bucket(context: &mut Context, plan: &Plan, bucket: usize, ids: &[Id]) -> Result<Vec<bool>> {
    debug_assert!(ids.iter().all(|id| bucket_of(id, plan.buckets) == bucket));
    let capacity = plan.capacity(plan.own_ids);
    if ids.len() > capacity {
        refuse!("more ids fell into one bucket than chance allows; set another `align.hash`");
    }
    context.progress.part(bucket, plan.buckets);
    let (list, origins) = padded(ids, capacity, &mut context.rng);
    let pairing = |(peer, &size)| Pairing { peer, hash: plan.hash.function(), theirs: plan.capacity(size) };
    let peers = counterparts(context.link.roster(), context.link.me());
    let pairings: Vec<_> = peers.into_iter().zip(&plan.their_ids).map(pairing).collect();

    let is_finder = is_finder(&context.link, plan);
    let marks = if is_finder {
        finder_side(context, plan, &pairings, &list)?
    } else {
        keyholder_side(context, plan, pairings[0], &list)?
    };
    let mut common = vec![false; capacity];
    for (&origin, mark) in origins.iter().zip(marks) {
        common[origin as usize] = mark;
    }
    common.truncate(ids.len());

    let (link, digest) = (&mut context.link, digest(plan, bucket, ids, &common));
    for Pairing { peer, .. } in pairings {
        if is_finder {
            link.send(peer, COMMON_DIGEST, &digest)?;
        } else if link.receive(peer, COMMON_DIGEST)? != digest {
            return Err(link.violation(peer, "a digest of other common rows than this party found"));
        }
    }
    context.progress.advance(1.0);
    Ok(common)
}

/// Decides whether this party is the finder. A finder learns its overlap with each keyholder, so among
/// several parties it is the coordinator.
fn is_finder(link: &Link, plan: &Plan) -> bool {
    let is_coordinator = link.is_coordinator();
    match plan.protocol {
        _ if link.roster().feature_parties().len() > 1 => is_coordinator,
        // Whoever holds the key could test any id against a tag, so it must never be sent one.
        AlignProtocol::Rsa => !is_coordinator,
        // A finder's id costs several times the traffic of a keyholder's.
        _ => (plan.own_ids, !is_coordinator) < (plan.their_ids[0], is_coordinator),
    }
}

/// Marks the places in `list` whose id every keyholder has, and tells each of them its own.
fn finder_side(context: &mut Context, plan: &Plan, pairings: &[Pairing], list: &[Id]) -> Result<Vec<bool>> {
    let mut places = Vec::new();
    for &pairing in pairings {
        let outputs = match plan.protocol {
            AlignProtocol::Ot => ot::finder(context, pairing, list)?,
            AlignProtocol::Ecdh => ecdh::finder(context, pairing, list)?,
            AlignProtocol::Rsa => rsa::finder(context, pairing, list)?,
        };
        let width = tag_width(&context.link, plan, list.len(), pairing.theirs);
        places.push(tags::look_up(&mut context.link, pairing, width, &outputs)?);
    }
    let common: Vec<_> =
        (0..list.len()).map(|own| places.iter().all(|theirs| theirs[own].is_some())).collect();
    for (pairing, places) in pairings.iter().zip(places) {
        let mut bits = vec![false; pairing.theirs];
        for place in places.iter().zip(&common).filter_map(|(place, &common)| place.filter(|_| common)) {
            bits[place as usize] = true;
        }
        context.link.send_bits(pairing.peer, MATCHES, &bits)?;
    }
    Ok(common)
}

/// Sends the tags of `list`, and receives which of its places are common.
fn keyholder_side(context: &mut Context, plan: &Plan, pairing: Pairing, list: &[Id]) -> Result<Vec<bool>> {
    let outputs = match plan.protocol {
        AlignProtocol::Ot => ot::keyholder(context, pairing, list)?,
        AlignProtocol::Ecdh => ecdh::keyholder(context, pairing, list, ecdh::Replies::InOrder)?,
        AlignProtocol::Rsa => rsa::keyholder(context, pairing, list)?,
    };
    let (width, link) = (tag_width(&context.link, plan, pairing.theirs, list.len()), &mut context.link);
    tags::send(link, pairing.peer, width, &outputs)?;
    link.receive_bits(pairing.peer, MATCHES, list.len())
}

fn tag_width(link: &Link, plan: &Plan, finder_ids: usize, keyholder_ids: usize) -> usize {
    tags::width(plan.buckets * link.roster().feature_parties().len(), finder_ids, keyholder_ids)
}

/// Pads the ids with random ones and shuffles them. Also returns the index that each had, which for padding
/// is past the ids.
fn padded(ids: &[Id], capacity: usize, rng: &mut Prg) -> (Vec<Id>, Vec<u32>) {
    let mut origins: Vec<_> = (0..capacity as u32).collect();
    origins.shuffle(rng);
    (
        origins
            .iter()
            .map(|&origin| ids.get(origin as usize).copied().unwrap_or_else(|| rng.bytes()))
            .collect(),
        origins,
    )
}

fn digest(plan: &Plan, bucket: usize, ids: &[Id], common: &[bool]) -> [u8; 32] {
    let mut ids: Vec<_> = ids.iter().zip(common).filter(|(_, common)| **common).map(|(&id, _)| id).collect();
    ids.sort_unstable_by_key(|&id| u128::from_be_bytes(id));
    plan.hash.function().of("common ids", &[&plan.run, &(bucket as u64).to_le_bytes(), ids.as_flattened()])
}

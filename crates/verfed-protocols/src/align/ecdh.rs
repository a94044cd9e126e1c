//! The oblivious pseudorandom function from commutative blinding (Meadows, 1986; Huberman, Franklin and Hogg,
//! 1999).
//!
//! ```text
//! finder → keyholder   blinded ids   H(x)^α for each of its ids
//! keyholder → finder   keyed ids     each of them raised to β
//! ```
//!
//! The finder takes α off again. The output for an id is a hash of H(x)^β.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use verfed_core::{PartyId, Result};
use verfed_crypto::ecdh::{Blinder, Point};
use verfed_crypto::{Hash, Id};
use verfed_net::Array;

use super::pairing::Pairing;
use crate::context::Context;

pub(super) const BLINDED_IDS: Array<Point> = Array::new("blinded ids");
pub(super) const KEYED_IDS: Array<Point> = Array::new("keyed ids");

pub(super) const CHUNK: usize = 4096;

/// The order in which the keyholder returns the keyed ids.
#[derive(PartialEq)]
pub(super) enum Replies {
    InOrder,
    /// The finder gets its outputs, and cannot tell which belongs to which id.
    Shuffled,
}

pub(super) fn finder(
    context: &mut Context,
    Pairing { peer, hash, .. }: Pairing,
    ids: &[Id],
) -> Result<Vec<u128>> {
    let blinder = Blinder::generate(&mut context.rng);
    for (index, chunk) in ids.chunks(CHUNK).enumerate() {
        let blinded = context.crypto(|_| blinder.blind_ids(hash, chunk));
        context.link.send_array(peer, BLINDED_IDS, &blinded)?;
        context.progress.advance((index * CHUNK) as f64 / (2 * ids.len()) as f64);
    }
    let (inverse, mut outputs) = (blinder.inverse(), Vec::with_capacity(ids.len()));
    for chunk in ids.chunks(CHUNK) {
        let points = receive_and_blind(context, peer, KEYED_IDS, &inverse, chunk.len())?;
        outputs.extend(context.crypto(|_| hashed(hash, &points)));
        context.progress.advance((ids.len() + outputs.len()) as f64 / (2 * ids.len()) as f64);
    }
    Ok(outputs)
}

pub(super) fn keyholder(
    context: &mut Context,
    Pairing { peer, hash, theirs }: Pairing,
    ids: &[Id],
    replies: Replies,
) -> Result<Vec<u128>> {
    let (key, total) = (Blinder::generate(&mut context.rng), (theirs + ids.len()) as f64);
    let mut keyed = Vec::with_capacity(theirs);
    while keyed.len() < theirs {
        keyed.extend(receive_and_blind(context, peer, BLINDED_IDS, &key, CHUNK.min(theirs - keyed.len()))?);
        context.progress.advance(keyed.len() as f64 / total);
    }
    if replies == Replies::Shuffled {
        keyed.shuffle(&mut context.rng);
    }
    for chunk in keyed.chunks(CHUNK) {
        context.link.send_array(peer, KEYED_IDS, chunk)?;
    }
    drop(keyed);
    let mut outputs = Vec::with_capacity(ids.len());
    for chunk in ids.chunks(CHUNK) {
        outputs.extend(context.crypto(|_| hashed(hash, &key.blind_ids(hash, chunk))));
        context.progress.advance((theirs + outputs.len()) as f64 / total);
    }
    Ok(outputs)
}

pub(super) fn traffic(finder_ids: usize) -> usize {
    2 * finder_ids * size_of::<Point>()
}

fn receive_and_blind(
    context: &mut Context,
    peer: PartyId,
    kind: Array<Point>,
    blinder: &Blinder,
    count: usize,
) -> Result<Vec<Point>> {
    let points = context.link.receive_array(peer, kind, count)?;
    let points = context.crypto(|_| blinder.blind_points(&points));
    points.ok_or_else(|| context.link.violation(peer, "a blinded id that is not in the group"))
}

fn hashed(hash: Hash, points: &[Point]) -> Vec<u128> {
    points.par_iter().map(|point| u128::from_le_bytes(hash.short("ecdh tag", &[point]))).collect()
}

//! How many ids two parties have in common, and not which (De Cristofaro, Gasti and Tsudik, CANS 2012).
//!
//! ```text
//! each ⇄ each          set size
//! each ⇄ each          list mark   for a private count: a keyed hash of its whole list
//! finder ⇄ keyholder   …           `ecdh`, with the replies shuffled
//! keyholder → finder   tags
//! finder → keyholder   count
//! ```
//!
//! There are no buckets here: a bucket's own count would disclose something about the few ids in it.
//!
//! For a private count, each party has a public pool of dummy ids. It lists all of the other's pool, a
//! secret number of its own, and random ids in place of the rest. So the count is the true one plus two
//! numbers, of which each party knows one.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use verfed_core::{Epsilon, PartyId, Result};
use verfed_crypto::{Hash, Id, Prg, Secret};
use verfed_net::Message;

use super::pairing::Pairing;
use super::plan::{SetSize, counterparts};
use super::settings::AlignSettings;
use super::{ecdh, tags};
use crate::context::Context;

const LIST_MARK: Message<[u8; 32]> = Message::new("list mark");
const COUNT: Message<usize> = Message::new("count");

/// A bound on the chance that a party's noise is at the end of its range, where it hides nothing.
pub const COUNT_DELTA: f64 = 1e-9;

/// Counts the common ids, with noise if `count_epsilon` is set. Both parties get the same number. The ids
/// must be distinct.
pub fn count(
    context: &mut Context,
    settings: &AlignSettings,
    mut ids: Vec<Id>,
    secret: &Secret,
) -> Result<usize> {
    let (me, hash, own) = (context.link.me(), settings.hash.function(), ids.len());
    let peer = counterparts(context.link.roster(), me)[0];
    let theirs = SetSize::new(own, usize::MAX).swap(context, peer)?.ids;
    let mut pool = 0;
    if let Some(epsilon) = settings.count_epsilon {
        let secret = secret.derive("count").derive(epsilon.get().to_le_bytes());
        let listed = noise(epsilon, &mut noise_generator(context, peer, hash, &mut ids, &secret)?);
        pool = 2 * noise_mean(epsilon);
        let dummy = |owner: PartyId, index: usize| {
            hash.short("dummy", &[&[owner.index() as u8], &(index as u64).to_le_bytes()])
        };
        ids.extend((0..pool).map(|index| dummy(peer, index)));
        ids.extend(
            (0..pool).map(|index| [dummy(me, index), context.rng.bytes()][usize::from(index >= listed)]),
        );
    }
    ids.shuffle(&mut context.rng);

    // The keyholder keeps all of the finder's list to shuffle it, so the finder has the shorter one.
    let pairing = Pairing { peer, hash, theirs: theirs + 2 * pool };
    let found = if (own, me.index()) < (theirs, peer.index()) {
        let (outputs, width) =
            (ecdh::finder(context, pairing, &ids)?, tags::width(1, ids.len(), pairing.theirs));
        drop(ids);
        let found = tags::look_up(&mut context.link, pairing, width, &outputs)?.iter().flatten().count();
        context.link.send(peer, COUNT, &found).map(|()| found)?
    } else {
        let outputs = ecdh::keyholder(context, pairing, &ids, ecdh::Replies::Shuffled)?;
        tags::send(&mut context.link, peer, tags::width(1, pairing.theirs, ids.len()), &outputs)?;
        context.link.receive(peer, COUNT)?
    };
    Ok(found.saturating_sub(pool).min(own.min(theirs)))
}

/// Returns the standard deviation of the two parties' noise together.
pub fn count_noise(epsilon: Epsilon) -> f64 {
    1.0 / (epsilon.get() / 2.0).sinh()
}

/// Draws from the discrete Laplace distribution around [`noise_mean`], cut off at 0 and at twice that.
pub(super) fn noise(epsilon: Epsilon, rng: &mut Prg) -> usize {
    loop {
        let draw = rng.random_range(0..=2 * noise_mean(epsilon));
        if rng.random_bool((-epsilon.get() * draw.abs_diff(noise_mean(epsilon)) as f64).exp()) {
            return draw;
        }
    }
}

/// Seeds this party's noise from both lists. It repeats while they do, so that reruns cannot be averaged. It
/// must change when either does: under the same noise, the difference of two counts would be exact.
fn noise_generator(
    context: &mut Context,
    peer: PartyId,
    hash: Hash,
    ids: &mut [Id],
    secret: &Secret,
) -> Result<Prg> {
    let secret = secret.derive(context.link.roster().name(peer));
    ids.par_sort_unstable_by_key(|&id| u128::from_be_bytes(id));
    let list = hash.of("list", &[ids.as_flattened()]);
    context.link.send(peer, LIST_MARK, &secret.derive("mark").hash(&list))?;
    Ok(secret.derive("noise").derive(list).derive(context.link.receive(peer, LIST_MARK)?).generator())
}

/// Returns the mean of one party's noise, which is also the furthest that a draw can be from it.
fn noise_mean(epsilon: Epsilon) -> usize {
    (-COUNT_DELTA.ln() / epsilon.get()).ceil() as usize
}

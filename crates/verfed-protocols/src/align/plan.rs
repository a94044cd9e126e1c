//! What the parties settle before any bucket.
//!
//! ```text
//! coordinator ⇄ features   set size      how many ids it has, how many it can take in one bucket, and
//!                                        whether they are on a cluster
//! coordinator → features   bucket plan   the number of buckets, and the keys of the order and the pseudonyms
//! ```

use serde::{Deserialize, Serialize};
use verfed_core::{Error, PartyId, Result, Roster, refuse};
use verfed_crypto::{Id, Permutation, Secret};
use verfed_data::table::MAX_ROWS;
use verfed_net::{Message, RunId};

use super::settings::{AlignHash, AlignProtocol, AlignSettings};
use crate::context::Context;

const SET_SIZE: Message<SetSize> = Message::new("set size");
const BUCKET_PLAN: Message<(usize, Keys)> = Message::new("bucket plan");

/// The largest mean size of a bucket. Larger ones save little on their base transfers, and lose more in the
/// processor's caches.
const MAX_BUCKET: usize = 1 << 18;
const MIN_BUCKET: usize = 1 << 10;
/// The most buckets on a cluster, where each is a task and some files.
const MAX_BUCKETS_IN_TURNS: usize = 1 << 13;
/// The memory to allow for each id of a bucket. An id takes up to about 400 bytes, and a bucket may have a
/// quarter of the memory.
const MEMORY_PER_ID: usize = 1600;

/// All that a party needs to align any one bucket. It is plain data, for handing to a worker.
#[derive(Clone, Deserialize, Serialize)]
pub struct Plan {
    pub buckets: usize,
    /// Whether the buckets go in turns, through `relay`.
    pub in_turns: bool,
    pub(super) protocol: AlignProtocol,
    pub(super) hash: AlignHash,
    pub(super) run: RunId,
    pub(super) own_ids: usize,
    /// The number of ids at each of this party's [`counterparts`].
    pub(super) their_ids: Vec<usize>,
    keys: Keys,
}

/// The size of a party's set of ids, and how much of it the party can work on at once.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct SetSize {
    pub(super) ids: usize,
    /// The most ids that a bucket should have on average.
    per_bucket: usize,
    /// Whether its ids are on a cluster.
    pub in_turns: bool,
}

/// The permutations that give a common id its place and its name, the same at every party.
pub struct Naming {
    order: Permutation,
    pseudonyms: Permutation,
}

/// Returns an id's bucket. Each bucket is a range of hashes, so ids that are sorted come bucket by bucket.
pub fn bucket_of(id: &Id, buckets: usize) -> usize {
    (((u128::from_be_bytes(*id) >> 64) * buckets as u128) >> 64) as usize
}

impl Plan {
    /// Exchanges set sizes, and settles on the coordinator's number of buckets and keys.
    pub fn agree(
        context: &mut Context,
        settings: &AlignSettings,
        own: SetSize,
        secret: &Secret,
        run: RunId,
    ) -> Result<Self> {
        let peers = counterparts(context.link.roster(), context.link.me());
        let theirs: Vec<_> = peers.iter().map(|&peer| own.swap(context, peer)).collect::<Result<_>>()?;
        let (coordinator, link) = (context.link.coordinator(), &mut context.link);
        let ids = theirs.iter().fold(own.ids, |most, size| most.max(size.ids));
        let per_bucket = theirs.iter().fold(own.per_bucket, |least, size| least.min(size.per_bucket));
        let needed = ids.div_ceil(per_bucket).max(1);
        let (buckets, keys) = if link.is_coordinator() {
            let plan = (
                needed,
                Keys {
                    order: secret.derive("order").hash(link.roster().holder_names().join(" ").as_bytes()),
                    pseudonyms: context.rng.bytes(),
                },
            );
            for &peer in &peers {
                link.send(peer, BUCKET_PLAN, &plan)?;
            }
            plan
        } else {
            link.receive(coordinator, BUCKET_PLAN)?
        };
        if !(needed..=MAX_ROWS.div_ceil(MIN_BUCKET)).contains(&buckets) {
            return Err(link.violation(coordinator, "a number of buckets that does not fit the sets"));
        }
        let (AlignSettings { protocol, hash, .. }, their_ids) =
            (settings, theirs.iter().map(|size| size.ids).collect());
        let in_turns = own.in_turns || theirs.iter().any(|size| size.in_turns);
        if in_turns && buckets > MAX_BUCKETS_IN_TURNS {
            refuse!("with Spark, lists this long need a larger `memory` at both parties");
        }
        Ok(Self {
            buckets,
            in_turns,
            protocol: *protocol,
            hash: *hash,
            run,
            own_ids: own.ids,
            their_ids,
            keys,
        })
    }

    /// Returns the permutations that order and name the common rows.
    pub fn naming(&self) -> Naming {
        Naming {
            order: Permutation::new(&self.keys.order),
            pseudonyms: Permutation::new(&self.keys.pseudonyms),
        }
    }

    /// Returns the length that each bucket of a set of this size is padded to.
    ///
    /// By Bernstein's inequality a bucket exceeds its mean `μ` by `√(2μL) + L` with probability under `e^−L`.
    /// With this `L`, that is under 2^−40 for all the buckets of 32 parties together.
    pub(super) fn capacity(&self, ids: usize) -> usize {
        let (mean, exponent) = (ids.div_ceil(self.buckets), 33 + self.buckets.ilog2() as usize);
        ids.min(mean + (2 * mean * exponent).isqrt() + 1 + exponent)
    }
}

impl SetSize {
    /// Describes a set of `ids` ids at a party with `memory` bytes to work in.
    pub fn new(ids: usize, memory: usize) -> Self {
        Self { ids, per_bucket: (memory / MEMORY_PER_ID).clamp(MIN_BUCKET, MAX_BUCKET), in_turns: false }
    }

    /// Exchanges set sizes with a peer, and refuses one that is past the limits.
    pub(super) fn swap(self, Context { link, max_ids, .. }: &mut Context, peer: PartyId) -> Result<Self> {
        link.send(peer, SET_SIZE, &self)?;
        let theirs = link.receive(peer, SET_SIZE)?;
        if theirs.ids > MAX_ROWS || theirs.per_bucket < MIN_BUCKET {
            return Err(link.violation(peer, "a set size past the limit"));
        }
        match *max_ids {
            Some(most) if theirs.ids > most => {
                Err(Error::own(format!("the partner brings {} ids, and `max_ids` is {most}", theirs.ids))
                    .by_rule("max_ids"))
            }
            _ => Ok(theirs),
        }
    }
}

impl Naming {
    /// Returns the key that the common rows are sorted by. It says nothing of the order of anyone's file.
    pub fn rank(&self, id: &Id) -> u128 {
        self.order.apply(u128::from_be_bytes(*id))
    }

    /// Returns a row's name in this run, in hexadecimal. Its key is forgotten when the run ends.
    pub fn pseudonym(&self, rank: u128) -> [u8; 32] {
        let mut name = [0; 32];
        hex::encode_to_slice(self.pseudonyms.apply(rank).to_be_bytes(), &mut name)
            .expect("two digits a byte");
        name
    }
}

/// Lists the parties that `me` aligns with.
pub(super) fn counterparts(roster: &Roster, me: PartyId) -> Vec<PartyId> {
    if me == roster.coordinator() { roster.feature_parties() } else { vec![roster.coordinator()] }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Keys {
    /// The key of the order. It is the same in every run of these parties, so that a rerun trains on the same
    /// order.
    order: [u8; 32],
    pseudonyms: [u8; 32],
}

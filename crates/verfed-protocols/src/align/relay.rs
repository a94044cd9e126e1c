//! Aligning all buckets at once, in turns, so that a cluster can work on them side by side.
//!
//! ```text
//! coordinator ⇄ features, in turns   parcel size, parcel   the messages that each bucket can send next
//! ```
//!
//! The messages are those of `bucket`. A turn runs each bucket from its start, with the same
//! generator and on all that it has received. So a turn keeps no state, and one that is run again
//! sends the same bytes and discloses nothing more.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Error, PartyId, Progress, Result, Roster};
use verfed_crypto::{Engine, Id, Secret};
use verfed_net::{Array, Link, Message, Replay};

use super::bucket::align_bucket;
use super::plan::{Plan, counterparts};
use crate::context::Context;

/// The length of the next parcel, and whether its bucket is finished.
const PARCEL_SIZE: Message<(usize, bool)> = Message::new("parcel size");
const PARCEL: Array<u8> = Array::new("parcel");

/// The most turns that any protocol takes.
const MAX_TURNS: usize = 8;
/// Bounds on what any protocol sends for each id, and for a bucket besides.
const MAX_BYTES: (usize, usize) = (300, 1 << 20);

/// All that a worker needs to run a bucket's turns. It is secret, and lasts for one run.
#[derive(Deserialize, Serialize)]
pub struct WorkerSetup {
    pub plan: Plan,
    roster: Roster,
    me: PartyId,
    seed: [u8; 32],
}

/// The result of running one bucket as far as its received messages allow.
pub struct Turn {
    /// The bytes that the bucket has sent in all turns so far.
    pub sent: Vec<u8>,
    /// Whether each id is common, once the bucket is finished.
    pub common: Option<Vec<bool>>,
}

/// The place where a party's buckets are stored and worked on.
pub trait Buckets {
    /// Has every bucket take its next turn.
    fn begin_turn(&mut self) -> Result<()>;
    /// Returns what the bucket has sent up to and in this turn, and whether it is finished.
    fn sent(&mut self, bucket: usize) -> Result<(Vec<u8>, bool)>;
    /// Adds the peer's parcel to what the bucket has received.
    fn deliver(&mut self, bucket: usize, parcel: &[u8]) -> Result<()>;
}

/// Passes the buckets' messages to and from the one peer, in turns, until every bucket is finished.
pub fn relay(context: &mut Context, plan: &Plan, buckets: &mut dyn Buckets) -> Result<()> {
    let Context { link, progress, .. } = context;
    let [peer] = counterparts(link.roster(), link.me())[..] else {
        return Err(Error::own("Spark aligns with one partner; make a job for each pair"));
    };
    let largest =
        (plan.capacity(plan.own_ids) + plan.capacity(plan.their_ids[0])) * MAX_BYTES.0 + MAX_BYTES.1;
    let (mut relayed, mut finished) = (vec![Relayed::default(); plan.buckets], [false; 2]);
    for turn in 0..MAX_TURNS {
        let is_own = (turn % 2 == 0) == (link.me() < peer);
        progress.part(turn, MAX_TURNS);
        if is_own {
            buckets.begin_turn()?;
        }
        finished[turn % 2] = true;
        for (bucket, relayed) in relayed.iter_mut().enumerate() {
            finished[turn % 2] &= if is_own {
                let (sent, finished) = buckets.sent(bucket)?;
                let parcel = relayed
                    .unsent(&sent)
                    .ok_or_else(|| Error::own("a bucket's files changed between two turns"))?;
                link.send(peer, PARCEL_SIZE, &(parcel.len(), finished))?;
                link.send_array(peer, PARCEL, parcel).map(|()| finished)?
            } else {
                let (size, finished) = link.receive(peer, PARCEL_SIZE)?;
                if size > largest {
                    return Err(link.violation(peer, "a parcel past the limit"));
                }
                buckets.deliver(bucket, &link.receive_array(peer, PARCEL, size)?).map(|()| finished)?
            };
            progress.advance((bucket + 1) as f64 / plan.buckets as f64);
        }
        if finished == [true; 2] {
            return Ok(());
        }
    }
    Err(link.violation(peer, "parcels that do not finish the buckets"))
}

impl WorkerSetup {
    pub fn new(context: &mut Context, plan: &Plan) -> Self {
        let Context { link, rng, .. } = context;
        Self { plan: plan.clone(), roster: link.roster().clone(), me: link.me(), seed: rng.bytes() }
    }

    /// Runs one bucket from its start, on all that it has received. `ids` must be the same, in the same
    /// order, in every turn.
    pub fn turn(&self, bucket: usize, ids: &[Id], received: Vec<u8>) -> Result<Turn> {
        // An executor has an environment of its own.
        Engine::from_environment().map_err(Error::own)?;
        // The seed depends on the ids, so that different ids are never sent under the same one-time pads.
        let seed = Secret::new(&self.seed).derive((bucket as u64).to_le_bytes()).derive(ids.as_flattened());
        let link = Link::replaying(self.roster.clone(), self.me, received);
        let mut context = Context::new(link, seed.generator(), Progress::silent());
        let aligned = align_bucket(&mut context, &self.plan, bucket, ids);
        let Replay { sent, ran_out, .. } = context.link.replay.take().expect("the link replays");
        Ok(Turn { sent, common: if ran_out { None } else { Some(aligned?) } })
    }
}

/// What a bucket has sent in earlier turns.
#[derive(Clone, Default)]
struct Relayed {
    length: usize,
    hash: Sha256,
}

impl Relayed {
    /// Returns the rest of `sent`, if it starts with the bytes of the earlier turns.
    fn unsent<'a>(&mut self, sent: &'a [u8]) -> Option<&'a [u8]> {
        let (before, rest) = sent.split_at_checked(self.length)?;
        let is_same = Sha256::digest(before) == self.hash.clone().finalize();
        self.length = sent.len();
        self.hash.update(rest);
        is_same.then_some(rest)
    }
}

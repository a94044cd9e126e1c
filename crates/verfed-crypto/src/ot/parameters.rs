//! What both sides agree on, and the sizes that follow from it.

use std::ops::Range;

use zeroize::Zeroizing;

use super::matrix::TILE;
use crate::lanes::Octet;
use crate::{Engine, Hash};

/// The most ids of one receiver, for which the store's band and the code's 85 bits are sized.
pub const MAX_IDS: usize = 1 << 20;

/// The public choices and sizes that both sides must agree on.
#[derive(Clone, Copy)]
pub struct Parameters {
    pub engine: Engine,
    pub hash: Hash,
    /// The seed of the store's hash functions. It is public, and fresh each time.
    pub seed: [u8; 32],
    pub receiver_ids: usize,
}

/// The neighbouring slots of the store that one id draws on.
pub(super) const BAND: usize = 256;
/// The slots that decoding may read from where a band starts, since it reads four at a time.
pub(super) const REACH: usize = BAND + 4;
/// The rows in one message.
const CHUNK: usize = 1 << 16;

impl Parameters {
    /// Lists the rows of each message of corrections.
    pub fn chunks(receiver_ids: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let slots = slots(receiver_ids);
        (0..slots).step_by(CHUNK).map(move |first| first..slots.min(first + CHUNK))
    }

    /// Reserves room for a matrix with a row for each slot.
    pub(super) fn matrix(&self) -> Zeroizing<Vec<Octet>> {
        Zeroizing::new(Vec::with_capacity(slots(self.receiver_ids)))
    }
}

/// Returns the number of slots in a store for this many ids.
pub(super) fn slots(ids: usize) -> usize {
    (ids + ids / 10 + 1 + REACH).next_multiple_of(TILE)
}

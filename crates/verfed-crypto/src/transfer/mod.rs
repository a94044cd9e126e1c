//! Random oblivious transfers in bulk, against parties that follow the protocol.
//!
//! Both ends keep a pool of correlated transfers. The sender has a secret `Δ` and a key `K` for each, and the
//! receiver a random bit `c` and `K ⊕ c·Δ`. The lowest bit of `Δ` is 1 and that of `K` is 0, so the
//! receiver's lowest bit is `c`. Hashing turns a transfer into two unrelated pads, of which the receiver has
//! the one that `c` picks.
//!
//! A pool is filled by `extension` while few transfers have been asked for, and `silent`ly after that. Each
//! transfer leaves its pool once, and nothing here can be stored.

mod extension;
mod hash;
mod pool;
mod silent;
#[cfg(test)]
mod tests;

use zeroize::Zeroizing;

pub use self::extension::BASE_TRANSFERS;
use self::pool::Pool;
pub use self::pool::Refill;
use crate::base_ot::{self, Offer};
use crate::bits::Bits;
use crate::ecdh::Point;
use crate::{Hash, Prg};

/// The end that gets both pads of each transfer.
pub struct Sender {
    delta: Zeroizing<u128>,
    streams: Vec<Prg>,
    pool: Pool,
}

/// The end that gets a random bit and the pad that it picks.
pub struct Receiver {
    streams: Vec<[Prg; 2]>,
    choices: Prg,
    pool: Pool,
}

impl Sender {
    /// Makes a sender and its answer to the receiver's offer. Returns `None` if the offer is not in the
    /// group.
    pub fn new(offer: &Point, rng: &mut Prg) -> Option<(Self, Vec<Point>)> {
        let delta = Zeroizing::new(u128::from_le_bytes(rng.bytes()) | 1);
        let (keys, choices) =
            base_ot::choose(Hash::Sha256, offer, &[*delta as u64, (*delta >> 64) as u64], rng)?;
        let streams = keys.iter().map(|key| Prg::from_seed(key)).collect();
        Some((Self { delta, streams, pool: Pool::new(offer) }, choices))
    }

    /// Returns the next step towards having `count` transfers, or `None` if it has them. The receiver
    /// works out the same.
    pub fn next_refill(&self, count: usize) -> Option<Refill> {
        self.pool.next_refill(count)
    }

    /// Takes in the receiver's message for a [`Refill::Extension`].
    pub fn extend(&mut self, corrections: &[u64]) {
        self.pool.add_extended(&extension::send(&mut self.streams, *self.delta, corrections));
    }

    /// Makes the message for a [`Refill::Silent`].
    pub fn expand(&mut self, rng: &mut Prg) -> Vec<u64> {
        self.pool.add_silent(|round, out| round.send(*self.delta, rng, out))
    }

    /// Uses up `count` transfers, and returns `words` words of the first and of the second pad of each.
    /// Word `j` of transfer `i` is at `j·count + i`.
    pub fn pads(&mut self, count: usize, words: usize) -> [Vec<u64>; 2] {
        let batch = self.pool.take(count);
        [0, *self.delta].map(|offset| batch.pads(offset, words))
    }
}

impl Receiver {
    /// Makes a receiver from its offer and the sender's answer. Returns `None` if that is not in the group.
    pub fn new(offer: Offer, choices: &[Point], rng: &mut Prg) -> Option<Self> {
        assert_eq!(choices.len(), BASE_TRANSFERS);
        let pool = Pool::new(&offer.point());
        let keys = offer.keys(Hash::Sha256, choices)?;
        let streams = keys.iter().map(|pair| pair.each_ref().map(|key| Prg::from_seed(key))).collect();
        Some(Self { streams, choices: rng.fork(), pool })
    }

    /// Returns the next step towards having `count` transfers, or `None` if it has them.
    pub fn next_refill(&self, count: usize) -> Option<Refill> {
        self.pool.next_refill(count)
    }

    /// Makes the message for a [`Refill::Extension`] of so many transfers.
    pub fn extend(&mut self, count: usize) -> Vec<u64> {
        let (transfers, corrections) = extension::receive(&mut self.streams, &mut self.choices, count);
        self.pool.add_extended(&transfers);
        corrections
    }

    /// Takes in the sender's message for a [`Refill::Silent`]. Any words of the right number will do.
    pub fn expand(&mut self, sums: &[u64]) {
        self.pool.add_silent(|round, out| round.receive(sums, out));
    }

    /// Uses up `count` transfers, and returns their bits and the pads that those pick, as [`Sender::pads`]
    /// lays them out.
    pub fn pads(&mut self, count: usize, words: usize) -> (Bits, Vec<u64>) {
        let batch = self.pool.take(count);
        (batch.lowest_bits(), batch.pads(0, words))
    }
}

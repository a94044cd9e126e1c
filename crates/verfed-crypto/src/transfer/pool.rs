//! The correlated transfers that one end holds, and the schedule by which both ends make more.

use zeroize::Zeroizing;

use super::extension::TILE;
use super::hash::{Permutation, Purpose};
use super::silent::{MESSAGE_WORDS, OUTPUTS, Round, SEEDS};
use crate::Hash;
use crate::bits::Bits;
use crate::ecdh::Point;

/// One step of filling a pool, which takes one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refill {
    /// The receiver sends 16 bytes for each of so many transfers.
    Extension(usize),
    /// The sender sends 346 kB, for about 1,140,000 transfers.
    Silent,
}

/// The most transfers that are made by extension for use. They take about as long as the first silent round.
const MAX_EXTENDED: usize = 4 * SEEDS;
/// The fewest transfers in one extension, so that small requests share a message.
const MIN_EXTENSION: usize = 8 * TILE;
/// The transfers that are hashed under one key.
const RUN: usize = 1024;

/// One end's unused transfers, and the counters that decide how more are made.
pub(super) struct Pool {
    /// A public value that no other pair of ends has.
    salt: u128,
    transfers: Zeroizing<Vec<u128>>,
    /// How many of `transfers` have been taken.
    taken: usize,
    /// The transfers from which the next silent round is made. Empty before the first.
    seeds: Zeroizing<Vec<u128>>,
    extended: usize,
    rounds: u64,
    runs: u64,
}

/// Transfers that have left their pool.
pub(super) struct Batch<'a> {
    transfers: &'a [u128],
    salt: u128,
    first_run: u64,
}

impl Refill {
    /// Returns the length of its message.
    pub fn words(self) -> usize {
        match self {
            Self::Extension(count) => 2 * count - count / 64,
            Self::Silent => MESSAGE_WORDS,
        }
    }
}

impl Pool {
    pub fn new(offer: &Point) -> Self {
        Self {
            salt: u128::from_le_bytes(Hash::Sha256.short("transfer salt", &[offer])),
            transfers: Zeroizing::default(),
            taken: 0,
            seeds: Zeroizing::default(),
            extended: 0,
            rounds: 0,
            runs: 0,
        }
    }

    pub fn next_refill(&self, count: usize) -> Option<Refill> {
        let held = self.transfers.len() - self.taken;
        let missing = count.checked_sub(held).filter(|&missing| missing > 0)?;
        let extension = |count: usize| Refill::Extension(count.max(MIN_EXTENSION).next_multiple_of(TILE));
        Some(match self.rounds {
            0 if self.extended + missing <= MAX_EXTENDED => extension(missing),
            0 if held < SEEDS => extension(SEEDS - held),
            _ => Refill::Silent,
        })
    }

    pub fn add_extended(&mut self, transfers: &[u128]) {
        self.extended += transfers.len();
        self.grow(transfers.len()).copy_from_slice(transfers);
    }

    /// Runs one silent round. It uses up the seeds, and the last of its outputs are the next ones.
    pub fn add_silent<T>(&mut self, expand: impl FnOnce(Round, &mut [u128]) -> T) -> T {
        if self.rounds == 0 {
            self.set_seeds_aside();
        }
        let seeds = std::mem::take(&mut self.seeds);
        let round = Round { seeds: &seeds, salt: self.salt, number: self.rounds };
        let result = expand(round, self.grow(OUTPUTS));
        (self.seeds, self.rounds) = (seeds, self.rounds + 1);
        self.set_seeds_aside();
        result
    }

    pub fn take(&mut self, count: usize) -> Batch<'_> {
        let (first, first_run) = (self.taken, self.runs);
        self.taken += count;
        self.runs += count.div_ceil(RUN) as u64;
        Batch { transfers: &self.transfers[first..self.taken], salt: self.salt, first_run }
    }

    fn set_seeds_aside(&mut self) {
        let kept = self.transfers.len() - SEEDS;
        self.seeds.clear();
        self.seeds.extend(self.transfers.drain(kept..));
    }

    /// Forgets the transfers that were taken, and returns room for `count` more.
    fn grow(&mut self, count: usize) -> &mut [u128] {
        self.transfers.drain(..std::mem::take(&mut self.taken));
        let held = self.transfers.len();
        self.transfers.resize(held + count, 0);
        &mut self.transfers[held..]
    }
}

impl Batch<'_> {
    pub fn lowest_bits(&self) -> Bits {
        let word = |blocks: &[u128]| blocks.iter().rfold(0, |word, &block| word << 1 | block as u64 & 1);
        Bits::from_words(self.transfers.chunks(64).map(word).collect(), self.transfers.len())
    }

    /// Hashes each transfer plus `offset` to so many words, by `π(x) ⊕ x`. Word `j` of transfer `i` is at
    /// `j·count + i`.
    pub fn pads(&self, offset: u128, words: usize) -> Vec<u64> {
        let count = self.transfers.len();
        let (mut pads, mut blocks) = (vec![0; count * words], vec![0; count.min(RUN)]);
        for (part, pads) in pads.chunks_mut(2 * count.max(1)).enumerate() {
            let (lows, highs) = pads.split_at_mut(count);
            for (run, transfers) in self.transfers.chunks(RUN).enumerate() {
                let blocks = &mut blocks[..transfers.len()];
                for (block, transfer) in blocks.iter_mut().zip(transfers) {
                    *block = transfer ^ offset;
                }
                Permutation::new(self.salt, Purpose::Pads, self.first_run + run as u64, part).apply(blocks);
                let hashes =
                    || blocks.iter().zip(transfers).map(|(block, transfer)| block ^ transfer ^ offset);
                for (low, hash) in lows[run * RUN..].iter_mut().zip(hashes()) {
                    *low = hash as u64;
                }
                for (high, hash) in highs.iter_mut().skip(run * RUN).zip(hashes()) {
                    *high = (hash >> 64) as u64;
                }
            }
        }
        pads
    }
}

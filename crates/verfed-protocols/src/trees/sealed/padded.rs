//! Padded sums: a party sends its shares under a [pad](verfed_crypto::lattice::pads), and its peer adds them
//! up in the clear.
//!
//! ```text
//! once          both ways   pad seed        the public matrix of the sender's pads
//! now and then  both ways   cross product   fresh secrets against the peer's hints, left in shares
//! each level    both ways   padded shares   each vector, under a secret of its own
//! ```
//!
//! Three rules keep it safe. The errors are rounded away before anything depends on a sum. A sum stays in
//! shares, since its owner would otherwise have equations in the secret. And a hint is never sent, nor a
//! secret stored or used twice.

use std::collections::VecDeque;

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::Engine;
use verfed_crypto::bits::{pack, packed_words, unpack};
use verfed_crypto::integers::sum_marked;
use verfed_crypto::lattice::pads::{HintMatrix, PadSecret, Padder, SECRET_LENGTH};
use verfed_net::{Array, Message};

use super::candidates::Candidate;
use super::precision::Precision;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape};
use crate::shares::{Pair, Shares};
use crate::trees::task::Task;

const PAD_SEED: Message<[u8; 32]> = Message::new("pad seed");
const PADDED_SHARES: Array<u64> = Array::new("padded shares");

/// The most secrets in one product. The bytes for each fall with the root of their number.
const MAX_SECRETS: usize = 512;
/// The widest entries that the cross product takes in a hint. Wider ones go as two digits.
const MAX_DIGIT_BITS: u32 = 44;

/// One party's pads and hints, with one peer.
pub(super) struct Padded {
    padder: Padder,
    /// The sum of the peer's matrix over the rows that each own candidate sends left.
    hints: Vec<Vec<u64>>,
    /// The bits of a padded share, and the guard bits among them.
    bits: [u32; 2],
    /// Unused secrets, each with this party's shares that take its own pad and its peer's off the sums.
    ready: VecDeque<(PadSecret, Parts)>,
}

/// What a party has towards the sums of one vector, besides its own shares of that.
pub(super) struct Parts {
    /// The peer's shares under their pad, which this party adds up. Empty if there is no pad.
    pub padded: Vec<u64>,
    /// What it adds to the sum of each of its own candidates.
    pub of_own: Vec<u64>,
    /// Its share of the sum of each of the peer's candidates.
    pub of_peer: Vec<u64>,
}

impl Padded {
    /// Swaps seeds with the peer, and computes the hints of this party's candidates.
    pub fn start(
        Pair { context, peer }: &mut Pair,
        task: Task,
        own: &[Candidate],
        precision: Precision,
    ) -> Result<Self> {
        let seed = context.rng.bytes();
        context.link.send(*peer, PAD_SEED, &seed)?;
        let matrix = HintMatrix::new(Engine::current(), &context.link.receive(*peer, PAD_SEED)?, task.rows);
        let of_column = |candidates: &[Candidate]| {
            let feature = &task.features[candidates[0].column];
            let by_slot = matrix.hints_vartime(&feature.codes, feature.layout.slots);
            Vec::from_iter(candidates.iter().map(|candidate| sum_marked(&by_slot, &candidate.left)))
        };
        Ok(context.crypto(|_| Self {
            padder: Padder::new(Engine::current(), &seed, task.rows),
            hints: own.par_chunk_by(|a, b| a.column == b.column).flat_map_iter(of_column).collect(),
            bits: [precision.sum_bits + precision.guard_bits, precision.guard_bits],
            ready: VecDeque::new(),
        }))
    }

    /// Makes sure that there are enough secrets for one tree. If it must make some, it does so for up to
    /// `trees` trees.
    pub fn prepare(
        &mut self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        peer_hints: usize,
        a_tree: usize,
        trees: usize,
    ) -> Result<()> {
        if self.ready.len() >= a_tree {
            return Ok(());
        }
        let (count, bits) = ((a_tree * trees).min(MAX_SECRETS), self.bits[0]);
        let secrets: Vec<_> = (0..count).map(|_| PadSecret::generate(&mut pair.context.rng)).collect();
        let digits = bits.div_ceil(MAX_DIGIT_BITS);
        let (rows, digit_bits) = (SECRET_LENGTH * digits as usize, bits.div_ceil(digits));
        let norm = 2f64.powi(digit_bits as i32 - 1) * (rows as f64).sqrt();
        let shape = |columns| Shape {
            rows,
            encrypted: Operand { columns: count, ..Operand::SHARES },
            plain: Operand { columns, norm },
        };

        let shift = |row: usize| (row / SECRET_LENGTH) as u32 * digit_bits;
        let scaled =
            Columns::by_entry(|row, secret| secrets[secret].against_hint(row % SECRET_LENGTH) << shift(row));
        // Digits are centred, so a low one that counts as negative carries into the next.
        let carry = |row: usize| (1u64 << shift(row)) >> 1;
        let digit = |row: usize, hint: usize| {
            let shifted = self.hints[hint][row % SECRET_LENGTH].wrapping_add(carry(row)) >> shift(row);
            (shifted << (64 - digit_bits)) as i64 >> (64 - digit_bits)
        };
        let (a, b) = (
            Factor { shape: shape(peer_hints), columns: scaled },
            Factor { shape: shape(self.hints.len()), columns: Columns::by_entry(digit) },
        );
        let [of_peer, of_own] = product.exchange_in_shares(pair.context, pair.peer, a, b)?;

        let negated = |sums: &[u64], secret: usize, count: usize| {
            sums[secret * count..][..count].iter().map(|sum| sum.wrapping_neg()).collect()
        };
        for (index, secret) in secrets.into_iter().enumerate() {
            let (of_own, of_peer) =
                (negated(&of_own, index, self.hints.len()), negated(&of_peer, index, peer_hints));
            self.ready.push_back((secret, Parts { padded: Vec::new(), of_own, of_peer }));
        }
        Ok(())
    }

    /// Sends this party's shares of each vector under a fresh pad, and receives the peer's.
    pub fn exchange(&mut self, Pair { context, peer }: &mut Pair, vectors: &[&Shares]) -> Result<Vec<Parts>> {
        let ([bits, guard_bits], rows) = (self.bits, vectors[0].len());
        let (secrets, mut parts): (Vec<_>, Vec<_>) = self.ready.drain(..vectors.len()).unzip();
        let message: Vec<_> = context.crypto(|rng| {
            let pad = |(secret, vector, mut rng): (_, &&Shares, _)| {
                pack(&self.padder.pad(secret, vector.words(), guard_bits, &mut rng), bits)
            };
            (secrets, vectors, rng.forks(vectors.len())).into_par_iter().flat_map_iter(pad).collect()
        });
        context.link.send_array(*peer, PADDED_SHARES, &message)?;
        let theirs = context.link.receive_array(*peer, PADDED_SHARES, message.len())?;
        for (parts, words) in parts.iter_mut().zip(theirs.chunks(packed_words(rows, bits))) {
            parts.padded = unpack(words, bits, rows);
        }
        Ok(parts)
    }
}

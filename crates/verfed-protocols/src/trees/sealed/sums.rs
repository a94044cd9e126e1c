//! Shares of each candidate's sum, over the rows that it sends left, of a vector that is shared.
//!
//! A party adds up its own shares by itself. For its peer's, the exact way is a cross product that is left in
//! shares. On the lattice, `padded` gives the same sums for far fewer bytes.

use verfed_core::Result;
use verfed_crypto::integers::{histogram, indicate_any};

use super::candidates::Candidate;
use super::padded::{Padded, Parts};
use super::precision::Precision;
use crate::cross_product::{Cipher, Columns, CrossProduct, Factor, Operand, Shape};
use crate::shares::{Pair, Shares};
use crate::trees::task::Task;

/// One party's end of the sums with one peer.
pub(super) struct Sums<'a> {
    task: Task<'a>,
    precision: Precision,
    own: &'a [Candidate],
    peer_candidates: usize,
    product: CrossProduct,
    /// The pads, once the lattice has needed them.
    padded: Option<Padded>,
}

impl<'a> Sums<'a> {
    pub fn new(task: Task<'a>, precision: Precision, own: &'a [Candidate], peer_candidates: usize) -> Self {
        Self {
            task,
            precision,
            own,
            peer_candidates,
            product: CrossProduct::new(task.settings.cipher),
            padded: None,
        }
    }

    /// Makes ready for one tree, of at most `trees` that are still to be grown with this peer.
    pub fn prepare(&mut self, pair: &mut Pair, trees: usize) -> Result<()> {
        if self.task.settings.cipher != Cipher::Lattice {
            return Ok(());
        }
        let padded = match &mut self.padded {
            Some(padded) => padded,
            none => none.insert(Padded::start(pair, self.task, self.own, self.precision)?),
        };
        padded.prepare(pair, &mut self.product, self.peer_candidates, 1 << self.task.settings.depth, trees)
    }

    /// Computes each vector's sums for the label party's candidates and then the partner's. They have guard
    /// bits, which hold an error of under 3/8.
    pub fn of(&mut self, pair: &mut Pair, vectors: &[&Shares]) -> Result<Vec<Shares>> {
        let Precision { sum_bits, guard_bits, .. } = self.precision;
        let parts = match &mut self.padded {
            Some(padded) => padded.exchange(pair, vectors)?,
            None => self.exact(pair, vectors)?,
        };
        let whole = |(vector, Parts { padded, of_own, of_peer }): (&&Shares, Parts)| {
            let known = vector.shifted_left(guard_bits).plus(padded);
            let own = Shares::new(self.left_sums(known.words()), sum_bits + guard_bits).plus(of_own);
            let theirs = Shares::new(of_peer, sum_bits + guard_bits);
            Shares::concat(if pair.is_first() { [&own, &theirs] } else { [&theirs, &own] })
        };
        Ok(vectors.iter().zip(parts).map(whole).collect())
    }

    /// Adds up values that this party knows, for each of its candidates.
    fn left_sums(&self, values: &[u64]) -> Vec<u64> {
        let of_column = |candidates: &'a [Candidate]| {
            let feature = &self.task.features[candidates[0].column];
            let sums = histogram(values, &feature.codes, feature.layout.slots);
            candidates.iter().map(move |candidate| {
                sums.iter()
                    .zip(&candidate.left)
                    .fold(0u64, |all, (sum, &left)| all.wrapping_add(sum * u64::from(left)))
            })
        };
        self.own.chunk_by(|a, b| a.column == b.column).flat_map(of_column).collect()
    }

    fn exact(&mut self, pair: &mut Pair, vectors: &[&Shares]) -> Result<Vec<Parts>> {
        let (Task { rows, features, .. }, own, guard_bits) = (self.task, self.own, self.precision.guard_bits);
        let shape = |columns| Shape {
            rows,
            encrypted: Operand { columns: vectors.len(), ..Operand::SHARES },
            plain: Operand { columns, norm: (rows as f64).sqrt() },
        };
        let shares = Columns::by_entry(|row, vector| vectors[vector].words()[row] as i64);
        let indicators = Columns::by_block(|rows| {
            move |index: usize, out: &mut [i64]| {
                let Candidate { column, left } = &own[index];
                indicate_any(&features[*column].codes[rows.clone()], left, out);
            }
        });
        let (a, b) = (
            Factor { shape: shape(self.peer_candidates), columns: shares },
            Factor { shape: shape(own.len()), columns: indicators },
        );
        let [of_peer, of_own] = self.product.exchange_in_shares(pair.context, pair.peer, a, b)?;
        let part = |sums: &[u64], vector: usize, count: usize| {
            sums[vector * count..][..count].iter().map(|sum| sum << guard_bits).collect()
        };
        Ok((0..vectors.len())
            .map(|vector| Parts {
                padded: Vec::new(),
                of_own: part(&of_own, vector, own.len()),
                of_peer: part(&of_peer, vector, self.peer_candidates),
            })
            .collect())
    }
}

//! Silent transfers: Ferret (Yang, Weng, Lan, Zhang and Wang, CCS 2020), on the half trees of Guo, Yang,
//! Wang, Zhang, Xie, Zhang and Liu (Eurocrypt 2023).
//!
//! The sender grows trees whose every level adds up to `Δ`. A transfer for each level gives the receiver all
//! of a tree's leaves but one, and that one plus `Δ`. So the leaves are transfers whose bits are regular
//! noise. Adding ten of `k` earlier transfers to each makes the bits look uniform, by learning parity with
//! noise. The parameters are emp-ot's `ferret_b9`: n = 1,228,800, k = 2^16 and t = 2,400, with d = 10.

use bytemuck::cast_slice;
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::hash::{Permutation, Purpose, orthomorphism};
use crate::Prg;

const TREES: usize = 2400;
const DEPTH: usize = 9;
const LEAVES: usize = 1 << DEPTH;
/// The length `k` of the secret, which 16 bits index.
const SECRET: usize = 1 << 16;
/// The number `d` of its entries in each output.
const WEIGHT: usize = 10;

/// The transfers that a round uses up.
pub(super) const SEEDS: usize = SECRET + TREES * DEPTH;
/// The transfers that it makes.
pub(super) const OUTPUTS: usize = TREES * LEAVES;
pub(super) const MESSAGE_WORDS: usize = 2 * TREES * DEPTH;

/// One end's inputs to one round.
#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    pub seeds: &'a [u128],
    pub salt: u128,
    pub number: u64,
}

impl Round<'_> {
    /// Writes the sender's keys, and returns the masked sum of the left nodes in each level of each tree.
    pub fn send(self, delta: u128, rng: &mut Prg, out: &mut [u128]) -> Vec<u64> {
        let roots = Zeroizing::new(Vec::from_iter((0..TREES).map(|_| u128::from_le_bytes(rng.bytes()))));
        let mut sums = self.seeds[SECRET..].to_vec();
        let trees = (out.par_chunks_mut(LEAVES), sums.par_chunks_mut(DEPTH), &roots[..]).into_par_iter();
        trees.enumerate().for_each_init(scratch, |scratch, (tree, (nodes, sums, &root))| {
            let hash = Permutation::new(self.salt, Purpose::Tree, self.number, tree);
            (nodes[0], nodes[1]) = (root, root ^ delta);
            sums[0] ^= root;
            for (level, sum) in sums.iter_mut().enumerate().skip(1) {
                *sum ^= split(&hash, &mut nodes[..2 << level], scratch)[0];
            }
            self.encode(tree, nodes, scratch);
        });
        cast_slice(&sums).into()
    }

    /// Writes the receiver's transfers. Its memory accesses depend on the positions of the noise.
    pub fn receive(self, sums: &[u64], out: &mut [u128]) {
        let sums: Vec<u128> = bytemuck::pod_collect_to_vec(sums);
        let trees =
            (out.par_chunks_mut(LEAVES), sums.par_chunks(DEPTH), self.seeds[SECRET..].par_chunks(DEPTH));
        trees.into_par_iter().enumerate().for_each_init(scratch, |scratch, (tree, (nodes, sums, seeds))| {
            let hash = Permutation::new(self.salt, Purpose::Tree, self.number, tree);
            // A level's transfer unmasks the sum of the side that its bit names. The path takes the other.
            let mut missing = 0;
            for (level, (sum, seed)) in sums.iter().zip(seeds).enumerate() {
                let (side, half) = (*seed as usize & 1, 1 << level);
                let totals = match level {
                    0 => [nodes[0], nodes[1]],
                    _ => split(&hash, &mut nodes[..2 * half], scratch),
                };
                // The unknown node's children are wrong. This takes one out of the total, and mends it.
                nodes[side * half + missing] ^= totals[side] ^ sum ^ seed;
                missing += (1 - side) * half;
            }
            nodes[missing] ^= nodes.iter().fold(0, |sum, node| sum ^ node);
            self.encode(tree, nodes, scratch);
            nodes[missing] ^= 1;
        });
    }

    /// Clears each leaf's lowest bit, and adds its entries of the secret. The code is public and fresh.
    fn encode(self, tree: usize, leaves: &mut [u128], scratch: &mut [u128]) {
        let secret: &[u128; SECRET] = self.seeds.first_chunk().expect("the seeds start with the secret");
        for (block, counter) in scratch.iter_mut().zip(0..) {
            *block = counter;
        }
        Permutation::new(self.salt, Purpose::Code, self.number, tree).apply(scratch);
        let secret: &[[u64; 2]; SECRET] = bytemuck::cast_ref(secret);
        for (leaf, indices) in leaves.iter_mut().zip(cast_slice::<_, [u16; WEIGHT]>(scratch)) {
            let mut sum: [u64; 2] = bytemuck::cast(*leaf & !1);
            for &index in indices {
                let entry = secret[usize::from(index)];
                sum = [sum[0] ^ entry[0], sum[1] ^ entry[1]];
            }
            *leaf = bytemuck::cast(sum);
        }
    }
}

fn scratch() -> Vec<u128> {
    vec![0; LEAVES * WEIGHT / 8]
}

/// Replaces the nodes `x` in the first half with their left children `H(x)`, and writes their right children
/// `x ⊕ H(x)` in the second. Returns the sum of each half.
fn split(hash: &Permutation, nodes: &mut [u128], scratch: &mut [u128]) -> [u128; 2] {
    let (lefts, rights) = nodes.split_at_mut(nodes.len() / 2);
    let blocks = &mut scratch[..lefts.len()];
    for (block, &node) in blocks.iter_mut().zip(&*lefts) {
        *block = orthomorphism(node);
    }
    hash.apply(blocks);
    let mut sums = [0; 2];
    for ((left, right), block) in lefts.iter_mut().zip(rights).zip(&*blocks) {
        let hashed = block ^ orthomorphism(*left);
        (*left, *right) = (hashed, *left ^ hashed);
        sums = [sums[0] ^ *left, sums[1] ^ *right];
    }
    sums
}

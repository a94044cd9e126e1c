//! The lattice back end: how a product is laid out in polynomials, and spread over the cores.

use std::iter::successors;
use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;
use verfed_crypto::lattice::{self, Ciphertext, DEGREE, Parameters, Plaintext};
use verfed_crypto::{Engine, Prg};

use super::backend::{Backend, PublicKey, Reply, SecretKey, Sizes, Sums};
use super::columns::{Columns, blocks};
use super::shape::Shape;

pub(super) struct Lattice;

/// Ciphertexts in a chunk: enough to share out, and few enough to stay in cache.
const CHUNK_CIPHERTEXTS: usize = 8;
/// The number of running sums past which columns are packed tighter. Each takes 400 kB or more.
const MAX_RUNNING_SUMS: usize = 512;

impl Backend for Lattice {
    fn sizes(&self, shape: &Shape) -> Option<Sizes> {
        let parameters = parameters(shape)?;
        let stacks = stacks(shape, &parameters);
        Some(Sizes {
            block_rows: parameters.rows(),
            block_bytes: stacks * parameters.ciphertext_bytes(),
            block_ciphertexts: stacks,
            chunk_blocks: CHUNK_CIPHERTEXTS.div_ceil(stacks),
            reply_bytes: stacks * groups(shape, &parameters) * parameters.reply_bytes(),
        })
    }

    fn generate(&self, rng: &mut Prg) -> Box<dyn SecretKey> {
        Box::new(lattice::SecretKey::generate(Engine::current(), rng))
    }

    fn public_key_bytes(&self) -> usize {
        lattice::PublicKey::BYTES
    }

    fn read_public_key(&self, bytes: &[u8]) -> Option<Box<dyn PublicKey>> {
        Some(Box::new(lattice::PublicKey::from_bytes(Engine::current(), bytes)?))
    }
}

impl SecretKey for lattice::SecretKey {
    fn public_key(&self, rng: &mut Prg) -> Vec<u8> {
        self.public_key(rng)
    }

    fn encrypt(&self, shape: &Shape, a: &Columns, rows: Range<usize>, rng: &mut Prg) -> Vec<u8> {
        let parameters = checked_parameters(shape);
        let stacks = stacks(shape, &parameters);
        let blocks = blocks(rows, parameters.rows());
        let mut bytes = vec![0; blocks.len() * stacks * parameters.ciphertext_bytes()];
        let mut rngs = rng.forks(blocks.len() * stacks);
        let outputs =
            bytes.par_chunks_mut(stacks * parameters.ciphertext_bytes()).zip(rngs.par_chunks_mut(stacks));
        outputs.zip(blocks).for_each(|((bytes, rngs), rows)| {
            let block = a.block(rows.clone());
            let ciphertexts = bytes.par_chunks_mut(parameters.ciphertext_bytes()).zip(rngs).enumerate();
            ciphertexts.for_each(|(stack, (out, rng))| {
                let mut values = vec![0; parameters.rows() * parameters.stacked()];
                let columns = stack * parameters.stacked()..shape.encrypted.columns;
                for (values, column) in values.chunks_mut(parameters.rows()).zip(columns) {
                    block(column, &mut values[..rows.len()]);
                }
                self.encrypt(&parameters, &values, rng, out);
            });
        });
        bytes
    }

    fn decrypt(&self, shape: &Shape, reply: &[u8]) -> Vec<i64> {
        let parameters = checked_parameters(shape);
        let groups = reply.par_chunks(parameters.reply_bytes());
        unpadded(
            shape,
            &parameters,
            &groups.flat_map_iter(|group| self.decrypt(&parameters, group)).collect::<Vec<_>>(),
        )
    }
}

impl PublicKey for lattice::PublicKey {
    fn sums(&self, shape: &Shape) -> Box<dyn Sums + '_> {
        let parameters = checked_parameters(shape);
        let (groups, stacks) = (groups(shape, &parameters), stacks(shape, &parameters));
        let chunk_blocks =
            shape.rows.div_ceil(parameters.rows()).clamp(1, CHUNK_CIPHERTEXTS.div_ceil(stacks));
        let shards = rayon::current_num_threads().div_ceil(groups).min(chunk_blocks);
        let running = |_| (0..stacks).map(|_| lattice::Sums::new(Engine::current(), &parameters)).collect();
        let sums = (0..groups * shards).map(running).collect();
        Box::new(LatticeSums { key: self, shape: *shape, parameters, shards, sums })
    }
}

/// The running sums of one product. The plain columns go in groups, as many as one plaintext packs.
struct LatticeSums<'a> {
    key: &'a lattice::PublicKey,
    shape: Shape,
    parameters: Parameters,
    /// How many shards each group's blocks are dealt out among, so that few groups still use every core.
    shards: usize,
    /// The running sum of each stack of encrypted columns, in each shard of each group.
    sums: Vec<Vec<lattice::Sums>>,
}

impl Sums for LatticeSums<'_> {
    fn add(&mut self, ciphertexts: &[u8], b: &Columns, rows: Range<usize>) {
        let (shape, parameters, shards) = (self.shape, &self.parameters, self.shards);
        let size = parameters.ciphertext_bytes();
        let expand = |(rows, bytes): (Range<usize>, &[u8])| {
            let ciphertexts = bytes
                .par_chunks(size)
                .map(|bytes| Ciphertext::from_bytes(Engine::current(), parameters, bytes));
            (rows.len(), b.block(rows), ciphertexts.collect::<Vec<_>>())
        };
        let encrypted = ciphertexts.par_chunks(size * stacks(&shape, parameters));
        let blocks: Vec<_> =
            blocks(rows, parameters.rows()).into_par_iter().zip(encrypted).map(expand).collect();

        self.sums.par_iter_mut().enumerate().for_each_init(Plaintext::default, |plaintext, (index, sums)| {
            let first_column = index / shards * parameters.packed();
            for (length, block, ciphertexts) in blocks.iter().skip(index % shards).step_by(shards) {
                for (slots, column) in plaintext.columns(parameters).zip(first_column..) {
                    let (values, padding) =
                        slots.split_at_mut(if column < shape.plain.columns { *length } else { 0 });
                    padding.fill(0);
                    if !values.is_empty() {
                        block(column, values);
                    }
                }
                plaintext.multiply_into(ciphertexts, sums);
            }
        });
    }

    fn reply(self: Box<Self>, masked: bool, rng: &mut Prg) -> Reply {
        let Self { key, shape, parameters, shards, sums } = *self;
        let mut sums: Vec<_> = sums.into_iter().map(Vec::into_iter).collect();
        let mut merged = Vec::new();
        for _ in 0..stacks(&shape, &parameters) {
            merged.extend(sums.chunks_mut(shards).filter_map(|group| {
                group.iter_mut().filter_map(Iterator::next).reduce(|mut all, shard| {
                    all.merge(&shard);
                    all
                })
            }));
        }
        let masks: Vec<i64> =
            (0..merged.len() * parameters.sums()).map(|_| if masked { rng.random() } else { 0 }).collect();
        let mut bytes = vec![0; merged.len() * parameters.reply_bytes()];
        let rngs = rng.forks(merged.len());
        (merged, masks.par_chunks(parameters.sums()), rngs, bytes.par_chunks_mut(parameters.reply_bytes()))
            .into_par_iter()
            .for_each(|(sums, masks, mut rng, out)| sums.reply(&parameters, key, masks, &mut rng, out));
        Reply { bytes, masks: unpadded(&shape, &parameters, &masks) }
    }
}

/// Chooses the packing that sends the fewest bytes: a ciphertext goes out for each block of each stack of
/// encrypted columns, and a reply of two thirds that size comes back for each group of each.
fn parameters(shape: &Shape) -> Option<Parameters> {
    let cost = |&(packed, stacked): &(usize, usize)| {
        let (groups, stacks) =
            (shape.plain.columns.div_ceil(packed), shape.encrypted.columns.div_ceil(stacked));
        let blocks = shape.rows.div_ceil(DEGREE / (packed * stacked));
        ((groups * stacks).saturating_sub(MAX_RUNNING_SUMS), stacks * (3 * blocks + 2 * groups), stacked)
    };
    let halved = |&stacked: &usize| (stacked > 1).then(|| stacked.div_ceil(2));
    let choices = successors(Some(shape.encrypted.columns.clamp(1, DEGREE)), halved).flat_map(|stacked| {
        (1..=shape.plain.columns.min(DEGREE / stacked)).map(move |packed| (packed, stacked))
    });
    let (packed, stacked) = choices.min_by_key(cost)?;
    Parameters::stacking(packed, stacked, shape.outputs(), shape.plain.norm)
}

fn checked_parameters(shape: &Shape) -> Parameters {
    parameters(shape).expect("the shape passed `sizes`")
}

fn groups(shape: &Shape, parameters: &Parameters) -> usize {
    shape.plain.columns.div_ceil(parameters.packed())
}

fn stacks(shape: &Shape, parameters: &Parameters) -> usize {
    shape.encrypted.columns.div_ceil(parameters.stacked())
}

/// Turns the sums of each group of each stack, the last ones padded, into one run for each encrypted column.
fn unpadded(shape: &Shape, parameters: &Parameters, sums: &[i64]) -> Vec<i64> {
    let (packed, stacked, groups) = (parameters.packed(), parameters.stacked(), groups(shape, parameters));
    let sum = |encrypted: usize, plain: usize| {
        let reply = encrypted / stacked * groups + plain / packed;
        sums[(reply * stacked + encrypted % stacked) * packed + plain % packed]
    };
    (0..shape.encrypted.columns)
        .flat_map(|encrypted| (0..shape.plain.columns).map(move |plain| sum(encrypted, plain)))
        .collect()
}

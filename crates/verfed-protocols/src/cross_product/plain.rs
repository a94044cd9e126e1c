//! The back end that encrypts nothing and gives the same sums as the others, for simulations and tests.

use std::ops::Range;

use rayon::prelude::*;
use verfed_crypto::Prg;
use verfed_crypto::integers::{dot, squared_norm};

use super::backend::{Backend, PublicKey, Reply, SecretKey, Sizes, Sums};
use super::columns::Columns;
use super::shape::{Operand, Shape};

pub(super) struct Plain;

impl Backend for Plain {
    fn sizes(&self, shape: &Shape) -> Option<Sizes> {
        let columns = shape.encrypted.columns;
        Some(Sizes {
            block_rows: 1,
            block_bytes: 8 * columns,
            block_ciphertexts: 0,
            chunk_blocks: ((1 << 16) / columns).max(1024),
            reply_bytes: 8 * shape.outputs(),
        })
    }

    fn generate(&self, _: &mut Prg) -> Box<dyn SecretKey> {
        Box::new(Self)
    }

    fn public_key_bytes(&self) -> usize {
        0
    }

    fn read_public_key(&self, _: &[u8]) -> Option<Box<dyn PublicKey>> {
        Some(Box::new(Self))
    }
}

impl SecretKey for Plain {
    fn public_key(&self, _: &mut Prg) -> Vec<u8> {
        Vec::new()
    }

    fn encrypt(&self, shape: &Shape, a: &Columns, rows: Range<usize>, _: &mut Prg) -> Vec<u8> {
        bytemuck::pod_collect_to_vec(&a.collect(rows, shape.encrypted.columns).concat())
    }

    fn decrypt(&self, _: &Shape, reply: &[u8]) -> Vec<i64> {
        bytemuck::pod_collect_to_vec(reply)
    }
}

impl PublicKey for Plain {
    fn sums(&self, shape: &Shape) -> Box<dyn Sums> {
        let Operand { columns, .. } = shape.plain;
        Box::new(PlainSums {
            shape: *shape,
            sums: vec![vec![0; shape.encrypted.columns]; columns],
            squares: vec![0.0; columns],
        })
    }
}

struct PlainSums {
    shape: Shape,
    /// The sums of each plain column with each encrypted one.
    sums: Vec<Vec<i64>>,
    /// Each plain column's squared norm. The lattice's noise flooding relies on the bound on these, so debug
    /// builds check it.
    squares: Vec<f64>,
}

impl Sums for PlainSums {
    fn add(&mut self, ciphertexts: &[u8], b: &Columns, rows: Range<usize>) {
        let a: Vec<i64> = bytemuck::pod_collect_to_vec(ciphertexts);
        let block = b.block(rows.clone());
        let columns = self.sums.par_iter_mut().zip(&mut self.squares).enumerate();
        columns.for_each_with(vec![0; rows.len()], |values, (column, (sums, square))| {
            block(column, values);
            for (sum, a) in sums.iter_mut().zip(a.chunks(rows.len())) {
                *sum = sum.wrapping_add(dot(a, values));
            }
            if cfg!(debug_assertions) {
                *square += squared_norm(values);
            }
        });
    }

    fn reply(self: Box<Self>, _: bool, _: &mut Prg) -> Reply {
        debug_assert!(self.squares.iter().all(|square| square.sqrt() <= self.shape.plain.norm));
        let by_encrypted =
            (0..self.shape.encrypted.columns).flat_map(|i| self.sums.iter().map(move |sums| sums[i]));
        Reply {
            bytes: by_encrypted.flat_map(i64::to_le_bytes).collect(),
            masks: vec![0; self.shape.outputs()],
        }
    }
}

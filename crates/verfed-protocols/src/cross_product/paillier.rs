//! The Paillier back end: a row is a block, and its columns share ciphertexts where they fit.

use std::ops::Range;

use verfed_crypto::paillier::{self, Parameters};
use verfed_crypto::{Engine, Prg};

use super::backend::{Backend, PublicKey, Reply, SecretKey, Sizes, Sums};
use super::columns::Columns;
use super::shape::Shape;

#[derive(Clone, Copy)]
pub(super) struct Paillier {
    pub bits: usize,
}

/// The most rows in a chunk. The more rows share a multi-exponentiation's buckets, the less each costs.
const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: usize = 8 << 20;

impl Paillier {
    /// Returns the packing for a shape that passed `sizes`.
    pub fn parameters(self, shape: &Shape) -> Parameters {
        self.try_parameters(shape).expect("the shape passed `sizes`")
    }

    fn try_parameters(self, shape: &Shape) -> Option<Parameters> {
        Parameters::new(self.bits, shape.encrypted.columns, shape.plain.columns, shape.sum_bits())
    }
}

impl Backend for Paillier {
    fn sizes(&self, shape: &Shape) -> Option<Sizes> {
        let parameters = self.try_parameters(shape)?;
        Some(Sizes {
            block_rows: 1,
            block_bytes: parameters.row_bytes(),
            block_ciphertexts: parameters.row_bytes() / (self.bits / 4),
            chunk_blocks: (CHUNK_BYTES / parameters.row_bytes()).clamp(1, CHUNK_ROWS),
            reply_bytes: parameters.reply_bytes(),
        })
    }

    fn encrypts_by_row(&self) -> bool {
        true
    }

    fn generate(&self, rng: &mut Prg) -> Box<dyn SecretKey> {
        Box::new(Keyed {
            key: paillier::SecretKey::generate(Engine::current(), self.bits, rng),
            backend: *self,
        })
    }

    fn public_key_bytes(&self) -> usize {
        paillier::PublicKey::bytes(self.bits)
    }

    fn read_public_key(&self, bytes: &[u8]) -> Option<Box<dyn PublicKey>> {
        Some(Box::new(Keyed {
            key: paillier::PublicKey::from_bytes(Engine::current(), self.bits, bytes)?,
            backend: *self,
        }))
    }
}

/// A key of either kind, with its size.
struct Keyed<K> {
    key: K,
    backend: Paillier,
}

impl SecretKey for Keyed<paillier::SecretKey> {
    fn public_key(&self, _: &mut Prg) -> Vec<u8> {
        self.key.public_key()
    }

    fn encrypt(&self, shape: &Shape, a: &Columns, rows: Range<usize>, rng: &mut Prg) -> Vec<u8> {
        self.key.encrypt(&self.backend.parameters(shape), &a.collect(rows, shape.encrypted.columns), rng)
    }

    fn decrypt(&self, shape: &Shape, reply: &[u8]) -> Vec<i64> {
        self.key.decrypt(&self.backend.parameters(shape), reply)
    }
}

impl PublicKey for Keyed<paillier::PublicKey> {
    fn sums(&self, shape: &Shape) -> Box<dyn Sums + '_> {
        Box::new(paillier::Sums::new(&self.key, &self.backend.parameters(shape)))
    }
}

impl Sums for paillier::Sums<'_> {
    fn add(&mut self, ciphertexts: &[u8], b: &Columns, rows: Range<usize>) {
        self.add_vartime(ciphertexts, &b.block(rows));
    }

    fn reply(self: Box<Self>, masked: bool, rng: &mut Prg) -> Reply {
        let (bytes, masks) = paillier::Sums::reply(*self, masked, rng);
        Reply { bytes, masks }
    }
}

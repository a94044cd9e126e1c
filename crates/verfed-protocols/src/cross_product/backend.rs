//! What a cipher must offer the cross product. A back end sends nothing itself.

use std::ops::Range;

use verfed_crypto::Prg;

use super::columns::Columns;
use super::shape::Shape;

/// A cipher, as the cross product uses it.
pub(super) trait Backend: Send {
    /// Returns the sizes of a product's messages, or `None` if the shape is beyond this cipher. The other
    /// methods take only shapes that passed.
    fn sizes(&self, shape: &Shape) -> Option<Sizes>;
    /// Returns whether a row's ciphertext stands alone, and so can be kept for another product.
    fn encrypts_by_row(&self) -> bool {
        false
    }
    fn generate(&self, rng: &mut Prg) -> Box<dyn SecretKey>;
    fn public_key_bytes(&self) -> usize;
    fn read_public_key(&self, bytes: &[u8]) -> Option<Box<dyn PublicKey>>;
}

pub(super) trait SecretKey: Send {
    fn public_key(&self, rng: &mut Prg) -> Vec<u8>;
    fn encrypt(&self, shape: &Shape, a: &Columns, rows: Range<usize>, rng: &mut Prg) -> Vec<u8>;
    fn decrypt(&self, shape: &Shape, reply: &[u8]) -> Vec<i64>;
}

pub(super) trait PublicKey: Send {
    fn sums(&self, shape: &Shape) -> Box<dyn Sums + '_>;
}

/// The encrypted running sums of one product, on the side of `B`.
pub(super) trait Sums {
    fn add(&mut self, ciphertexts: &[u8], b: &Columns, rows: Range<usize>);
    fn reply(self: Box<Self>, masked: bool, rng: &mut Prg) -> Reply;
}

pub(super) struct Reply {
    pub bytes: Vec<u8>,
    /// What to take off each decrypted sum, modulo 2^64.
    pub masks: Vec<i64>,
}

/// The sizes of a product's messages. Rows are encrypted in blocks, and blocks are sent in chunks.
pub(super) struct Sizes {
    pub block_rows: usize,
    pub block_bytes: usize,
    /// The ciphertexts in a block, which are none if nothing is encrypted.
    pub block_ciphertexts: usize,
    pub chunk_blocks: usize,
    pub reply_bytes: usize,
}

impl Sizes {
    pub fn chunk_rows(&self) -> usize {
        self.block_rows * self.chunk_blocks
    }

    pub fn ciphertext_bytes(&self, rows: usize) -> usize {
        rows.div_ceil(self.block_rows) * self.block_bytes
    }
}

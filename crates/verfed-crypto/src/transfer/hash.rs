//! Correlation-robust hashes from AES under a public key (Guo, Katz, Wang and Yu, IEEE S&P 2020).

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Block};

/// AES-128 under a public key that no other use has, so that an attacker's work on one does not help with
/// another.
pub(super) struct Permutation(Aes128Enc);

/// What a key is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Pads,
    Tree,
    Code,
}

impl Permutation {
    /// Makes the permutation with this `number` and `part`, for the pair of parties that has this `salt`.
    pub fn new(salt: u128, purpose: Purpose, number: u64, part: usize) -> Self {
        let key = salt ^ ((purpose as u128) << 120 | (part as u128) << 64 | u128::from(number));
        Self(Aes128Enc::new(&key.to_le_bytes().into()))
    }

    pub fn apply(&self, blocks: &mut [u128]) {
        self.0.encrypt_blocks(Block::slice_as_chunks_mut(bytemuck::cast_slice_mut(blocks)).0);
    }
}

/// The linear map `σ` for which `π(σ(x)) ⊕ σ(x)` is circular correlation robust.
#[inline(always)]
pub(super) fn orthomorphism(block: u128) -> u128 {
    let (high, low) = ((block >> 64) as u64, block as u64);
    u128::from(high ^ low) << 64 | u128::from(high)
}

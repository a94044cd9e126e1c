//! The random generator: AES-256 in counter mode.

use std::convert::Infallible;

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes256Enc, Block};
use rand::{Rng, TryCryptoRng, TryRng};
use zeroize::Zeroizing;

/// A stream that two parties can expand from one seed, so its bytes are part of the wire format.
pub struct Prg {
    cipher: Aes256Enc,
    counter: u64,
    buffer: Zeroizing<[u8; BUFFER]>,
    used: usize,
}

const BUFFER: usize = 256;

impl Prg {
    /// Seeds a generator from the operating system.
    pub fn from_entropy() -> Self {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).expect("the operating system provides random bytes");
        Self::from_seed(&seed)
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self {
            cipher: Aes256Enc::new(seed.into()),
            counter: 0,
            buffer: Zeroizing::new([0; BUFFER]),
            used: BUFFER,
        }
    }

    /// Derives an independent generator, for another thread.
    pub fn fork(&mut self) -> Self {
        Self::from_seed(&Zeroizing::new(self.bytes()))
    }

    pub fn forks(&mut self, count: usize) -> Vec<Self> {
        (0..count).map(|_| self.fork()).collect()
    }

    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_bytes(&mut bytes);
        bytes
    }

    /// Moves buffered bytes into the start of `out`, and returns the rest of it.
    fn drain<'a>(&mut self, out: &'a mut [u8]) -> &'a mut [u8] {
        let (filled, rest) = out.split_at_mut(out.len().min(BUFFER - self.used));
        filled.copy_from_slice(&self.buffer[self.used..][..filled.len()]);
        self.used += filled.len();
        rest
    }
}

/// Fills the whole blocks of `out` with the encryptions of successive counters, and advances `counter`.
pub(crate) fn keystream(cipher: &Aes256Enc, counter: &mut u64, out: &mut [u8]) {
    // A piece at a time, so that the counters are still in cache when they are encrypted.
    for piece in Block::slice_as_chunks_mut(out).0.chunks_mut(512) {
        for (block, count) in piece.iter_mut().zip(*counter..) {
            block.0 = u128::from(count).to_le_bytes();
        }
        *counter += piece.len() as u64;
        cipher.encrypt_blocks(piece);
    }
}

impl TryRng for Prg {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_le_bytes(self.bytes()))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_le_bytes(self.bytes()))
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        let rest = self.drain(out);
        if !rest.is_empty() {
            let (bulk, tail) = rest.split_at_mut(rest.len() / BUFFER * BUFFER);
            keystream(&self.cipher, &mut self.counter, bulk);
            keystream(&self.cipher, &mut self.counter, &mut *self.buffer);
            self.used = 0;
            self.drain(tail);
        }
        Ok(())
    }
}

impl TryCryptoRng for Prg {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_block_is_aes_256_of_zero() {
        // The hash key of test case 13 in the GCM specification.
        let block: [u8; 16] = Prg::from_seed(&[0; 32]).bytes();
        assert_eq!(hex::encode(block), "dc95c078a2408989ad48a21492842087");
    }

    #[test]
    fn the_stream_does_not_depend_on_how_it_is_cut() {
        let whole: [u8; 20_000] = Prg::from_seed(&[7; 32]).bytes();
        for size in [1, 7, 256, 300, 9000] {
            let mut generator = Prg::from_seed(&[7; 32]);
            let mut pieces = [0; 20_000];
            for piece in pieces.chunks_mut(size) {
                generator.fill_bytes(piece);
            }
            assert!(pieces == whole, "pieces of {size}");
        }
    }
}

//! A keyed shuffle of all 128-bit numbers: AES-256 on one block.

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};

/// A pseudorandom permutation of the 128-bit numbers.
pub struct Permutation(Aes256Enc);

impl Permutation {
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Aes256Enc::new(key.into()))
    }

    pub fn apply(&self, number: u128) -> u128 {
        let mut block = number.to_be_bytes().into();
        self.0.encrypt_block(&mut block);
        u128::from_be_bytes(block.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_fips_197_appendix_c3() {
        let permutation = Permutation::new(&std::array::from_fn(|index| index as u8));
        assert_eq!(permutation.apply(0x00112233445566778899aabbccddeeff), 0x8ea2b7ca516745bfeafc49904b496089);
    }
}

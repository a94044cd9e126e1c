//! A party's long-lived secret, from which its repeatable private choices derive.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::Prg;

/// A key for HMAC-SHA-256. It is wiped on drop, and can be neither printed nor serialised.
#[derive(Clone)]
pub struct Secret(Hmac<Sha256>);

impl Secret {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes keys of any length"))
    }

    /// Derives an independent secret for one purpose.
    pub fn derive(&self, purpose: impl AsRef<[u8]>) -> Self {
        Self::new(&*Zeroizing::new(self.hash(purpose.as_ref())))
    }

    /// Computes the message's HMAC.
    pub fn hash(&self, message: &[u8]) -> [u8; 32] {
        self.0.clone().chain_update(message).finalize().into_bytes().into()
    }

    /// Derives a uniform number that the same secret and message always repeat.
    pub fn number(&self, message: &[u8]) -> u128 {
        u128::from_le_bytes(self.hash(message).as_chunks().0[0])
    }

    /// Derives a generator that the same secret always repeats.
    pub fn generator(&self) -> Prg {
        Prg::from_seed(&Zeroizing::new(self.hash(b"generator")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_rfc_4231_case_2() {
        assert_eq!(
            hex::encode(Secret::new(b"Jefe").hash(b"what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
    }
}

//! The hash functions of alignment and of the other protocols, separated by purpose.

use aws_lc_rs::digest::{self, SHA256};
use sm3::{Digest, Sm3};

/// A hash function with 256 bits of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    /// FIPS 180-4.
    Sha256,
    /// GB/T 32905-2016.
    Sm3,
}

/// An id as protocols see it: 128 bits of its hash.
pub type Id = [u8; 16];

impl Hash {
    /// Hashes the parts, end to end. Each purpose gives an independent function. Under one purpose, all parts
    /// but the last must have fixed lengths.
    pub fn of(self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        self.plain([b"verfed ", purpose.as_bytes(), b"\0"].iter().chain(parts).copied())
    }

    /// Returns the first half of [`of`](Self::of).
    pub fn short(self, purpose: &str, parts: &[&[u8]]) -> [u8; 16] {
        self.of(purpose, parts).as_chunks().0[0]
    }

    /// Hashes a message to `N` bytes, in counter mode.
    pub fn expand<const N: usize>(self, purpose: &str, message: &[u8]) -> [u8; N] {
        let mut bytes = [0; N];
        for (block, counter) in bytes.chunks_mut(32).zip(0u8..) {
            block.copy_from_slice(&self.of(purpose, &[&[counter], message])[..block.len()]);
        }
        bytes
    }

    fn plain<'a>(self, parts: impl Iterator<Item = &'a [u8]> + Clone) -> [u8; 32] {
        match self {
            Self::Sha256 => sha256(parts).as_ref().try_into().expect("SHA-256 gives 32 bytes"),
            Self::Sm3 => parts.fold(Sm3::new(), Digest::chain_update).finalize().into(),
        }
    }
}

/// Hashes the parts with SHA-256. Hashing is the largest cost of alignment. Without SHA instructions,
/// AWS-LC's vector code is faster than `sha2`, as long as a short message goes in whole, which needs no
/// allocation.
fn sha256<'a>(parts: impl Iterator<Item = &'a [u8]> + Clone) -> digest::Digest {
    let (mut whole, mut length) = ([0; 128], 0);
    if parts.clone().map(<[u8]>::len).sum::<usize>() > whole.len() {
        let mut state = digest::Context::new(&SHA256);
        for part in parts {
            state.update(part);
        }
        return state.finish();
    }
    for part in parts {
        whole[length..][..part.len()].copy_from_slice(part);
        length += part.len();
    }
    digest::digest(&SHA256, &whole[..length])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hash_matches_the_examples_of_its_standard() {
        let hex =
            |hash: Hash, parts: &[&str]| hex::encode(hash.plain(parts.iter().map(|part| part.as_bytes())));
        // GB/T 32905-2016, A.1 and A.2, and FIPS 180-2, B.1 and B.3.
        assert_eq!(
            hex(Hash::Sm3, &["abc"]),
            "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0"
        );
        assert_eq!(
            hex(Hash::Sm3, &["abcd"; 16]),
            "debe9ff92275b8a138604889c18e5a4d6fdb70e5387e5765293dcba39c0c5732"
        );
        assert_eq!(
            hex(Hash::Sha256, &["a", "bc"]),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
        assert_eq!(
            hex(Hash::Sha256, &[&*"a".repeat(1000); 1000]),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"
        );
    }

    #[test]
    fn purposes_and_the_blocks_of_an_expansion_differ() {
        assert_ne!(Hash::Sm3.of("ab", &[b"c"]), Hash::Sm3.of("a", &[b"bc"]));
        let wide: [u8; 64] = Hash::Sm3.expand("a", b"b");
        assert_ne!(wide[..32], wide[32..]);
    }
}

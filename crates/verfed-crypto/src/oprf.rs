//! The oblivious pseudorandom function of RFC 9497: the suite ristretto255-SHA512, in its OPRF mode.
//!
//! Each function works on a batch, on the caller's thread.

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use sha2::{Digest, Sha512};
use zeroize::Zeroizing;

use crate::Prg;
use crate::ecdh::{Point, scalar};

/// The function's value at one input.
pub type Output = [u8; 64];

const CONTEXT: &[u8] = b"OPRFV1-\0-ristretto255-SHA512";

/// The server's key.
pub struct Key(Zeroizing<Scalar>);

/// The inverses of the client's secret exponents, one for each input.
pub struct Blinds(Zeroizing<Vec<Scalar>>);

impl Key {
    /// Derives a key as `DeriveKeyPair` does.
    pub fn derive(seed: &[u8; 32], info: &[u8]) -> Self {
        let attempt = |counter: u8| {
            let bytes = Zeroizing::new(expand(&[seed, &length(info), info, &[counter]], b"DeriveKeyPair"));
            Zeroizing::new(Scalar::from_bytes_mod_order_wide(&bytes))
        };
        Self(
            (0..=u8::MAX)
                .map(attempt)
                .find(|key| **key != Scalar::ZERO)
                .expect("a hash is not zero 256 times"),
        )
    }

    /// Computes the function at inputs that the server knows.
    pub fn evaluate(&self, inputs: &[impl AsRef<[u8]>]) -> Vec<Output> {
        outputs(inputs, multiply(inputs.iter().map(|input| (hash_to_group(input.as_ref()), *self.0))))
    }

    /// Evaluates a client's blinded elements, or returns `None` if one is not valid.
    pub fn evaluate_blinded(&self, blinded: &[Point]) -> Option<Vec<Point>> {
        Some(multiply(decode(blinded)?.into_iter().map(|point| (point, *self.0))))
    }
}

impl Blinds {
    /// Blinds each input with a fresh exponent.
    pub fn new(inputs: &[impl AsRef<[u8]>], rng: &mut Prg) -> (Self, Vec<Point>) {
        Self::with(inputs, inputs.iter().map(|_| *scalar(rng)).collect())
    }

    /// Unblinds the server's answers to the first of the inputs, or returns `None` if one is not valid.
    pub fn finalize(&self, inputs: &[impl AsRef<[u8]>], evaluated: &[Point]) -> Option<Vec<Output>> {
        Some(outputs(inputs, multiply(decode(evaluated)?.into_iter().zip(self.0.iter().copied()))))
    }

    fn with(inputs: &[impl AsRef<[u8]>], blinds: Vec<Scalar>) -> (Self, Vec<Point>) {
        let mut blinds = Zeroizing::new(blinds);
        let points = inputs.iter().map(|input| hash_to_group(input.as_ref()));
        let blinded = multiply(points.zip(blinds.iter().copied()));
        if !blinds.is_empty() {
            Scalar::invert_batch_alloc(&mut blinds);
        }
        (Self(blinds), blinded)
    }
}

/// Multiplies and encodes. Encoding in a batch is far cheaper, but doubles each point, so the scalars are
/// halved.
fn multiply(pairs: impl Iterator<Item = (RistrettoPoint, Scalar)>) -> Vec<Point> {
    let halves: Vec<_> = pairs.map(|(point, scalar)| point * scalar.div_by_2()).collect();
    RistrettoPoint::double_and_compress_batch(&halves).into_iter().map(|point| point.0).collect()
}

fn decode(points: &[Point]) -> Option<Vec<RistrettoPoint>> {
    points
        .iter()
        .map(|bytes| CompressedRistretto(*bytes).decompress().filter(|point| !point.is_identity()))
        .collect()
}

fn outputs(inputs: &[impl AsRef<[u8]>], elements: Vec<Point>) -> Vec<Output> {
    let output = |(input, element): (&[u8], Point)| {
        hash(&[&length(input), input, &length(&element), &element, b"Finalize"]).finalize().into()
    };
    inputs.iter().map(AsRef::as_ref).zip(elements).map(output).collect()
}

fn hash_to_group(input: &[u8]) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&expand(&[input], b"HashToGroup-"))
}

/// Computes RFC 9380's `expand_message_xmd` for 64 bytes, which is one block of SHA-512.
fn expand(message: &[&[u8]], purpose: &[u8]) -> [u8; 64] {
    let finish = |state: Sha512| -> [u8; 64] {
        state
            .chain_update(purpose)
            .chain_update(CONTEXT)
            .chain_update([(purpose.len() + CONTEXT.len()) as u8])
            .finalize()
            .into()
    };
    let first = message.iter().fold(hash(&[&[0; 128]]), Digest::chain_update).chain_update([0, 64, 0]);
    finish(hash(&[&finish(first), &[1]]))
}

fn hash(parts: &[&[u8]]) -> Sha512 {
    parts.iter().fold(Sha512::new(), Digest::chain_update)
}

fn length(bytes: &[u8]) -> [u8; 2] {
    u16::try_from(bytes.len()).expect("inputs are short").to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_vectors_of_rfc_9497_appendix_a_1_1_hold() {
        let key = Key::derive(&[0xa3; 32], b"test key");
        assert_eq!(
            hex::encode(key.0.as_bytes()),
            "5ebcea5ee37023ccb9fc2d2019f9d7737be85591ae8652ffa9ef0f4d37063b0e"
        );
        let blind = hex::decode("64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706").unwrap();
        let inputs: [&[u8]; 2] = [&[0], &[0x5a; 17]];
        let (blinds, blinded) =
            Blinds::with(&inputs, vec![Scalar::from_bytes_mod_order(blind.try_into().unwrap()); 2]);
        let evaluated = key.evaluate_blinded(&blinded).unwrap();
        assert_eq!(
            Vec::from_iter(blinded.iter().chain(&evaluated).map(hex::encode)),
            [
                "609a0ae68c15a3cf6903766461307e5c8bb2f95e7e6550e1ffa2dc99e412803c",
                "da27ef466870f5f15296299850aa088629945a17d1f5b7f5ff043f76b3c06418",
                "7ec6578ae5120958eb2db1745758ff379e77cb64fe77b0b2d8cc917ea0869c7e",
                "b4cbf5a4f1eeda5a63ce7b77c7d23f461db3fcab0dd28e4e17cecb5c90d02c25",
            ]
        );
        for outputs in [blinds.finalize(&inputs, &evaluated).unwrap(), key.evaluate(&inputs)] {
            assert_eq!(
                Vec::from_iter(outputs.iter().map(hex::encode)),
                [
                    "527759c3d9366f277d8c6020418d96bb393ba2afb20ff90df23fb7708264e2f3\
                     ab9135e3bd69955851de4b1f9fe8a0973396719b7912ba9ee8aa7d0b5e24bcf6",
                    "f4a74c9c592497375e796aa837e907b1a045d34306a749db9f34221f7e750cb4\
                     f2a6413a6bf6fa5e19ba6348eb673934a722a7ede2e7621306d18951e7cf2c73",
                ]
            );
        }
    }

    #[test]
    fn the_identity_and_a_bad_encoding_are_refused() {
        let (key, blinds) =
            (Key::derive(&[1; 32], b""), Blinds::new(&[b"7"], &mut Prg::from_seed(&[2; 32])).0);
        for point in [[0; 32], [0xff; 32]] {
            assert!(key.evaluate_blinded(&[point]).is_none() && blinds.finalize(&[b"7"], &[point]).is_none());
        }
    }
}

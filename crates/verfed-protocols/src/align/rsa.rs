//! The oblivious pseudorandom function from blind signatures (De Cristofaro and Tsudik, Financial
//! Cryptography 2010).
//!
//! ```text
//! keyholder → finder   modulus            of a key made for this bucket
//! finder → keyholder   blinded hashes     H(x)·rᵉ for each of its ids
//! keyholder → finder   blind signatures   H(x)ᵈ·r
//! ```
//!
//! The finder divides by `r`. The output for an id is a hash of H(x)ᵈ.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::rsa::{Integer, PublicKey, SecretKey};
use verfed_crypto::{Engine, Hash, Id};
use verfed_net::Array;

use super::pairing::Pairing;
use crate::context::Context;

const MODULUS: Array<Integer> = Array::new("modulus");
const BLINDED_HASHES: Array<Integer> = Array::new("blinded hashes");
const BLIND_SIGNATURES: Array<Integer> = Array::new("blind signatures");

/// The ids in one message. It is small in tests, which could not afford to sign more than a real chunk.
pub(super) const CHUNK: usize = if cfg!(test) { 16 } else { 4096 };

pub(super) fn finder(
    context: &mut Context,
    Pairing { peer, hash, .. }: Pairing,
    ids: &[Id],
) -> Result<Vec<u128>> {
    let bad_modulus = |context: &Context| context.link.violation(peer, "a modulus that is not an RSA key's");
    let modulus = context.link.receive_array(peer, MODULUS, 1)?;
    let key = PublicKey::from_bytes(Engine::current(), &modulus[0]).ok_or_else(|| bad_modulus(context))?;
    let mut blindings = Vec::new();
    for chunk in ids.chunks(CHUNK) {
        let (blinded, blinding) =
            context.crypto(|rng| key.blind(hash, chunk, rng)).ok_or_else(|| bad_modulus(context))?;
        context.link.send_array(peer, BLINDED_HASHES, &blinded)?;
        blindings.push(blinding);
        context.progress.advance((blindings.len() * CHUNK) as f64 / (2 * ids.len()) as f64);
    }
    let mut outputs = Vec::with_capacity(ids.len());
    for (chunk, blinding) in ids.chunks(CHUNK).zip(blindings) {
        let signed = context.link.receive_array(peer, BLIND_SIGNATURES, chunk.len())?;
        outputs.extend(context.crypto(|_| hashed(hash, &key.unblind(blinding, &signed))));
    }
    Ok(outputs)
}

pub(super) fn keyholder(
    context: &mut Context,
    Pairing { peer, hash, theirs }: Pairing,
    ids: &[Id],
) -> Result<Vec<u128>> {
    let (key, total) =
        (context.crypto(|rng| SecretKey::generate(Engine::current(), rng)), (theirs + ids.len()) as f64);
    context.link.send_array(peer, MODULUS, &[key.public_key()])?;
    let mut signed = Vec::new();
    for first in (0..theirs).step_by(CHUNK) {
        let blinded = context.link.receive_array(peer, BLINDED_HASHES, CHUNK.min(theirs - first))?;
        signed.push(context.crypto(|_| key.sign_blinded(&blinded)));
        context.progress.advance(first as f64 / total);
    }
    for chunk in signed {
        context.link.send_array(peer, BLIND_SIGNATURES, &chunk)?;
    }
    let mut outputs = Vec::with_capacity(ids.len());
    for chunk in ids.chunks(CHUNK) {
        outputs.extend(context.crypto(|_| hashed(hash, &key.sign_ids(hash, chunk))));
        context.progress.advance((theirs + outputs.len()) as f64 / total);
    }
    Ok(outputs)
}

pub(super) fn traffic(finder_ids: usize) -> usize {
    (2 * finder_ids + 1) * size_of::<Integer>()
}

fn hashed(hash: Hash, signatures: &[Integer]) -> Vec<u128> {
    signatures.par_iter().map(|signature| u128::from_le_bytes(hash.short("rsa tag", &[signature]))).collect()
}

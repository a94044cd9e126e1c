//! The key holder's side: keys, encryption and decryption.

use zeroize::Zeroizing;

use super::noise::{Scaled, ternary};
use super::parameters::{Parameters, SEED_BYTES, modulus_low_word};
use super::poly::{AddProduct, LIMB_BYTES, Limb, Pack, ScaleAndAdd};
use super::prime::{MAX_PRIMES, PRIMES, Prime};
use super::transform::{Backward, Forward};
use crate::{Engine, Prg};

/// A ternary secret, under all four primes; a product that needs three uses the first three.
pub struct SecretKey {
    engine: Engine,
    /// The points of `s·R`, for the [radix](Prime::radix) that a product divides by.
    points: Vec<Zeroizing<Limb>>,
}

/// An encrypted block of one column: `(a, b)` with `b = a·s + e + q·m/t`, as points.
pub struct Ciphertext {
    pub(super) limbs: Vec<[Limb; 2]>,
}

/// An encryption of zero, from which anyone can make fresh ones.
pub struct PublicKey(pub(super) Ciphertext);

impl SecretKey {
    pub fn generate(engine: Engine, rng: &mut Prg) -> Self {
        Self { engine, points: points_times_radix(engine, &ternary(rng), &*PRIMES) }
    }

    /// Makes a public key, as the bytes for [`PublicKey::from_bytes`].
    pub fn public_key(&self, rng: &mut Prg) -> Vec<u8> {
        let mut bytes = vec![0; PublicKey::BYTES];
        self.encrypt_coefficients(&*PRIMES, Limb::zero(), rng, &mut bytes);
        bytes
    }

    /// Encrypts [`Parameters::rows`] values of each stacked column, end to end, into
    /// [`Parameters::ciphertext_bytes`] bytes. Values that are left out at the end are zero.
    pub fn encrypt(&self, parameters: &Parameters, values: &[i64], rng: &mut Prg, out: &mut [u8]) {
        let rows = parameters.rows();
        assert!(values.len() <= rows * parameters.stacked() && out.len() == parameters.ciphertext_bytes());
        // Reversing these columns once spares reversing every plain one.
        let mut message = Limb::zero();
        for (place, column) in
            message.words_mut().chunks_mut(rows * parameters.packed()).zip(values.chunks(rows))
        {
            for (coefficient, &value) in place[..rows].iter_mut().rev().zip(column) {
                *coefficient = value as u64;
            }
        }
        self.encrypt_coefficients(parameters.primes(), message, rng, out);
    }

    /// Decrypts the sums in a reply of [`Parameters::reply_bytes`] bytes, modulo 2^64.
    pub fn decrypt(&self, parameters: &Parameters, reply: &[u8]) -> Vec<i64> {
        let round = |phase: &u128| (phase.wrapping_add(1 << 63) >> 64) as i64;
        self.phases(parameters, reply).iter().map(round).collect()
    }

    /// Computes `2^128·(b − a·s)/q` at the wanted coefficients: the sum above the noise.
    pub(super) fn phases(&self, parameters: &Parameters, reply: &[u8]) -> Zeroizing<Vec<u128>> {
        assert_eq!(reply.len(), parameters.reply_bytes());
        let engine = self.engine;
        let mut phases = Zeroizing::new(vec![0u128; parameters.sums()]);
        let parts = reply.chunks(parameters.reply_bytes_per_prime());
        for (index, (prime, part)) in parameters.primes().iter().zip(parts).enumerate() {
            let (a, b) = part.split_at(LIMB_BYTES);
            let a = Limb::from_bytes(engine, prime, a);
            let mut product = Zeroizing::new(Limb::zero());
            engine.run(AddProduct { prime, sum: &mut product, left: &self.points[index], right: &a });
            engine.run(Backward { prime, values: &mut product });
            for ((phase, wanted), b) in phases.iter_mut().zip(parameters.wanted()).zip(b.as_chunks().0) {
                let residue = u64::from_le_bytes(*b) % prime.p + prime.p - product.words()[wanted];
                *phase = phase.wrapping_add(parameters.fraction(index, residue));
            }
        }
        phases
    }

    fn encrypt_coefficients(&self, primes: &[Prime], message: Limb, rng: &mut Prg, out: &mut [u8]) {
        let engine = self.engine;
        let (seed, limbs) = out.split_first_chunk_mut::<SEED_BYTES>().expect("room for the seed");
        *seed = rng.bytes();
        let mut public = Prg::from_seed(seed);
        let scaled = Scaled::new(engine, message, modulus_low_word(primes), rng);
        let (mut coefficients, mut b) = (Zeroizing::new(Limb::zero()), Limb::zero());
        for ((prime, secret), bytes) in primes.iter().zip(&self.points).zip(limbs.chunks_mut(LIMB_BYTES)) {
            scaled.residues(engine, prime, &mut coefficients);
            engine.run(Forward { prime, coefficients: &coefficients, points: &mut b });
            let a = Limb::uniform(engine, prime, &mut public);
            engine.run(AddProduct { prime, sum: &mut b, left: secret, right: &a });
            engine.run(Pack { prime, limb: &b, bytes });
        }
    }
}

impl Ciphertext {
    /// Reads [`Parameters::ciphertext_bytes`] bytes. Any bytes of that length are a ciphertext.
    pub fn from_bytes(engine: Engine, parameters: &Parameters, bytes: &[u8]) -> Self {
        assert_eq!(bytes.len(), parameters.ciphertext_bytes());
        Self::expand(engine, bytes)
    }

    fn expand(engine: Engine, bytes: &[u8]) -> Self {
        let (seed, limbs) = bytes.split_first_chunk().expect("a ciphertext starts with a seed");
        let mut public = Prg::from_seed(seed);
        let expand =
            |(prime, b)| [Limb::uniform(engine, prime, &mut public), Limb::from_bytes(engine, prime, b)];
        Self { limbs: PRIMES.iter().zip(limbs.chunks(LIMB_BYTES)).map(expand).collect() }
    }
}

impl PublicKey {
    /// The length of a public key on the wire.
    pub const BYTES: usize = SEED_BYTES + MAX_PRIMES * LIMB_BYTES;

    /// Reads a public key, or returns `None` unless there are exactly [`BYTES`](Self::BYTES) bytes.
    pub fn from_bytes(engine: Engine, bytes: &[u8]) -> Option<Self> {
        (bytes.len() == Self::BYTES).then(|| Self(Ciphertext::expand(engine, bytes)))
    }
}

/// Computes the points of `small·R` under each prime.
pub(super) fn points_times_radix(engine: Engine, small: &Limb, primes: &[Prime]) -> Vec<Zeroizing<Limb>> {
    let zero = Limb::zero();
    let transform = |prime: &Prime| {
        let mut points = Zeroizing::new(Limb::zero());
        engine.run(Forward { prime, coefficients: small, points: &mut points });
        engine.run(ScaleAndAdd { prime, values: &mut points, factor: prime.radix(engine), addend: &zero });
        points
    };
    primes.iter().map(transform).collect()
}

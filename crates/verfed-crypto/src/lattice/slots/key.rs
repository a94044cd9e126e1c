//! The key holder's side: keys, encryption and decryption.

use zeroize::Zeroizing;

use super::parameters::Parameters;
use crate::integers::fixed;
use crate::lanes::{Kernel, Lanes};
use crate::lattice::degree::DEGREE;
use crate::lattice::key::points_times_radix;
use crate::lattice::noise::{ETA, error, random_words, ternary};
use crate::lattice::parameters::SEED_BYTES;
use crate::lattice::poly::{AddProduct, Limb, Pack, ScaleAndAdd};
use crate::lattice::prime::{Factor, multiply};
use crate::lattice::transform::{Backward, Forward};
use crate::{Engine, Prg};

/// A ternary secret, for one set of parameters.
pub struct SecretKey {
    engine: Engine,
    parameters: Parameters,
    /// The points of `s·R`, for the radix that a product divides by.
    points: Vec<Zeroizing<Limb>>,
}

/// An encryption of zero, from which anyone can make fresh ones.
pub struct PublicKey {
    pub(super) engine: Engine,
    pub(super) parameters: Parameters,
    pub(super) limbs: Vec<[Limb; 2]>,
}

impl SecretKey {
    pub fn generate(engine: Engine, parameters: Parameters, rng: &mut Prg) -> Self {
        Self { engine, parameters, points: points_times_radix(engine, &ternary(rng), parameters.primes()) }
    }

    /// Makes a public key, as the bytes for [`PublicKey::from_bytes`].
    pub fn public_key(&self, rng: &mut Prg) -> Vec<u8> {
        let mut bytes = vec![0; self.parameters.ciphertext_bytes()];
        self.encrypt(&[], rng, &mut bytes);
        bytes
    }

    /// Encrypts up to [`DEGREE`] values of magnitude below `t` into [`Parameters::ciphertext_bytes`] bytes.
    pub fn encrypt(&self, slots: &[i64], rng: &mut Prg, out: &mut [u8]) {
        let (engine, primes) = (self.engine, self.parameters.primes());
        let mut message = random_words(rng);
        let plain = encode(engine, self.parameters, slots);
        engine.run(AddError { plain: &plain, random: &mut message, t: self.parameters.plain_modulus() });

        let (seed, limbs) = out.split_first_chunk_mut::<SEED_BYTES>().expect("room for the seed");
        *seed = rng.bytes();
        let (mut public, mut a, mut b) = (Prg::from_seed(seed), Limb::zero(), plain);
        let limbs = limbs.chunks_mut(primes[0].limb_bytes());
        for ((prime, secret), bytes) in primes.iter().zip(&self.points).zip(limbs) {
            engine.run(Forward { prime, coefficients: &message, points: &mut b });
            a.draw(engine, prime, &mut public);
            engine.run(AddProduct { prime, sum: &mut b, left: secret, right: &a });
            engine.run(Pack { prime, limb: &b, bytes });
        }
    }

    /// Decrypts a reply of [`Parameters::reply_bytes`] bytes to this party's share of each slot, below `t`.
    pub fn decrypt(&self, reply: &[u8]) -> Vec<u64> {
        let (engine, plain, primes) = (self.engine, self.parameters.plain(), self.parameters.primes());
        let (mut message, ratio) = (self.phases(reply), plain.p as f64 / primes[0].p as f64);
        for word in message.words_mut() {
            *word = fixed(*word as i64 as f64 * ratio) as u64;
        }
        let minus_q = primes.iter().fold(plain.p - 1, |product, prime| multiply(product, prime.p, plain.p));
        let factor = Factor::new(minus_q, plain.p);
        engine.run(ScaleAndAdd { prime: plain, values: &mut message, factor, addend: &Limb::zero() });
        decode(engine, self.parameters, &message)
    }

    /// Computes `b − a·s` modulo the reply's prime `p`, below `2p`.
    pub(super) fn phases(&self, reply: &[u8]) -> Zeroizing<Limb> {
        let (engine, prime) = (self.engine, &self.parameters.primes()[0]);
        let (a, b) = reply.split_at(prime.limb_bytes());
        let (mut points, mut phases) = (Limb::zero(), Zeroizing::new(Limb::zero()));
        engine.run(Forward { prime, coefficients: &Limb::from_bytes(engine, prime, a), points: &mut points });
        // A product takes its right factor fully reduced.
        for point in points.words_mut() {
            *point = below(below(*point, 2 * prime.p), prime.p);
        }
        engine.run(AddProduct { prime, sum: &mut phases, left: &self.points[0], right: &points });
        engine.run(Backward { prime, values: &mut phases });
        let b = Limb::from_bytes(engine, prime, b);
        engine.run(ScaleAndAdd {
            prime,
            values: &mut phases,
            factor: Factor::new(prime.p - 1, prime.p),
            addend: &b,
        });
        phases
    }
}

impl PublicKey {
    /// Reads [`Parameters::ciphertext_bytes`] bytes. Any bytes of that length are a key.
    pub fn from_bytes(engine: Engine, parameters: Parameters, bytes: &[u8]) -> Self {
        let mut limbs = Vec::new();
        expand(engine, parameters, bytes, &mut [Limb::zero(), Limb::zero()], |_, halves| {
            limbs.push(halves.clone())
        });
        Self { engine, parameters, limbs }
    }
}

/// Reads a ciphertext's `[a, b]` under each prime in turn, as points, and hands them to `each`.
pub(super) fn expand(
    engine: Engine,
    parameters: Parameters,
    bytes: &[u8],
    halves: &mut [Limb; 2],
    mut each: impl FnMut(usize, &[Limb; 2]),
) {
    assert_eq!(bytes.len(), parameters.ciphertext_bytes());
    let (seed, limbs) = bytes.split_first_chunk().expect("a ciphertext starts with a seed");
    let (mut public, primes) = (Prg::from_seed(seed), parameters.primes());
    for (index, (prime, b)) in primes.iter().zip(limbs.chunks(primes[0].limb_bytes())).enumerate() {
        halves[0].draw(engine, prime, &mut public);
        halves[1].read(engine, prime, b);
        each(index, halves);
    }
}

/// Finds the coefficients, below `t`, of the polynomial that has these slots.
pub(super) fn encode(engine: Engine, parameters: Parameters, slots: &[i64]) -> Limb {
    assert!(slots.len() <= DEGREE);
    let (mut limb, prime) = (Limb::zero(), parameters.plain());
    for (word, &slot) in limb.words_mut().iter_mut().zip(slots) {
        *word = prime.p.wrapping_add_signed(slot);
    }
    engine.run(Backward { prime, values: &mut limb });
    limb
}

/// Finds the slots, below `t`, of a polynomial whose coefficients are below `3t`.
pub(super) fn decode(engine: Engine, parameters: Parameters, coefficients: &Limb) -> Vec<u64> {
    let (mut points, prime) = (Limb::zero(), parameters.plain());
    engine.run(Forward { prime, coefficients, points: &mut points });

    points.words().iter().map(|&word| below(below(word, 2 * prime.p), prime.p)).collect()
}

/// Takes `[0, 2·bound)` to `[0, bound)`.
#[inline(always)]
pub(super) fn below(word: u64, bound: u64) -> u64 {
    let less = word.wrapping_sub(bound);
    less.wrapping_add(bound & ((less as i64) >> 63) as u64)
}

/// The kernel that turns each coefficient `m`, and 64 random bits, into `m + t·e`.
///
/// `m` is taken as `m − t` with probability `m/t`, so that its mean is zero. Any fixed choice would leave
/// noise that depends on the data and adds up, and so outgrows the tail bound that sizes the flood.
struct AddError<'a> {
    plain: &'a Limb,
    random: &'a mut Limb,
    t: u64,
}

impl Kernel for AddError<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let t = u64::from(self.t as u32);
        for (random, &plain) in self.random.words_mut().iter_mut().zip(self.plain.words()) {
            let threshold = ((*random >> (2 * ETA)) * t) >> (64 - 2 * ETA);
            let borrow = threshold.wrapping_sub(plain) >> 63;
            *random = error(*random).wrapping_sub(borrow).wrapping_mul(t).wrapping_add(plain);
        }
    }
}

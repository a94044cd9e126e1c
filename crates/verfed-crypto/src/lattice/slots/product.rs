//! The other party's side: multiplying under encryption, and making the reply safe to return.

use zeroize::Zeroizing;

use super::key::{PublicKey, below, decode, encode, expand};
use crate::Prg;
use crate::lanes::{Kernel, Lanes};
use crate::lattice::noise::{error, random_words, ternary};
use crate::lattice::poly::{AddProduct, Limb, Pack, Residues, ScaleAndAdd};
use crate::lattice::prime::{Factor, Prime, invert};
use crate::lattice::transform::{Backward, Forward};

/// The encrypted sum of some products in each slot. It can leave only as a [`reply`](Self::reply).
pub struct Sums<'a> {
    key: &'a PublicKey,
    /// The ciphertext `(a, b)/R` for each prime and the engine's radix `R`, as points below `2p`.
    limbs: Vec<[Limb; 2]>,
    points: Limb,
}

/// The bits in each of the two low digits of a flood. They are fewer than any prime has.
const DIGIT_BITS: u32 = 40;

impl<'a> Sums<'a> {
    pub fn new(key: &'a PublicKey) -> Self {
        let limbs = key.limbs.iter().map(|_| [Limb::zero(), Limb::zero()]).collect();
        Self { key, limbs, points: Limb::zero() }
    }

    /// Adds the product of a ciphertext with these values, of magnitude below `t`. Any bytes of the right
    /// length are a ciphertext.
    pub fn add(&mut self, ciphertext: &[u8], slots: &[i64]) {
        let PublicKey { engine, parameters, .. } = *self.key;
        let (mut plain, t) = (encode(engine, parameters, slots), parameters.plain_modulus());
        for word in plain.words_mut() {
            *word = below(*word + t / 2, t).wrapping_sub(t / 2);
        }
        let halves = &mut [Limb::zero(), Limb::zero()];
        expand(engine, parameters, ciphertext, halves, |index, halves| self.add_limb(index, &plain, halves));
    }

    /// Writes the masked sums as [`reply_bytes`](super::Parameters::reply_bytes) bytes for the key holder,
    /// and returns this party's share of each slot, below `t`.
    ///
    /// A fresh encryption of zero hides this party's values in `a`, the flood hides them in the noise, and
    /// the mask hides the sums. Rounding to one prime comes last, and anyone could do it.
    pub fn reply(mut self, flood_bits: u32, rng: &mut Prg, out: &mut [u8]) -> Vec<u64> {
        let PublicKey { engine, parameters, ref limbs } = *self.key;
        let (primes, t, blinding) = (parameters.primes(), parameters.plain_modulus(), ternary(rng));
        for (index, halves) in limbs.iter().enumerate() {
            self.add_limb(index, &blinding, halves);
        }
        let (mask, flood, mut errors) = (uniform(t, rng), Flood::new(flood_bits, rng), random_words(rng));
        for word in errors.words_mut() {
            *word = error(*word);
        }

        let zero = Limb::zero();
        for (prime, [a, b]) in primes.iter().zip(&mut self.limbs) {
            let over_t = Factor::new(invert(t, prime.p), prime.p);
            for (values, message, noise) in
                [(a, &zero, positive(&errors, prime)), (b, &*mask, flood.residues(self.key, prime))]
            {
                engine.run(Backward { prime, values });
                engine.run(ScaleAndAdd { prime, values, factor: prime.radix(engine), addend: message });
                engine.run(ScaleAndAdd { prime, values, factor: over_t, addend: &noise });
            }
        }

        while let [kept @ .., dropped] = &mut self.limbs[..]
            && !kept.is_empty()
        {
            let last = primes[kept.len()].p;
            for (prime, halves) in primes.iter().zip(kept) {
                for (values, dropped) in halves.iter_mut().zip(&*dropped) {
                    engine.run(Divide { prime, values, last, dropped });
                }
            }
            self.limbs.pop();
        }
        for (limb, bytes) in self.limbs[0].iter().zip(out.chunks_mut(primes[0].limb_bytes())) {
            engine.run(Pack { prime: &primes[0], limb, bytes });
        }
        decode(engine, parameters, &mask).into_iter().map(|slot| below(t - slot, t)).collect()
    }

    /// Adds the product of a small polynomial with a ciphertext, under one prime.
    fn add_limb(&mut self, index: usize, coefficients: &Limb, halves: &[Limb; 2]) {
        let (engine, prime) = (self.key.engine, &self.key.parameters.primes()[index]);
        engine.run(Forward { prime, coefficients, points: &mut self.points });
        for (sum, right) in self.limbs[index].iter_mut().zip(halves) {
            engine.run(AddProduct { prime, sum, left: &self.points, right });
        }
    }
}

/// A uniform integer in `[−2^bits, 2^bits)` for each coefficient, as three digits. The top one is signed.
struct Flood([Zeroizing<Limb>; 3]);

impl Flood {
    fn new(bits: u32, rng: &mut Prg) -> Self {
        assert!((2 * DIGIT_BITS..3 * DIGIT_BITS).contains(&bits));
        let [mut top, mut middle, mut low] = [(); 3].map(|()| random_words(rng));
        for word in top.words_mut() {
            *word = (*word as i64 >> (63 + 2 * DIGIT_BITS - bits)) as u64;
        }
        for word in middle.words_mut().iter_mut().chain(low.words_mut()) {
            *word >>= 64 - DIGIT_BITS;
        }
        Self([top, middle, low])
    }

    fn residues(&self, key: &PublicKey, prime: &Prime) -> Zeroizing<Limb> {
        let (mut values, factor) = (positive(&self.0[0], prime), Factor::new(1 << DIGIT_BITS, prime.p));
        for addend in &self.0[1..] {
            key.engine.run(ScaleAndAdd { prime, values: &mut values, factor, addend });
        }
        values
    }
}

/// Takes signed values of magnitude below `p` to `(0, 2p)`.
fn positive(signed: &Limb, prime: &Prime) -> Zeroizing<Limb> {
    let mut values = Zeroizing::new(signed.clone());
    for word in values.words_mut() {
        *word = word.wrapping_add(prime.p);
    }
    values
}

/// Draws coefficients below `t`, each from 128 random bits.
fn uniform(t: u64, rng: &mut Prg) -> Zeroizing<Limb> {
    let (mut high, low) = (random_words(rng), random_words(rng));
    for (high, &low) in high.words_mut().iter_mut().zip(low.words()) {
        let [upper, lower] = [*high, low].map(|word| u128::from(word) * u128::from(t));
        *high = ((upper + (lower >> 64)) >> 64) as u64;
    }
    high
}

/// The kernel that divides coefficients by the smaller prime `last`, rounding down, given their residues
/// under it. All are below twice their prime.
struct Divide<'a> {
    prime: &'a Prime,
    values: &'a mut Residues,
    last: u64,
    dropped: &'a Residues,
}

impl Kernel for Divide<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let inverse = Factor::new(invert(self.last, self.prime.p), self.prime.p);
        let (p, last) = (L::splat(self.prime.p), L::splat(self.last));
        for (value, dropped) in self.values.iter_mut().zip(self.dropped) {
            *value = inverse.times(L::load(value).add(p).sub(L::load(dropped).reduce(last)), p).store();
        }
    }
}

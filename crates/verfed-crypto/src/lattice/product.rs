//! The other party's side: multiplying under encryption, and making the reply safe to return.

use rand::RngExt;
use zeroize::Zeroizing;

use super::key::{Ciphertext, PublicKey};
use super::noise::{Scaled, ternary};
use super::parameters::{Parameters, REPLY_PRIMES, modulus_low_word};
use super::poly::{AddProduct, LIMB_BYTES, Limb, Pack, ScaleAndAdd};
use super::prime::{Factor, PRIMES, invert};
use super::transform::{Backward, Forward};
use crate::{Engine, Prg};

/// One block of rows of [`Parameters::packed`] plain columns.
pub struct Plaintext {
    coefficients: Limb,
    points: Limb,
}

/// The encrypted inner products of one encrypted column with some plain ones, over many blocks.
/// It can leave only as a [`reply`](Self::reply).
pub struct Sums {
    engine: Engine,
    /// The ciphertext `(a, b)/R` for each prime and the engine's radix `R`, as points below `2p`.
    limbs: Vec<[Limb; 2]>,
}

impl Default for Plaintext {
    fn default() -> Self {
        Self { coefficients: Limb::zero(), points: Limb::zero() }
    }
}

impl Plaintext {
    /// Returns the packed columns, of [`Parameters::rows`] values each, for the caller to fill.
    pub fn columns(&mut self, parameters: &Parameters) -> impl Iterator<Item = &mut [i64]> {
        let values: &mut [i64] = bytemuck::cast_slice_mut(self.coefficients.words_mut());
        values.chunks_exact_mut(parameters.rows()).take(parameters.packed())
    }

    /// Adds its products with each encrypted column's block to that column's sums.
    pub fn multiply_into(&mut self, ciphertexts: &[Ciphertext], sums: &mut [Sums]) {
        let Some(Sums { engine, limbs }) = sums.first() else { return };
        let (engine, primes) = (*engine, limbs.len());
        for (index, prime) in PRIMES[..primes].iter().enumerate() {
            engine.run(Forward { prime, coefficients: &self.coefficients, points: &mut self.points });
            for (ciphertext, sums) in ciphertexts.iter().zip(&mut *sums) {
                for (right, sum) in ciphertext.limbs[index].iter().zip(&mut sums.limbs[index]) {
                    engine.run(AddProduct { prime, sum, left: &self.points, right });
                }
            }
        }
    }
}

impl Sums {
    pub fn new(engine: Engine, parameters: &Parameters) -> Self {
        let limbs = parameters.primes().iter().map(|_| [Limb::zero(), Limb::zero()]).collect();
        Self { engine, limbs }
    }

    /// Adds the sums over other blocks of the same columns.
    pub fn merge(&mut self, other: &Self) {
        for ((prime, own), other) in PRIMES.iter().zip(&mut self.limbs).zip(&other.limbs) {
            for (values, addend) in own.iter_mut().zip(other) {
                self.engine.run(ScaleAndAdd { prime, values, factor: Factor::new(1, prime.p), addend });
            }
        }
    }

    /// Writes the sums, plus `masks`, as [`Parameters::reply_bytes`] bytes for the key holder.
    ///
    /// Three things keep the plain columns from it, and each is needed: a fresh encryption of zero
    /// hides them in `a`, the flood hides them in the noise, and the coefficients of `b` that hold
    /// other products of them are not sent.
    pub fn reply(
        mut self,
        parameters: &Parameters,
        key: &PublicKey,
        masks: &[i64],
        rng: &mut Prg,
        out: &mut [u8],
    ) {
        assert!(masks.len() == parameters.sums() && out.len() == parameters.reply_bytes());
        let (engine, primes) = (self.engine, parameters.primes());
        let mut message = Limb::zero();
        for (wanted, &mask) in parameters.wanted().zip(masks) {
            message.words_mut()[wanted] = mask as u64;
        }
        let errors = [Limb::zero(), message].map(|m| Scaled::new(engine, m, modulus_low_word(primes), rng));
        let blinding = ternary(rng);
        let mut flood = || rng.random::<i128>() >> (127 - parameters.flood_bits());
        let floods = Zeroizing::new(masks.iter().map(|_| flood()).collect::<Vec<_>>());

        let [mut coefficients, mut points] = [(); 2].map(|()| Zeroizing::new(Limb::zero()));
        for (index, prime) in primes.iter().enumerate() {
            let halves = &mut self.limbs[index];
            engine.run(Forward { prime, coefficients: &blinding, points: &mut points });
            for (sum, right) in halves.iter_mut().zip(&key.0.limbs[index]) {
                engine.run(AddProduct { prime, sum, left: &points, right });
            }
            let (factor, [a, b]) = (prime.radix(engine), halves);
            errors[0].residues(engine, prime, &mut coefficients);
            engine.run(Forward { prime, coefficients: &coefficients, points: &mut points });
            engine.run(ScaleAndAdd { prime, values: a, factor, addend: &points });

            engine.run(Backward { prime, values: b });
            errors[1].residues(engine, prime, &mut coefficients);
            for (wanted, flood) in parameters.wanted().zip(&*floods) {
                let sum = i128::from(factor.times_word(b.words()[wanted], prime.p));
                let error = i128::from(coefficients.words()[wanted] as i64);
                b.words_mut()[wanted] = (sum + error + flood).rem_euclid(prime.p.into()) as u64;
            }
        }

        while self.limbs.len() > REPLY_PRIMES {
            self.drop_last_prime(parameters);
        }
        let parts = out.chunks_mut(parameters.reply_bytes_per_prime());
        for ((prime, [a, b]), part) in primes.iter().zip(&self.limbs).zip(parts) {
            let (bytes, wanted_bytes) = part.split_at_mut(LIMB_BYTES);
            engine.run(Pack { prime, limb: a, bytes });
            for (slot, wanted) in wanted_bytes.as_chunks_mut().0.iter_mut().zip(parameters.wanted()) {
                *slot = b.words()[wanted].to_le_bytes();
            }
        }
    }

    /// Divides a finished reply by its last prime, rounding down. Its `a` is points and its `b` coefficients.
    /// Anyone could do this to the reply, so it does not weaken the hiding.
    fn drop_last_prime(&mut self, parameters: &Parameters) {
        let [mut last_a, last_b] = self.limbs.pop().expect("a reply keeps some primes");
        let (engine, last) = (self.engine, &PRIMES[self.limbs.len()]);
        engine.run(Backward { prime: last, values: &mut last_a });
        let (mut points, zero) = (Limb::zero(), Limb::zero());
        for (prime, [a, b]) in PRIMES.iter().zip(&mut self.limbs) {
            let (p, inverse) = (prime.p, Factor::new(invert(last.p, prime.p), prime.p));
            engine.run(Forward { prime, coefficients: &last_a, points: &mut points });
            engine.run(ScaleAndAdd { prime, values: &mut points, factor: Factor::new(p - 1, p), addend: a });
            engine.run(ScaleAndAdd { prime, values: &mut points, factor: inverse, addend: &zero });
            std::mem::swap(a, &mut points);
            for wanted in parameters.wanted() {
                b.words_mut()[wanted] =
                    inverse.times_word(b.words()[wanted] + p - last_b.words()[wanted], p) % p;
            }
        }
    }
}

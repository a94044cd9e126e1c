//! The key holder's side: everything is done modulo `p²` and `q²`, and joined by the Chinese
//! remainder theorem.

use std::sync::OnceLock;

use rayon::prelude::*;
use zeroize::Zeroizing;

use super::comb::Comb;
use super::encryption::{encrypt_all, values_per_ciphertext};
use super::parameters::{KEY_BITS, Parameters, ciphertext_bytes};
use crate::modular::power::power;
use crate::modular::primes::factors_vartime;
use crate::modular::ring::{Element, Modulus, Ring};
use crate::modular::words::Words;
use crate::{Engine, Prg};

/// The factors of `n`. They are wiped on drop, and can be neither printed nor serialised.
pub struct SecretKey {
    n: Words,
    n_squared: Words,
    h: Words,
    factors: [Factor; 2],
}

/// One factor, here called `p`; the other is `q`.
struct Factor {
    modulus: Modulus,
    /// `p − 1`, the exponent that strips a randomiser.
    order: Words,
    /// `q⁻² mod p²`, as plain digits and in Montgomery form.
    share_digits: Zeroizing<Element>,
    share: Zeroizing<Element>,
    comb: OnceLock<Comb>,
}

impl SecretKey {
    /// Generates a key of 1024, 2048 or 3072 bits. The search for primes takes variable time.
    pub fn generate(engine: Engine, bits: usize, rng: &mut Prg) -> Self {
        assert!(KEY_BITS.contains(&bits), "keys have 1024, 2048 or 3072 bits");
        Self::from_factors(engine, factors_vartime(bits, rng), rng)
    }

    /// Returns the bytes for [`PublicKey::from_bytes`](super::PublicKey::from_bytes).
    pub fn public_key(&self) -> Vec<u8> {
        [self.n.bytes(), self.h.bytes()].concat()
    }

    /// Encrypts some rows of every encrypted column, into [`Parameters::row_bytes`] bytes a row.
    /// Panics if an entry exceeds the budget.
    pub fn encrypt(&self, parameters: &Parameters, columns: &[Vec<i64>], rng: &mut Prg) -> Vec<u8> {
        assert_eq!(parameters.key_bits, self.bits());
        let Self { n, h, factors: [p, q], .. } = self;
        let combs = [p, q].map(|factor| factor.comb.get_or_init(|| Comb::new(&factor.modulus, h, n)));
        let plaintext = |index| parameters.pack(columns, index, n);
        encrypt_all(
            n,
            p.modulus.lanes(),
            parameters.ciphertexts(columns),
            rng,
            plaintext,
            |powers, exponents| {
                let [at_p, at_q] = [(p, combs[0]), (q, combs[1])].map(|(factor, comb)| {
                    let mut ring = Ring::new(&factor.modulus);
                    let (mut batch, randomisers) = (ring.load(powers), comb.power(&mut ring, exponents));
                    ring.multiply(&mut batch, &randomisers);
                    ring.store_times(batch, &factor.share_digits, powers.len())
                });
                let join =
                    |(x, y)| Words::join([(x, &q.modulus.square), (y, &p.modulus.square)], &self.n_squared);
                at_p.iter().zip(&at_q).map(join).collect()
            },
        )
    }

    /// Decrypts the sums in a reply of [`Parameters::reply_bytes`] bytes, plus their masks, modulo 2^64. That
    /// of encrypted column `e` and plain column `j` is at `e·plain + j`. Other bytes give nonsense.
    pub fn decrypt(&self, parameters: &Parameters, reply: &[u8]) -> Vec<i64> {
        assert_eq!(parameters.key_bits, self.bits());
        parameters.unpack(&self.plaintexts(parameters.reply_ciphertexts(), reply))
    }

    /// Decrypts the `count` values from [`PublicKey::encrypt_values`](super::PublicKey::encrypt_values).
    /// Other bytes give nonsense.
    pub fn decrypt_values(&self, count: usize, bytes: &[u8]) -> Vec<i64> {
        let packed = values_per_ciphertext(self.bits());
        let plaintexts = self.plaintexts(count.div_ceil(packed), bytes);
        (0..count).map(|index| plaintexts[index / packed][index % packed] as i64).collect()
    }

    /// Makes the key of the test vectors, and returns its factors. Its seed is fixed, so it hides nothing.
    #[doc(hidden)]
    pub fn for_test_vectors(engine: Engine, bits: usize) -> (Self, [Vec<u8>; 2]) {
        let seeded = || Prg::from_seed(&[0; 32]);
        let factors = factors_vartime(bits, &mut seeded());
        let bytes = factors.each_ref().map(|factor| factor.bytes().to_vec());
        (Self::from_factors(engine, factors, &mut seeded()), bytes)
    }

    pub(super) fn from_factors(engine: Engine, [p, q]: [Words; 2], rng: &mut Prg) -> Self {
        let n = Words::product(&p, &q);
        let x = Words::random_below(&n, rng).to_integer();
        let mut h = n.clone();
        h.subtract(&Words::from_integer(&x.square_mod(&n.to_integer().to_nz().expect("n is odd"))));
        let factors = [Factor::new(engine, &p, &q), Factor::new(engine, &q, &p)];
        Self { n_squared: Words::product(&n, &n), n, h, factors }
    }

    /// Decrypts `count` ciphertexts, reading missing ones as zero.
    pub(super) fn plaintexts(&self, count: usize, bytes: &[u8]) -> Vec<Words> {
        let size = ciphertext_bytes(self.bits());
        let ciphertext = |index: usize| match bytes.get(index * size..(index + 1) * size) {
            Some(bytes) => Words::from_bytes(bytes),
            None => Words::zero(size / 8),
        };
        // The two halves of a ciphertext take neighbouring lanes, so a lone one needs a single power.
        let [p, q] = &self.factors;
        let halves = (0..2 * count).into_par_iter().chunks(p.modulus.lanes());
        let shares: Vec<_> = halves
            .flat_map_iter(|halves| {
                let factors = [0, 1].map(|lane| &self.factors[(halves[0] + lane) % 2]);
                let mut ring = Ring::mixed(&factors.map(|factor| &factor.modulus));
                let batch = ring.load(&halves.iter().map(|half| ciphertext(half / 2)).collect::<Vec<_>>());
                // `c^(p−1) = 1 − mq·p`, and `m/q mod p` is this factor's share of `m`.
                let stripped = power(&mut ring, &batch, &factors.map(|factor| &factor.order));
                let shares = ring.gather(factors.map(|factor| &factor.share[..]));
                ring.logarithms(stripped, &shares, halves.len())
            })
            .collect();
        let join = |[x, y]: &[Words; 2]| Words::join([(x, &q.modulus.root), (y, &p.modulus.root)], &self.n);
        shares.as_chunks().0.iter().map(join).collect()
    }

    fn bits(&self) -> usize {
        64 * self.n.len()
    }
}

impl Factor {
    fn new(engine: Engine, p: &Words, q: &Words) -> Self {
        let modulus = Modulus::new(engine, p.clone(), 4 * 64 * p.len());
        let mut order = p.clone();
        order.subtract(&[1]);
        let square = modulus.square.to_integer().to_odd().map(Zeroizing::new).expect("p is odd");
        let inverse = Words::product(q, q).to_integer().invert_odd_mod(&square);
        let inverse = Zeroizing::new(inverse.expect("the factors differ"));
        let mut ring = Ring::new(&modulus);
        let share = ring.load(&[Words::from_integer(&inverse)]);
        let share = Zeroizing::new(ring.scatter(&share, 1).remove(0));
        Self { share_digits: modulus.digits(&inverse), share, modulus, order, comb: OnceLock::new() }
    }
}

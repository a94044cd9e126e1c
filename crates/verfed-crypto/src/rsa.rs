//! Blind RSA signatures over a full-domain hash (Chaum, 1982), at 2048 bits.
//!
//! The blinder sends `H(x)·rᵉ` for a uniform `r`, gets `H(x)ᵈ·r` back, and divides by `r`. Integers
//! are sent little-endian, at their full length.

use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::modular::power::power;
use crate::modular::primes::factors_vartime;
use crate::modular::ring::{Batch, Element, Modulus, Ring};
use crate::modular::words::Words;
use crate::{Engine, Hash, Id, Prg};

/// The length of the modulus.
pub const BYTES: usize = 256;

/// A residue, or the modulus.
pub type Integer = [u8; BYTES];

/// The factors of `n`. They are wiped on drop, and can be neither printed nor serialised.
pub struct SecretKey {
    n: Words,
    factors: [Factor; 2],
}

/// The modulus `n`. The exponent is always 65,537.
pub struct PublicKey(Modulus);

/// The inverses of one message's blinding factors, a batch of lanes at a time.
pub struct Blinding(Vec<Batch>);

/// One factor, here called `p`; the other is `q`.
struct Factor {
    modulus: Modulus,
    /// `1/e mod (p − 1)`.
    exponent: Words,
    /// `1/q mod p`, as plain digits.
    share: Zeroizing<Element>,
}

/// The squarings in a power of `e = 2^16 + 1`.
const SQUARINGS: usize = 16;
/// The length at which a random integer is uniform modulo `n`, but for 2^−256.
const WIDE_BYTES: usize = BYTES + 32;
/// The room for loading an integer of [`WIDE_BYTES`], modulo `n` or a factor.
const INPUT_BITS: usize = 16 * BYTES;
/// The ids that share one inversion in each lane.
const GROUP: usize = 1024;

impl SecretKey {
    /// Generates a key. The search for primes takes variable time.
    pub fn generate(engine: Engine, rng: &mut Prg) -> Self {
        loop {
            let [p, q] = factors_vartime(8 * BYTES, rng);
            if let (Some(at_p), Some(at_q)) = (Factor::new(engine, &p, &q), Factor::new(engine, &q, &p)) {
                return Self { n: Words::product(&p, &q), factors: [at_p, at_q] };
            }
        }
    }

    pub fn public_key(&self) -> Integer {
        integer(&self.n)
    }

    /// Signs what [`PublicKey::blind`] gave another party.
    pub fn sign_blinded(&self, blinded: &[Integer]) -> Vec<Integer> {
        self.sign(blinded, |blinded| Words::from_bytes(blinded))
    }

    /// Signs the full-domain hash of each of this party's own ids.
    pub fn sign_ids(&self, hash: Hash, ids: &[Id]) -> Vec<Integer> {
        self.sign(ids, |id| full_domain(hash, id))
    }

    fn sign<T: Sync>(&self, items: &[T], message: impl Fn(&T) -> Words + Sync) -> Vec<Integer> {
        let [p, q] = &self.factors;
        let sign_batch = |items: &[T]| {
            let messages: Vec<_> = items.iter().map(&message).collect();
            let [at_p, at_q] = [p, q].map(|factor| {
                let mut ring = Ring::new(&factor.modulus);
                let batch = ring.load(&messages);
                let root = power(&mut ring, &batch, &[&factor.exponent]);
                ring.store_times(root, &factor.share, items.len())
            });
            let join =
                |(x, y)| integer(&Words::join([(&x, &q.modulus.root), (&y, &p.modulus.root)], &self.n));
            at_p.into_iter().zip(at_q).map(join)
        };
        items.par_chunks(p.modulus.lanes()).flat_map_iter(sign_batch).collect()
    }
}

impl Factor {
    /// Precomputes the constants for `p`, or returns `None` if `e` divides `p − 1`.
    fn new(engine: Engine, p: &Words, q: &Words) -> Option<Self> {
        let invert = |value: &Words, modulus: &Words| {
            let modulus = modulus.to_integer().to_nz().map(Zeroizing::new).expect("a factor is above 1");
            value.to_integer().invert_mod(&modulus).into_option().map(Zeroizing::new)
        };
        let mut order = p.clone();
        order.subtract(&[1]);
        let exponent = Words::from_integer(&*invert(&Words::new(&[(1 << SQUARINGS) + 1], p.len()), &order)?);
        let modulus = Modulus::unsquared(engine, p.clone(), INPUT_BITS);
        Some(Self { share: modulus.digits(&*invert(q, p)?), modulus, exponent })
    }
}

impl PublicKey {
    /// Reads a modulus, which must be odd and have its full length.
    pub fn from_bytes(engine: Engine, n: &Integer) -> Option<Self> {
        (n[0] & 1 == 1 && n[BYTES - 1] >> 7 == 1)
            .then(|| Self(Modulus::unsquared(engine, Words::from_bytes(n), INPUT_BITS)))
    }

    /// Hashes and blinds each id for the signer. Returns `None` if a blinding factor has no inverse, which
    /// shows that the modulus has a small factor.
    pub fn blind(&self, hash: Hash, ids: &[Id], rng: &mut Prg) -> Option<(Vec<Integer>, Blinding)> {
        let groups = ids.par_chunks(GROUP).zip(rng.forks(ids.len().div_ceil(GROUP)));
        let groups: Vec<_> =
            groups.map(|(ids, mut rng)| self.blind_group(hash, ids, &mut rng)).collect::<Option<_>>()?;
        let (blinded, inverses): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
        Some((blinded.concat(), Blinding(inverses.into_iter().flatten().collect())))
    }

    /// Recovers the ids' signatures from those of what [`blind`](Self::blind) gave. Other bytes give
    /// nonsense.
    pub fn unblind(&self, Blinding(inverses): Blinding, signed: &[Integer]) -> Vec<Integer> {
        let unblind_batch = |(signed, inverses): (&[Integer], Batch)| {
            let mut ring = Ring::new(&self.0);
            let mut batch =
                ring.load(&signed.iter().map(|signed| Words::from_bytes(signed)).collect::<Vec<_>>());
            ring.multiply(&mut batch, &inverses);
            ring.store(batch, signed.len()).into_iter().map(|signature| integer(&signature))
        };
        signed.par_chunks(self.0.lanes()).zip(inverses).flat_map_iter(unblind_batch).collect()
    }

    fn blind_group(&self, hash: Hash, ids: &[Id], rng: &mut Prg) -> Option<(Vec<Integer>, Vec<Batch>)> {
        let mut ring = Ring::new(&self.0);
        let (mut blinded, mut factors) = (Vec::with_capacity(ids.len()), Vec::new());
        for ids in ids.chunks(ring.lanes()) {
            let factor =
                ring.load(&ids.iter().map(|_| Words::random(WIDE_BYTES / 8, rng)).collect::<Vec<_>>());
            let hashes = ring.load(&ids.iter().map(|id| full_domain(hash, id)).collect::<Vec<_>>());
            let mut batch = factor.clone();
            ring.square(&mut batch, SQUARINGS);
            ring.multiply(&mut batch, &factor);
            ring.multiply(&mut batch, &hashes);
            blinded.extend(ring.store(batch, ids.len()).iter().map(integer));
            factors.push(factor);
        }
        Some((blinded, self.invert_all(&mut ring, &factors)?))
    }

    /// Inverts every factor by Montgomery's trick: one inversion of the product of all, and three products
    /// each.
    fn invert_all(&self, ring: &mut Ring, factors: &[Batch]) -> Option<Vec<Batch>> {
        let (mut product, mut inverses) = (ring.one(), Vec::with_capacity(factors.len()));
        for factor in factors {
            inverses.push(product.clone());
            ring.multiply(&mut product, factor);
        }
        let n = self.0.root.to_integer().to_odd().expect("the modulus is odd");
        let invert = |product: Words| {
            let inverse = product.to_integer().invert_odd_mod(&n).into_option().map(Zeroizing::new)?;
            Some(Words::from_integer(&inverse))
        };
        let wholes: Vec<_> =
            ring.store(product, ring.lanes()).into_iter().map(invert).collect::<Option<_>>()?;
        let mut rest = ring.load(&wholes);
        for (inverse, factor) in inverses.iter_mut().zip(factors).rev() {
            ring.multiply(inverse, &rest);
            ring.multiply(&mut rest, factor);
        }
        Some(inverses)
    }
}

fn full_domain(hash: Hash, id: &Id) -> Words {
    Words::from_bytes(&hash.expand::<WIDE_BYTES>("full domain", id))
}

fn integer(words: &Words) -> Integer {
    words.bytes().try_into().expect("a residue has the modulus's length")
}

#[cfg(test)]
mod tests {
    use crypto_bigint::BoxedUint;
    use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};

    use super::*;

    /// Checks a signature with `crypto-bigint`'s arithmetic.
    fn verifies(n: &Integer, signature: &Integer, message: &Words) -> bool {
        let [n, signature] = [n, signature].map(|bytes| BoxedUint::from_le_slice(bytes, 2048).unwrap());
        let parameters = BoxedMontyParams::new_vartime(n.to_odd().unwrap());
        let power = BoxedMontyForm::new(signature.clone(), &parameters).pow(&BoxedUint::from(65_537u32));
        signature < n && power.retrieve() == message.to_integer().rem(&n.to_nz().unwrap())
    }

    #[test]
    fn an_unblinded_signature_is_the_signers_own_and_verifies() {
        // Each engine signs for the next one, and so each also blinds.
        let engines = Engine::available();
        let pairs = engines.iter().zip(engines.iter().cycle().skip(1));
        for ((&signer, &blinder), (hash, count)) in
            pairs.zip([(Hash::Sha256, 19), (Hash::Sm3, 17)].into_iter().cycle())
        {
            let mut rng = Prg::from_seed(&[count; 32]);
            let (key, ids): (_, Vec<Id>) =
                (SecretKey::generate(signer, &mut rng), (0..count).map(|id| [id; 16]).collect());
            let public = PublicKey::from_bytes(blinder, &key.public_key()).unwrap();
            let (blinded, blinding) = public.blind(hash, &ids, &mut rng).unwrap();
            assert!(blinded[0] != public.blind(hash, &ids, &mut rng).unwrap().0[0]);
            let signatures = public.unblind(blinding, &key.sign_blinded(&blinded));
            assert!(signatures == key.sign_ids(hash, &ids));
            for (id, signature) in ids.iter().zip(&signatures) {
                assert!(verifies(&key.public_key(), signature, &full_domain(hash, id)));
            }
            let extremes = [[0; BYTES], [0xff; BYTES], key.public_key()];
            for (message, signature) in extremes.iter().zip(key.sign_blinded(&extremes)) {
                assert!(verifies(&key.public_key(), &signature, &Words::from_bytes(message)));
            }
        }
    }

    #[test]
    fn a_modulus_that_is_even_short_or_smooth_is_refused() {
        let key = |n: Integer| PublicKey::from_bytes(Engine::current(), &n);
        assert!(key([0xfe; BYTES]).is_none() && key([0x7f; BYTES]).is_none());
        let smooth = key([0xff; BYTES]).unwrap();
        assert!(smooth.blind(Hash::Sha256, &[[0; 16]; 64], &mut Prg::from_seed(&[1; 32])).is_none());
    }
}

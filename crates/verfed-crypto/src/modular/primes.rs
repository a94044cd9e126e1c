//! The search for a key's factors.

use crypto_bigint::{BoxedUint, Gcd};
use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use zeroize::Zeroizing;

use super::words::Words;
use crate::Prg;

/// Finds primes `p ≡ q ≡ 3 mod 4` with `gcd(p − 1, q − 1) = 2`, whose product has exactly `key_bits` bits.
/// The residues of Jacobi symbol 1 then form a cyclic group, in which `h` lies.
pub(crate) fn factors_vartime(key_bits: usize, rng: &mut Prg) -> [Words; 2] {
    let bits = key_bits as u32 / 2;
    let half = |prime: &BoxedUint| Zeroizing::new(prime.shr(1));
    let p = blum_prime_vartime(bits, rng, |_| true);
    let q = blum_prime_vartime(bits, rng, |q| Zeroizing::new(half(&p).gcd(&*half(q))).is_one().into());
    [p, q].map(|prime| Words::from_integer(&prime))
}

fn blum_prime_vartime(bits: u32, rng: &mut Prg, suits: impl Fn(&BoxedUint) -> bool) -> Zeroizing<BoxedUint> {
    let sieves = SmallFactorsSieveFactory::new(Flavor::Any, bits, SetBits::TwoMsb).expect("primes are long");
    let accept = |_: &mut Prg, candidate: &BoxedUint| {
        candidate.bit_vartime(1) && is_prime(Flavor::Any, candidate) && suits(candidate)
    };
    Zeroizing::new(sieve_and_find(rng, sieves, accept).ok().flatten().expect("the sieves never run out"))
}

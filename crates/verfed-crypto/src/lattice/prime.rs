//! The primes of the ciphertext modulus, and the constants that depend on one of them.

use std::sync::LazyLock;

use super::degree::DEGREE;
use crate::Engine;
use crate::lanes::{Kernel, LOW_52, Lanes, Octet};

/// The four largest primes below 2^50 that are 1 modulo `2·DEGREE`, each with a root of −1 of
/// order `2·DEGREE`. Four times such a prime fits the 52 bits that IFMA multiplies.
const PRIMES_AND_ROOTS: [(u64, u64); MAX_PRIMES] = [
    (0x3_ffff_ffff_c001, 971_709_613_313_032),
    (0x3_ffff_fffc_c001, 1_096_684_567_043_902),
    (0x3_ffff_ffef_4001, 340_368_873_960_073),
    (0x3_ffff_ffe9_4001, 684_195_787_594_020),
];

pub(super) const MAX_PRIMES: usize = 4;
pub(super) const PRIME_BITS: u32 = 50;

pub(super) static PRIMES: LazyLock<[Prime; MAX_PRIMES]> =
    LazyLock::new(|| PRIMES_AND_ROOTS.map(|(p, root)| Prime::new(p, root)));

/// A prime of the modulus, with its precomputed constants.
pub(super) struct Prime {
    pub p: u64,
    /// `1/p mod 2^52`.
    pub inverse: u64,
    /// `2^52`, the radix of a Montgomery product.
    montgomery: Factor,
    /// `2^−64` and `2^−12`: they divide the low 52 and the high 12 bits of a word by `t`.
    pub over_t: [Factor; 2],
    pub over_degree: Factor,
    pub forward: Twiddles,
    pub backward: Twiddles,
}

/// A constant, with the quotient that Shoup's multiplication needs.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub value: u64,
    pub quotient: u64,
}

/// Powers of the root as a binary tree: node 1 serves the first stage, and `k` has `2k`, `2k + 1`.
pub(super) struct Twiddles {
    /// The nodes of the ten stages whose butterflies span whole octets.
    pub shared: Vec<Factor>,
    /// The seven nodes below each octet of each 64 coefficients, one octet a lane.
    pub per_lane: Vec<[[Octet; 2]; 7]>,
    pub floats: FloatTwiddles,
}

/// The nodes of [`Twiddles`] as [`centred`] doubles, which need no quotients.
pub(super) struct FloatTwiddles {
    pub shared: Vec<f64>,
    pub per_lane: Vec<[Octet; 7]>,
}

impl Prime {
    /// Returns the radix `R` by which this engine's products of points are divided.
    pub fn radix(&self, engine: Engine) -> Factor {
        if engine.run(IsMontgomery) { self.montgomery } else { Factor::new(1, self.p) }
    }

    /// Returns the length of `p`, which is even.
    pub fn bits(&self) -> u32 {
        self.p.ilog2() + 1
    }

    /// Returns the size of a limb on the wire.
    pub fn limb_bytes(&self) -> usize {
        DEGREE * self.bits() as usize / 8
    }

    /// Prepares a prime that is 1 modulo `2·DEGREE`, with a root of −1 of that order.
    pub fn new(p: u64, root: u64) -> Self {
        // Newton's iteration doubles the correct low bits each time, from three.
        let lift = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(p.wrapping_mul(x)));
        let reciprocal = |x| Factor::new(invert(x, p), p);
        Self {
            p,
            inverse: (0..5).fold(p, lift) & LOW_52,
            montgomery: Factor::new(power(2, 52, p), p),
            over_t: [reciprocal(power(2, 64, p)), reciprocal(1 << 12)],
            over_degree: reciprocal(DEGREE as u64),
            forward: Twiddles::new(root, p),
            backward: Twiddles::new(invert(root, p), p),
        }
    }
}

impl Factor {
    pub fn new(value: u64, p: u64) -> Self {
        Self { value, quotient: ((u128::from(value) << 52) / u128::from(p)) as u64 }
    }

    /// Multiplies `x` by this constant, into `[0, 2p)`, for `x < 2^52`.
    #[inline(always)]
    pub fn times<L: Lanes>(self, x: L, p: L) -> L {
        x.mul_shoup(L::splat(self.value), L::splat(self.quotient), p)
    }

    /// Multiplies one word below 2^52 by this constant, into `[0, 2p)`.
    pub fn times_word(self, x: u64, p: u64) -> u64 {
        let multiple = ((u128::from(x) * u128::from(self.quotient)) >> 52) as u64;
        x.wrapping_mul(self.value).wrapping_sub(multiple.wrapping_mul(p))
    }
}

impl Twiddles {
    fn new(root: u64, p: u64) -> Self {
        let powers: Vec<u64> =
            std::iter::successors(Some(1), |&x| Some(multiply(x, root, p))).take(DEGREE).collect();
        let node = |k: usize| Factor::new(powers[k.reverse_bits() >> (usize::BITS - DEGREE.ilog2())], p);
        let below = |first_octet: usize, descendant: usize| {
            let depth = descendant.ilog2();
            let factors: [Factor; 8] = std::array::from_fn(|lane| {
                node(((DEGREE / 8 + first_octet + lane - 1) << depth) + descendant)
            });
            [Octet(factors.map(|f| f.value)), Octet(factors.map(|f| f.quotient))]
        };
        let shared: Vec<_> = (0..DEGREE / 8).map(node).collect();
        let per_lane: Vec<[_; 7]> =
            (0..DEGREE / 64).map(|square| std::array::from_fn(|i| below(8 * square, i + 1))).collect();
        let doubles = |[values, _]: [Octet; 2]| Octet(values.0.map(|value| centred(value, p).to_bits()));
        let floats = FloatTwiddles {
            shared: shared.iter().map(|factor| centred(factor.value, p)).collect(),
            per_lane: per_lane.iter().map(|nodes| nodes.map(doubles)).collect(),
        };
        Self { shared, per_lane, floats }
    }
}

struct IsMontgomery;

impl Kernel for IsMontgomery {
    type Output = bool;

    #[inline(always)]
    fn run<L: Lanes>(self) -> bool {
        L::MONTGOMERY
    }
}

/// Returns the representative of a public constant that is nearest to zero.
pub(super) fn centred(value: u64, p: u64) -> f64 {
    if value > p / 2 { -((p - value) as f64) } else { value as f64 }
}

/// Multiplies modulo `p`. It is for public constants only: division takes a time that depends on its
/// operands.
pub(super) fn multiply(a: u64, b: u64, p: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(p)) as u64
}

pub(super) fn invert(x: u64, p: u64) -> u64 {
    power(x, p - 2, p)
}

fn power(base: u64, exponent: u64, p: u64) -> u64 {
    (0..u64::BITS).rev().fold(1, |result, bit| {
        let square = multiply(result, result, p);
        if exponent >> bit & 1 == 1 { multiply(square, base, p) } else { square }
    })
}

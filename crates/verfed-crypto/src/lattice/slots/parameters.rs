//! The two sets of moduli, and the flood that each has room for.

use std::sync::LazyLock;

use crate::lattice::degree::DEGREE;
use crate::lattice::parameters::{ERROR_TAIL, SEED_BYTES, STATISTICAL_BITS};
use crate::lattice::prime::{PRIMES, Prime};

/// A plaintext modulus `t`, and the three primes of a ciphertext modulus `q`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parameters {
    /// `t` has 26 bits, and each prime 42.
    Narrow,
    /// `t` has 32 bits, and each prime 50.
    Wide,
}

// Each is the largest of its length that is 1 modulo 2·DEGREE, with a root of −1 of that order.
static NARROW_PLAIN: LazyLock<Prime> = LazyLock::new(|| Prime::new(0x3ff_0001, 8_157_893));
static WIDE_PLAIN: LazyLock<Prime> = LazyLock::new(|| Prime::new(0xfff8_8001, 865_907_846));
static NARROW_PRIMES: LazyLock<[Prime; 3]> = LazyLock::new(|| {
    [
        Prime::new(0x3ff_fffa_8001, 3_761_857_733_064),
        Prime::new(0x3ff_fff3_c001, 4_051_916_851_763),
        Prime::new(0x3ff_fff0_c001, 1_897_799_179_668),
    ]
});

impl Parameters {
    /// Chooses the narrower set whose `t` has at least `plain_bits` bits, and that has room to flood so many
    /// sums of so many terms.
    pub fn new(plain_bits: u32, terms: usize, sums: usize) -> Option<Self> {
        [Self::Narrow, Self::Wide].into_iter().find(|set| {
            // Decryption is exact while the noise is below q/2t.
            let room = 3 * set.primes()[0].bits() - set.plain().bits() - 2;
            plain_bits <= set.plain().bits() && set.flood_bits(terms, sums) <= room
        })
    }

    /// Returns `t`.
    pub fn plain_modulus(self) -> u64 {
        self.plain().p
    }

    /// Returns the `bits` for which a flood that is uniform in `[−2^bits, 2^bits)` hides the factors of so
    /// many sums of so many terms.
    pub fn flood_bits(self, terms: usize, sums: usize) -> u32 {
        let tail = ERROR_TAIL * (self.plain_modulus() as f64 / 2.0) * ((terms.max(1) * DEGREE) as f64).sqrt();
        let coefficients = sums.max(1).next_multiple_of(DEGREE) as f64;
        (tail.log2() + coefficients.log2() + STATISTICAL_BITS).ceil() as u32
    }

    /// Returns the size of a ciphertext, and of a public key.
    pub fn ciphertext_bytes(self) -> usize {
        SEED_BYTES + 3 * self.primes()[0].limb_bytes()
    }

    /// Returns the size of a reply, which is rounded to one prime.
    pub fn reply_bytes(self) -> usize {
        2 * self.primes()[0].limb_bytes()
    }

    pub(super) fn plain(self) -> &'static Prime {
        match self {
            Self::Narrow => &NARROW_PLAIN,
            Self::Wide => &WIDE_PLAIN,
        }
    }

    /// Returns the primes of `q`, from the largest down.
    pub(super) fn primes(self) -> &'static [Prime] {
        match self {
            Self::Narrow => &*NARROW_PRIMES,
            Self::Wide => &PRIMES[..3],
        }
    }
}

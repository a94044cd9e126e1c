//! The choices that one product needs: how many primes, how much flooding, and how many columns in a reply.

use super::degree::DEGREE;
use super::poly::LIMB_BYTES;
use super::prime::{Factor, MAX_PRIMES, PRIME_BITS, PRIMES, Prime, invert, multiply};

/// The packing, flood and modulus of one product. Both parties derive them from public sizes and bounds.
#[derive(Clone)]
pub struct Parameters {
    packed: usize,
    stacked: usize,
    flood_bits: u32,
    primes: usize,
    /// The constants that take a residue to its share of `x/q`, for each prime of a reply.
    fractions: Vec<Fraction>,
}

/// Bits of statistical security with which a reply hides the plain columns.
pub(super) const STATISTICAL_BITS: f64 = 40.0;

/// Ten deviations of an error. Each is subgaussian with variance at most `η/2 + 1/4`, the quarter
/// for the rounding, so a sum leaves the bound with probability below 2^−71.
pub(super) const ERROR_TAIL: f64 = 10.0 * 3.28;

/// The widest flood, which is drawn as a 128-bit integer.
const MAX_FLOOD_BITS: u32 = 126;

/// The number of primes that a reply is rounded to. That adds noise below 2^14, where there is room for 2^34.
pub(super) const REPLY_PRIMES: usize = 2;

pub(super) const SEED_BYTES: usize = 32;

/// One prime's constants in `x/q = Σ (x·(q/p)⁻¹ mod p)/p` modulo 1.
#[derive(Clone)]
struct Fraction {
    cofactor_inverse: Factor,
    /// `2^128/p`: its integer part, and 64 bits after the point.
    reciprocal: (u128, u64),
}

impl Parameters {
    /// Chooses parameters for replies of `packed` columns each, `outputs` sums in all, and plain columns
    /// whose Euclidean norm is at most `norm`. Returns `None` if that is more than the modulus has room for.
    pub fn new(packed: usize, outputs: usize, norm: f64) -> Option<Self> {
        Self::stacking(packed, 1, outputs, norm)
    }

    /// Does what [`new`](Self::new) does, for ciphertexts that hold `stacked` encrypted columns each.
    pub fn stacking(packed: usize, stacked: usize, outputs: usize, norm: f64) -> Option<Self> {
        assert!((1..=DEGREE).contains(&(packed * stacked)));
        let tail = ERROR_TAIL * norm.max(1.0) * (packed as f64).sqrt();
        let flood_bits = (tail.log2() + (outputs.max(1) as f64).log2() + STATISTICAL_BITS).ceil() as u32;
        // Decryption is exact while the noise is below q/2t, which is just under 2^(50·primes − 65).
        let room = |primes: usize| (PRIME_BITS * primes as u32 - 66).min(MAX_FLOOD_BITS);
        let count = (3..=MAX_PRIMES).find(|&primes| flood_bits <= room(primes))?;
        let primes = &PRIMES[..REPLY_PRIMES];
        let fractions = primes.iter().map(|prime| Fraction::new(prime.p, primes)).collect();
        (norm < 2f64.powi(PRIME_BITS as i32 - 1)).then_some(Self {
            packed,
            stacked,
            flood_bits,
            primes: count,
            fractions,
        })
    }

    /// Returns the number of plain columns in one plaintext.
    pub fn packed(&self) -> usize {
        self.packed
    }

    /// Returns the number of encrypted columns in one ciphertext.
    pub fn stacked(&self) -> usize {
        self.stacked
    }

    /// Returns the number of sums in one reply: those of each encrypted column in turn.
    pub fn sums(&self) -> usize {
        self.packed * self.stacked
    }

    /// Returns the number of rows in one ciphertext.
    pub fn rows(&self) -> usize {
        DEGREE / self.sums()
    }

    /// Returns the `bits` for which a reply's noise is uniform in `[−2^bits, 2^bits)`.
    pub fn flood_bits(&self) -> u32 {
        self.flood_bits
    }

    pub fn ciphertext_bytes(&self) -> usize {
        SEED_BYTES + self.primes * LIMB_BYTES
    }

    pub fn reply_bytes(&self) -> usize {
        REPLY_PRIMES * self.reply_bytes_per_prime()
    }

    pub(super) fn reply_bytes_per_prime(&self) -> usize {
        LIMB_BYTES + 8 * self.sums()
    }

    pub(super) fn primes(&self) -> &'static [Prime] {
        &PRIMES[..self.primes]
    }

    /// Lists the coefficients of a product that hold the inner products.
    pub(super) fn wanted(&self) -> impl Iterator<Item = usize> {
        (1..=self.sums()).map(|column| column * self.rows() - 1)
    }

    /// Computes the share of `2^128·x/q` that comes from `residue`, below 2^52, of `x` modulo prime `index`.
    pub(super) fn fraction(&self, index: usize, residue: u64) -> u128 {
        let Fraction { cofactor_inverse, reciprocal: (whole, part) } = self.fractions[index];
        let share = u128::from(cofactor_inverse.times_word(residue, PRIMES[index].p));
        share.wrapping_mul(whole).wrapping_add((share * u128::from(part)) >> 64)
    }
}

/// Computes `q mod t`.
pub(super) fn modulus_low_word(primes: &[Prime]) -> u64 {
    primes.iter().fold(1, |product, prime| product.wrapping_mul(prime.p))
}

impl Fraction {
    fn new(p: u64, primes: &[Prime]) -> Self {
        let others = primes.iter().filter(|other| other.p != p);
        let cofactor = others.fold(1, |product, other| multiply(product, other.p, p));
        let wide = u128::from(p);
        let remainder = u128::MAX % wide + 1;
        Self {
            cofactor_inverse: Factor::new(invert(cofactor, p), p),
            reciprocal: (u128::MAX / wide, ((remainder << 64) / wide) as u64),
        }
    }
}

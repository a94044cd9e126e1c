//! Pads from ring-LWE, whose sums over any rows are known to whoever has their secret and a hint.
//!
//! A vector is sent plus `A·s + e`, for a public `A`, a fresh ternary `s` of degree 2048 and a centred
//! binomial `e`. The sum of that over some rows is the vector's, plus `hint·s` and a small error, where the
//! hint is the sum of those rows of `A`. This is SimplePIR (Henzinger, Hong, Corrigan-Gibbs, Meiklejohn and
//! Vaikuntanathan, USENIX Security 2023) on a ring.
//!
//! `Z[X]/(X^8192 + 1)` is four copies of the ring in `X^4`, so one transform pads four runs of 2048 rows.

use rand::{Rng, RngExt};
use zeroize::Zeroizing;

use super::degree::DEGREE;
use super::key::points_times_radix;
use super::noise::{error, random_words};
use super::parameters::ERROR_TAIL;
use super::poly::{AddProduct, Limb};
use super::prime::PRIMES;
use super::transform::{Backward, Forward};
use crate::lanes::{Kernel, Lanes};
use crate::{Engine, Prg};

/// The length of a secret, and of a hint.
pub const SECRET_LENGTH: usize = 2048;
/// The most bits of the modulus, for 128-bit security by the Homomorphic Encryption Standard.
pub const MAX_BITS: u32 = 2 * DIGIT_BITS;

/// The bits in each half of an entry of `A`. A half's product with a secret stays far below the prime.
const DIGIT_BITS: u32 = 27;
const RUNS: usize = DEGREE / SECRET_LENGTH;

/// Returns a bound on the sum of so many errors, which fails with probability below 2^−71.
pub fn error_bound(errors: usize) -> f64 {
    ERROR_TAIL * (errors as f64).sqrt()
}

/// The secret of one pad. Padding uses it up.
pub struct PadSecret(Zeroizing<Vec<i8>>);

/// The public matrix, at the party that pads.
pub struct Padder {
    engine: Engine,
    /// The points of the low and the high half of each 8192 entries.
    points: Vec<[Limb; 2]>,
}

/// The public matrix, at the party that adds up.
pub struct HintMatrix {
    engine: Engine,
    /// Each run's polynomial `a`, after `−a`. Row `i` of the run is the 2048 entries from `i + 1` on.
    runs: Vec<Vec<u64>>,
}

impl PadSecret {
    pub fn generate(rng: &mut Prg) -> Self {
        let words = Zeroizing::new(rng.random::<[u64; SECRET_LENGTH]>());
        Self(Zeroizing::new(words.iter().map(|&word| ((u128::from(word) * 3) >> 64) as i8 - 1).collect()))
    }

    /// Returns the coefficient that entry `index` of a hint is multiplied by.
    pub fn against_hint(&self, index: usize) -> i64 {
        self.0[SECRET_LENGTH - 1 - index].into()
    }
}

impl Padder {
    /// Expands the matrix of this seed for so many rows.
    pub fn new(engine: Engine, seed: &[u8; 32], rows: usize) -> Self {
        let prime = &PRIMES[0];
        let transform = |entries: Vec<u64>| {
            [0, DIGIT_BITS].map(|shift| {
                let (mut digits, mut points) = (Limb::zero(), Limb::zero());
                for (digit, entry) in digits.words_mut().iter_mut().zip(&entries) {
                    *digit = entry >> shift & ((1 << DIGIT_BITS) - 1);
                }
                engine.run(Forward { prime, coefficients: &digits, points: &mut points });
                for point in points.words_mut() {
                    *point %= prime.p;
                }
                points
            })
        };
        Self { engine, points: entries(seed, rows).map(transform).collect() }
    }

    /// Computes each value times `2^shift`, plus its pad. Only the low [`MAX_BITS`] bits may be sent.
    pub fn pad(&self, secret: PadSecret, values: &[u64], shift: u32, rng: &mut Prg) -> Vec<u64> {
        let (engine, prime) = (self.engine, &PRIMES[0]);
        let mut spread = Zeroizing::new(Limb::zero());
        for (word, &coefficient) in spread.words_mut().iter_mut().step_by(RUNS).zip(&*secret.0) {
            *word = coefficient as u64;
        }
        let left = &points_times_radix(engine, &spread, &PRIMES[..1])[0];
        let mut padded: Vec<_> = values.iter().map(|value| value << shift).collect();
        for (padded, halves) in padded.chunks_mut(DEGREE).zip(&self.points) {
            for (value, random) in padded.iter_mut().zip(random_words(rng).words()) {
                *value = value.wrapping_add(error(*random));
            }
            for (right, shift) in halves.iter().zip([0, DIGIT_BITS]) {
                let mut product = Zeroizing::new(Limb::zero());
                engine.run(AddProduct { prime, sum: &mut product, left, right });
                engine.run(Backward { prime, values: &mut product });
                for (value, &residue) in padded.iter_mut().zip(product.words()) {
                    let is_negative = ((prime.p / 2).wrapping_sub(residue) as i64 >> 63) as u64;
                    *value = value.wrapping_add(residue.wrapping_sub(prime.p & is_negative) << shift);
                }
            }
        }
        padded
    }
}

impl HintMatrix {
    /// Expands the matrix of this seed for so many rows.
    pub fn new(engine: Engine, seed: &[u8; 32], rows: usize) -> Self {
        let run = |entries: &[u64], run: usize| {
            let coefficients = entries[run..].iter().step_by(RUNS);
            coefficients.clone().map(|entry| entry.wrapping_neg()).chain(coefficients.copied()).collect()
        };
        let runs = entries(seed, rows).flat_map(|entries| (0..RUNS).map(move |index| run(&entries, index)));
        Self { engine, runs: runs.collect() }
    }

    /// Adds up the matrix's rows that have each code below `count`. Its memory accesses follow the codes.
    pub fn hints_vartime(&self, codes: &[u8], count: usize) -> Vec<Vec<u64>> {
        let (mut hints, mut members) = (vec![vec![0; SECRET_LENGTH]; count], vec![Vec::new(); count]);
        for (index, run) in self.runs.iter().enumerate() {
            let block = &codes[index / RUNS * DEGREE..];
            for (place, &code) in block.iter().take(DEGREE).skip(index % RUNS).step_by(RUNS).enumerate() {
                members[usize::from(code)].push(place + 1);
            }
            for (hint, starts) in hints.iter_mut().zip(&mut members) {
                self.engine.run(AddRows { hint, run, starts });
                starts.clear();
            }
        }
        hints
    }
}

/// Draws the entries that define each 8192 rows of the matrix.
fn entries(seed: &[u8; 32], rows: usize) -> impl Iterator<Item = Vec<u64>> {
    let mut public = Prg::from_seed(seed);
    (0..rows.div_ceil(DEGREE)).map(move |_| {
        let mut entries = vec![0u64; DEGREE];
        public.fill_bytes(bytemuck::cast_slice_mut(&mut entries));
        entries
    })
}

/// The kernel that adds some rows of a run to a hint, a few registers' worth at a time.
struct AddRows<'a> {
    hint: &'a mut [u64],
    run: &'a [u64],
    starts: &'a [usize],
}

impl Kernel for AddRows<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        const TILE: usize = 32;
        for (tile, hint) in self.hint.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            let mut sums = *hint;
            for start in self.starts {
                let row: &[u64; TILE] =
                    self.run[start + tile * TILE..].first_chunk().expect("a run is twice as long");
                for (sum, entry) in sums.iter_mut().zip(row) {
                    *sum = sum.wrapping_add(*entry);
                }
            }
            *hint = sums;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_padded_values_less_hint_times_secret_is_the_sum_within_the_error() {
        let (rows, seed, mut rng) = (DEGREE + 777, [3; 32], Prg::from_seed(&[1; 32]));
        let codes: Vec<u8> =
            (0..rows).map(|row| if row == 4321 { 3 } else { rng.random_range(0..3) }).collect();
        let values: Vec<u64> = (0..rows).map(|_| rng.random()).collect();
        let signed = |word: u64| (word << (64 - MAX_BITS)) as i64 >> (64 - MAX_BITS);
        for engine in Engine::available() {
            let secret = PadSecret::generate(&mut rng);
            let coefficients: Vec<_> = (0..SECRET_LENGTH).map(|index| secret.against_hint(index)).collect();
            let padded = Padder::new(engine, &seed, rows).pad(secret, &values, 15, &mut rng);
            let pads: Vec<_> =
                padded.iter().zip(&values).map(|(padded, value)| padded.wrapping_sub(value << 15)).collect();
            assert!(pads.iter().filter(|&&pad| signed(pad).abs() < 1 << 46).count() < rows / 100);
            for (code, hint) in (0..).zip(HintMatrix::new(engine, &seed, rows).hints_vartime(&codes, 5)) {
                let members: Vec<_> = (0..rows).filter(|&row| codes[row] == code).collect();
                let sum = members.iter().fold(0u64, |sum, &row| sum.wrapping_add(pads[row]));
                let known = crate::integers::dot(bytemuck::cast_slice(&hint), &coefficients) as u64;
                let error = signed(sum.wrapping_sub(known)).abs() as f64;
                assert!(
                    error <= error_bound(members.len()) / 2.0 && (error > 0.0 || members.len() < 2),
                    "{error}"
                );
            }
        }
    }
}

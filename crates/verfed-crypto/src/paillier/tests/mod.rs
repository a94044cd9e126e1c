mod arithmetic;
mod hostile;
mod messages;
mod products;
mod secrecy;
mod vectors;

use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::parameters::{KEY_BITS, ciphertext_bytes};
use super::*;
use crate::modular::words::Words;
use crate::{Engine, Prg};

struct Keys {
    bits: usize,
    secret: SecretKey,
    public: PublicKey,
}

/// Columns to encrypt, plain ones, and the budget that they keep to.
struct Case {
    encrypted: Vec<Vec<i64>>,
    plain: Vec<Vec<i64>>,
    sum_bits: u32,
}

impl Keys {
    /// Makes the same keys every time, on the factors in the vector file.
    fn new(engine: Engine, bits: usize) -> Self {
        let secret = SecretKey::from_factors(engine, vectors::factors(bits), &mut seeded(0));
        Self { bits, public: PublicKey::from_bytes(engine, bits, &secret.public_key()).unwrap(), secret }
    }
}

impl Case {
    /// Draws signed entries of the given widths, and takes the least budget that holds their sums.
    fn random(seed: u8, rows: usize, [encrypted, plain]: [usize; 2], bits: [u32; 2]) -> Self {
        let mut rng = seeded(seed);
        let mut columns = |count, bits: u32| -> Vec<Vec<i64>> {
            let mut entry = || rng.random_range(1 - (1 << bits)..1 << bits);
            (0..count).map(|_| (0..rows).map(|_| entry()).collect()).collect()
        };
        let mut case =
            Self { encrypted: columns(encrypted, bits[0]), plain: columns(plain, bits[1]), sum_bits: 0 };
        let largest = case.expected().iter().map(|sum| sum.unsigned_abs()).max().unwrap_or(0);
        case.sum_bits = bits[0].max(u64::BITS - largest.leading_zeros());
        case
    }

    fn parameters(&self, keys: &Keys) -> Parameters {
        Parameters::new(keys.bits, self.encrypted.len(), self.plain.len(), self.sum_bits).unwrap()
    }

    fn expected(&self) -> Vec<i64> {
        let dot = |a: &[i64], b: &[i64]| {
            let sum: i128 = a.iter().zip(b).map(|(&a, &b)| i128::from(a) * i128::from(b)).sum();
            i64::try_from(sum).unwrap()
        };
        self.encrypted.iter().flat_map(|a| self.plain.iter().map(move |b| dot(a, b))).collect()
    }

    fn multiply<'a>(&self, keys: &'a Keys, ciphertexts: &[u8], block_rows: usize) -> Sums<'a> {
        let parameters = self.parameters(keys);
        let mut sums = Sums::new(&keys.public, &parameters);
        for (block, bytes) in ciphertexts.chunks(block_rows * parameters.row_bytes().max(1)).enumerate() {
            sums.add_vartime(bytes, &|index, out| {
                out.copy_from_slice(&self.plain[index][block * block_rows..][..out.len()]);
            });
        }
        sums
    }

    /// Checks the whole exchange against plain sums, and returns all the bytes that it sent.
    fn check(&self, keys: &Keys, block_rows: usize, masked: bool) -> Vec<u8> {
        let (parameters, mut rng) = (self.parameters(keys), seeded(1));
        let ciphertexts = keys.secret.encrypt(&parameters, &self.encrypted, &mut rng);
        assert_eq!(ciphertexts.len(), self.encrypted.first().map_or(0, Vec::len) * parameters.row_bytes());
        let (reply, masks) = self.multiply(keys, &ciphertexts, block_rows).reply(masked, &mut rng);
        assert_eq!(reply.len(), parameters.reply_bytes());
        assert!(masks.iter().all(|&mask| (mask != 0) == masked));
        let sums = keys.secret.decrypt(&parameters, &reply);
        let unmasked: Vec<_> = sums.iter().zip(masks).map(|(sum, mask)| sum.wrapping_sub(mask)).collect();
        assert_eq!(unmasked, self.expected());
        [ciphertexts, reply].concat()
    }
}

fn engines() -> impl Iterator<Item = Engine> {
    Engine::available().into_iter()
}

fn seeded(seed: u8) -> Prg {
    Prg::from_seed(&[seed; 32])
}

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use super::poly::LIMB_BYTES;
use super::*;
use crate::{Engine, Prg};

/// One encrypted column, some plain ones, and a mask for each of those.
struct Case {
    encrypted: Vec<i64>,
    plain: Vec<Vec<i64>>,
    masks: Vec<i64>,
}

struct Evaluation {
    parameters: Parameters,
    key: SecretKey,
    ciphertexts: Vec<u8>,
    reply: Vec<u8>,
}

impl Case {
    fn random(seed: u8, rows: usize, columns: usize, plain_bits: u32) -> Self {
        let mut rng = Prg::from_seed(&[seed; 32]);
        let mut column = |length, shift| (0..length).map(|_| rng.random::<i64>() >> shift).collect();
        Self {
            encrypted: column(rows, 0),
            masks: column(columns, 0),
            plain: (0..columns).map(|_| column(rows, 64 - plain_bits)).collect(),
        }
    }

    fn expected(&self) -> Vec<i64> {
        let sum = |(column, &mask): (&Vec<i64>, &i64)| {
            column.iter().zip(&self.encrypted).fold(mask, |sum, (&x, &m)| sum.wrapping_add(x.wrapping_mul(m)))
        };
        self.plain.iter().zip(&self.masks).map(sum).collect()
    }

    /// Runs both sides. Keys and ciphertexts are always the same; `reply_seed` drives the other party alone.
    fn evaluate(&self, engine: Engine, reply_seed: u8) -> Evaluation {
        let norm = |column: &Vec<i64>| column.iter().map(|&x| (x as f64).powi(2)).sum::<f64>().sqrt();
        let largest = self.plain.iter().map(norm).fold(0.0, f64::max);
        let parameters = Parameters::new(self.plain.len(), self.plain.len(), largest).unwrap();
        let mut rng = Prg::from_seed(&[0; 32]);
        let key = SecretKey::generate(engine, &mut rng);
        let public = PublicKey::from_bytes(engine, &key.public_key(&mut rng)).unwrap();

        let mut ciphertexts = Vec::new();
        let mut sums = Sums::new(engine, &parameters);
        for (block, values) in self.encrypted.chunks(parameters.rows()).enumerate() {
            let mut bytes = vec![0; parameters.ciphertext_bytes()];
            key.encrypt(&parameters, values, &mut rng, &mut bytes);
            let mut plaintext = Plaintext::default();
            for (slots, column) in plaintext.columns(&parameters).zip(&self.plain) {
                slots[..values.len()].copy_from_slice(&column[block * parameters.rows()..][..values.len()]);
            }
            let mut part = [Sums::new(engine, &parameters)];
            plaintext.multiply_into(&[Ciphertext::from_bytes(engine, &parameters, &bytes)], &mut part);
            sums.merge(&part[0]);
            ciphertexts.extend(bytes);
        }
        let mut reply = vec![0; parameters.reply_bytes()];
        sums.reply(&parameters, &public, &self.masks, &mut Prg::from_seed(&[reply_seed; 32]), &mut reply);
        Evaluation { parameters, key, ciphertexts, reply }
    }
}

impl Evaluation {
    fn sums(&self) -> Vec<i64> {
        self.key.decrypt(&self.parameters, &self.reply)
    }

    /// Returns the noise of each sum, as a share of the flood's stated size.
    fn noise(&self) -> Vec<f64> {
        let modulus_bits = 50 * self.parameters.primes().len() as i32;
        let unit = 2f64.powi(modulus_bits - 128 - self.parameters.flood_bits() as i32);
        let phases = self.key.phases(&self.parameters, &self.reply);
        phases.iter().map(|&phase| phase as i64 as f64 * unit).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sums_are_exact_and_the_engines_send_the_same_bytes(
        seed: u8, rows in 1..3000usize, columns in 1..40usize, plain_bits in 1..44u32,
    ) {
        let case = Case::random(seed, rows, columns, plain_bits);
        let portable = case.evaluate(Engine::PORTABLE, 1);
        for engine in Engine::available() {
            let evaluation = case.evaluate(engine, 1);
            prop_assert_eq!(evaluation.sums(), case.expected());
            prop_assert!(evaluation.ciphertexts == portable.ciphertexts);
            prop_assert!(evaluation.reply == portable.reply);
        }
    }
}

#[test]
fn extreme_values_and_block_edges_are_exact() {
    for rows in [DEGREE - 1, DEGREE, DEGREE + 1] {
        for (encrypted, plain) in [(i64::MAX, 1 << 42), (i64::MIN, -(1 << 42)), (-1, 1 << 32), (0, 0)] {
            let case = Case {
                encrypted: vec![encrypted; rows],
                plain: vec![vec![plain; rows]],
                masks: vec![i64::MIN],
            };
            let portable = case.evaluate(Engine::PORTABLE, 1);
            for engine in Engine::available() {
                let evaluation = case.evaluate(engine, 1);
                assert_eq!(evaluation.sums(), case.expected(), "{rows} {encrypted} {plain}");
                assert!(evaluation.ciphertexts == portable.ciphertexts && evaluation.reply == portable.reply);
            }
        }
    }
}

#[test]
fn a_fourth_prime_is_taken_when_the_flood_needs_it() {
    let primes = |norm_bits| Parameters::new(1, 1, 2f64.powi(norm_bits)).map(|p| p.primes().len());
    assert_eq!([primes(38), primes(39), primes(49)], [Some(3), Some(4), None]);
}

#[test]
fn two_replies_to_the_same_ciphertexts_share_nothing_but_their_sums() {
    let case = Case::random(3, 100, 16, 16);
    let [first, second] = [1, 2].map(|seed| case.evaluate(Engine::current(), seed));
    assert!(first.ciphertexts == second.ciphertexts);
    assert_eq!(first.sums(), second.sums());
    let words = |evaluation: &Evaluation| evaluation.reply.as_chunks::<8>().0.to_vec();
    assert!(words(&first).iter().zip(words(&second)).all(|(a, b)| *a != b));
    assert_eq!(first.reply.len(), 2 * (LIMB_BYTES + 16 * 8), "only the wanted coefficients of b");
}

#[test]
fn the_noise_of_a_reply_is_the_flood() {
    // 2,048 columns of four 2^15s: the tail bound is 32.8·2^16·√2048 = 2^26.5, and 40 + 11 bits more.
    // Under four primes, only a large flood stands out from the rounding of the reply.
    for (value, flood_bits) in [(1 << 15, 78), ((1 << 48) - 1, 111)] {
        let case = Case { encrypted: vec![5; 4], plain: vec![vec![value; 4]; 2048], masks: vec![0; 2048] };
        let evaluation = case.evaluate(Engine::current(), 1);
        assert_eq!(evaluation.parameters.flood_bits(), flood_bits);
        let mut noise = evaluation.noise();
        noise.sort_by(f64::total_cmp);
        // Kolmogorov's distance from the uniform law on [−1, 1]; 0.043 is its 99.9% point.
        let distance = |(rank, x): (usize, &f64)| ((x + 1.0) / 2.0 - rank as f64 / 2048.0).abs();
        assert!(noise.iter().enumerate().map(distance).all(|distance| distance < 0.043));
        assert!(noise[0] >= -1.2 && noise[2047] <= 1.2);
    }
}

#[test]
fn encrypting_twice_gives_different_bytes() {
    let mut rng = Prg::from_seed(&[4; 32]);
    let key = SecretKey::generate(Engine::current(), &mut rng);
    let parameters = Parameters::new(1, 1, 1.0).unwrap();
    let [first, second] = [(); 2].map(|()| {
        let mut bytes = vec![0; parameters.ciphertext_bytes()];
        key.encrypt(&parameters, &[1, 2, 3], &mut rng, &mut bytes);
        bytes
    });
    assert!(first.as_chunks::<8>().0.iter().zip(second.as_chunks().0).all(|(a, b)| a != b));
}

#[test]
fn bytes_of_the_right_length_are_read_and_a_key_of_another_is_refused() {
    let engine = Engine::current();
    let key = SecretKey::generate(engine, &mut Prg::from_seed(&[5; 32]));
    let parameters = Parameters::new(3, 3, 1.0).unwrap();
    assert_eq!(key.decrypt(&parameters, &vec![0xff; parameters.reply_bytes()]).len(), 3);
    assert!(PublicKey::from_bytes(engine, &vec![0xff; PublicKey::BYTES]).is_some());
    assert!(PublicKey::from_bytes(engine, &[0; 100]).is_none());
}

#[test]
fn the_engines_agree_on_bytes_that_no_honest_party_sends() {
    // Every value in these bytes is 2^50 − 1, which is above each prime.
    let parameters = Parameters::new(3, 3, 2f64.powi(48)).unwrap();
    let outputs = |engine| {
        let mut rng = Prg::from_seed(&[6; 32]);
        let public = PublicKey::from_bytes(engine, &vec![0xff; PublicKey::BYTES]).unwrap();
        let ciphertext =
            Ciphertext::from_bytes(engine, &parameters, &vec![0xff; parameters.ciphertext_bytes()]);
        let (mut plaintext, mut sums) = (Plaintext::default(), [Sums::new(engine, &parameters)]);
        for column in plaintext.columns(&parameters) {
            column.fill_with(|| rng.random::<i64>() >> 22);
        }
        plaintext.multiply_into(&[ciphertext], &mut sums);
        let ([sums], mut reply) = (sums, vec![0xff; parameters.reply_bytes()]);
        let decrypted = SecretKey::generate(engine, &mut rng).decrypt(&parameters, &reply);
        sums.reply(&parameters, &public, &[0; 3], &mut rng, &mut reply);
        (decrypted, reply)
    };
    for engine in Engine::available() {
        assert!(outputs(engine) == outputs(Engine::PORTABLE), "{}", engine.name());
    }
}

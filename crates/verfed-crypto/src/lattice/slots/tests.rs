use rand::RngExt;

use super::*;
use crate::lattice::DEGREE;
use crate::{Engine, Prg};

const SETS: [Parameters; 2] = [Parameters::Narrow, Parameters::Wide];

struct Evaluation {
    key: SecretKey,
    sent: Vec<u8>,
    reply: Vec<u8>,
    /// The shares of the party that multiplied.
    shares: Vec<u64>,
}

/// Multiplies each pair of columns and adds the products. `seed` drives the party that multiplies.
fn evaluate(
    engine: Engine,
    set: Parameters,
    terms: &[[Vec<i64>; 2]],
    flood_bits: u32,
    seed: u8,
) -> Evaluation {
    let mut rng = Prg::from_seed(&[0; 32]);
    let key = SecretKey::generate(engine, set, &mut rng);
    let mut sent = key.public_key(&mut rng);
    let public = PublicKey::from_bytes(engine, set, &sent);
    let mut sums = Sums::new(&public);
    for [encrypted, plain] in terms {
        let mut ciphertext = vec![0; set.ciphertext_bytes()];
        key.encrypt(encrypted, &mut rng, &mut ciphertext);
        sums.add(&ciphertext, plain);
        sent.extend(ciphertext);
    }
    let mut reply = vec![0; set.reply_bytes()];
    let shares = sums.reply(flood_bits, &mut Prg::from_seed(&[seed; 32]), &mut reply);
    Evaluation { key, sent, reply, shares }
}

#[test]
fn shares_add_up_on_extreme_values_under_the_widest_flood_and_the_engines_send_the_same_bytes() {
    for (set, widest_flood) in SETS.into_iter().zip([98, 116]) {
        let (t, mut rng) = (set.plain_modulus() as i64, Prg::from_seed(&[1; 32]));
        let mut random = || (0..DEGREE).map(|_| rng.random_range(1 - t..t)).collect::<Vec<_>>();
        let mut terms: Vec<_> = (0..20).map(|_| [random(), random()]).collect();
        for [a, b] in [[t - 1, t - 1], [1 - t, t / 2], [t / 2 + 1, -t / 2], [0, 1]] {
            terms.push([vec![a; DEGREE], vec![b; DEGREE]]);
        }
        let portable = evaluate(Engine::PORTABLE, set, &terms, widest_flood, 1);
        for engine in Engine::available() {
            let Evaluation { key, sent, reply, shares } = evaluate(engine, set, &terms, widest_flood, 1);
            for (slot, (own, other)) in key.decrypt(&reply).into_iter().zip(shares).enumerate() {
                let sum: i128 = terms.iter().map(|[a, b]| i128::from(a[slot]) * i128::from(b[slot])).sum();
                assert!(own.max(other) < t as u64);
                assert_eq!(i128::from(own + other) % i128::from(t), sum.rem_euclid(t.into()), "{engine:?}");
            }
            assert!(sent == portable.sent && reply == portable.reply, "{engine:?}");
        }
    }
}

#[test]
fn the_flood_has_the_stated_size_in_every_coefficient() {
    // 40 + log₂(32,768) + log₂(32.8 · 2^25 · √(16 · 8192)) = 93.5
    assert_eq!(Parameters::Narrow.flood_bits(16, 30_000), 94);
    assert_eq!(Parameters::new(26, 16, 300_000), Some(Parameters::Narrow));
    assert_eq!(Parameters::new(26, 16, 1_000_000), Some(Parameters::Wide));
    assert_eq!([27, 33].map(|bits| Parameters::new(bits, 1, 1)), [Some(Parameters::Wide), None]);

    for (set, bits) in SETS.into_iter().zip([96, 114]) {
        let Evaluation { key, reply, .. } = evaluate(Engine::current(), set, &[[vec![5], vec![7]]], bits, 1);
        let (t, [p, others @ ..]) = (set.plain_modulus(), [0, 1, 2].map(|index| set.primes()[index].p));
        // A phase is p·j/t plus the noise, scaled down by the two primes that were dropped.
        let noise = |&phase: &u64| {
            let remainder = (u128::from(phase) * u128::from(t) % u128::from(p)) as f64;
            let centred = if remainder > p as f64 / 2.0 { remainder - p as f64 } else { remainder };
            centred / t as f64 * others[0] as f64 * others[1] as f64 / 2f64.powi(bits as i32)
        };
        let noises: Vec<_> = key.phases(&reply).words().iter().map(noise).collect();
        for quarter in [-1.0, -0.5, 0.0, 0.5] {
            let inside = noises.iter().filter(|&&noise| (quarter..quarter + 0.5).contains(&noise)).count();
            assert!((inside as f64 / DEGREE as f64 - 0.25).abs() < 0.025, "{set:?} {quarter}: {inside}");
        }
    }
}

#[test]
fn errors_have_the_stated_size_and_no_bias_when_all_coefficients_are_equal() {
    let (set, t) = (Parameters::Narrow, Parameters::Narrow.plain_modulus());
    let mut rng = Prg::from_seed(&[0; 32]);
    let key = SecretKey::generate(Engine::current(), set, &mut rng);
    // These slots make every coefficient t/4, so a fixed representative would give errors of mean 1/4.
    let mut quarter = crate::lattice::poly::Limb::zero();
    quarter.words_mut().fill(t / 4);
    let slots = key::decode(Engine::current(), set, &quarter);
    let mut ciphertext = vec![0; set.ciphertext_bytes()];
    key.encrypt(bytemuck::cast_slice(&slots), &mut rng, &mut ciphertext);

    let prime = &set.primes()[0];
    let halves = PublicKey::from_bytes(Engine::current(), set, &ciphertext).limbs.remove(0);
    let mut reply = vec![0; set.reply_bytes()];
    for (mut values, bytes) in halves.into_iter().zip(reply.chunks_mut(prime.limb_bytes())) {
        Engine::current().run(crate::lattice::transform::Backward { prime, values: &mut values });
        Engine::current().run(crate::lattice::poly::Pack { prime, limb: &values, bytes });
    }
    let centred = |&phase: &u64| ((phase + prime.p / 2) % prime.p) as f64 - (prime.p / 2) as f64;
    let errors: Vec<_> = key.phases(&reply).words().iter().map(|phase| centred(phase) / t as f64).collect();
    let mean = errors.iter().sum::<f64>() / DEGREE as f64;
    let deviation = (errors.iter().map(|error| error * error).sum::<f64>() / DEGREE as f64).sqrt();
    assert!(mean.abs() < 0.11 && (3.15..3.35).contains(&deviation), "{mean} {deviation}");
}

#[test]
fn two_replies_to_the_same_ciphertexts_share_no_mask_and_any_bytes_decrypt() {
    let terms = [[vec![1; DEGREE], vec![1; DEGREE]]];
    let [first, second] =
        [1, 2].map(|seed| evaluate(Engine::current(), Parameters::Narrow, &terms, 94, seed));
    assert!(first.shares.iter().zip(&second.shares).filter(|(a, b)| a == b).count() < 2);
    let low = first.shares.iter().filter(|&&share| share < 1 << 25).count();
    assert!((3900..4300).contains(&low), "{low}");
    let garbage = first.key.decrypt(&vec![0xff; first.reply.len()]);
    assert!(garbage.iter().all(|&share| share < Parameters::Narrow.plain_modulus()));
}

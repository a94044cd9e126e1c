//! Both ways with python-paillier's raw integers. `vectors.py` writes `vectors.txt`.

use super::*;
use crate::modular::primes::factors_vartime;

/// `vectors.py` has the same numbers.
fn case() -> Case {
    let (encrypted, plain) = (vec![vec![123_456, -7], vec![-1, -99]], vec![vec![3, -5], vec![0, 1000]]);
    Case { encrypted, plain, sum_bits: 20 }
}

const VALUES: [i64; 3] = [i64::MIN, -1, 42];

pub(super) fn factors(bits: usize) -> [Words; 2] {
    ["p", "q"].map(|name| Words::from_bytes(&vector(bits, name)))
}

fn vector(bits: usize, name: &str) -> Vec<u8> {
    let label = format!("{bits} {name} ");
    hex::decode(include_str!("vectors.txt").lines().find_map(|line| line.strip_prefix(&label)).unwrap())
        .unwrap()
}

fn seeded_messages(keys: &Keys) -> [(&'static str, Vec<u8>); 5] {
    let (case, mut rng) = (case(), seeded(1));
    let parameters = case.parameters(keys);
    let own = keys.secret.encrypt(&parameters, &case.encrypted, &mut rng);
    [
        ("key", keys.secret.public_key()),
        ("reply", case.multiply(keys, &own, 2).reply(false, &mut rng).0),
        ("own_rows", own),
        ("public_rows", keys.public.encrypt(&parameters, &case.encrypted, &mut rng)),
        ("values", keys.public.encrypt_values(&VALUES, &mut rng)),
    ]
}

#[test]
fn our_ciphertexts_are_those_that_phe_decrypted() {
    for (bits, engine) in KEY_BITS.into_iter().flat_map(|bits| engines().map(move |engine| (bits, engine))) {
        for (name, bytes) in seeded_messages(&Keys::new(engine, bits)) {
            assert!(bytes == vector(bits, name), "{name} at {bits} bits on {}", engine.name());
        }
    }
}

#[test]
fn phe_ciphertexts_decrypt_here() {
    for (bits, engine) in KEY_BITS.into_iter().flat_map(|bits| engines().map(move |engine| (bits, engine))) {
        let plaintexts = Keys::new(engine, bits).secret.plaintexts(3, &vector(bits, "phe_ciphertexts"));
        assert!(plaintexts.iter().flat_map(Words::bytes).eq(&vector(bits, "phe_plaintexts")));
    }
}

#[test]
fn phe_ciphertexts_add_up_here() {
    for bits in KEY_BITS {
        let (case, keys) = (case(), Keys::new(Engine::current(), bits));
        let (reply, _) = case.multiply(&keys, &vector(bits, "phe_rows"), 2).reply(false, &mut seeded(2));
        assert_eq!(keys.secret.decrypt(&case.parameters(&keys), &reply), case.expected());
    }
}

#[test]
#[ignore = "prints the input of vectors.py"]
fn print_seeded_messages() {
    for bits in KEY_BITS {
        let [p, q] = factors_vartime(bits, &mut seeded(0));
        let factors = [("p", p.bytes().to_vec()), ("q", q.bytes().to_vec())];
        let messages = seeded_messages(&Keys::from_factors(Engine::current(), [p, q]));
        for (name, bytes) in factors.into_iter().chain(messages) {
            println!("\nvector {bits} {name} {}", hex::encode(bytes));
        }
    }
}

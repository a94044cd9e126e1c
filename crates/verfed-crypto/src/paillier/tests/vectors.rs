//! Ciphertexts exchanged both ways with python-paillier's raw integers. `vectors.py` writes `vectors.txt`.

use super::messages::{ENCRYPTED, PLAIN, SUM_BITS, seeded_messages};
use super::*;

pub(super) fn factors(bits: usize) -> [Words; 2] {
    ["p", "q"].map(|name| Words::from_bytes(&vector(bits, name)))
}

fn case() -> Case {
    Case {
        encrypted: ENCRYPTED.map(Vec::from).into(),
        plain: PLAIN.map(Vec::from).into(),
        sum_bits: SUM_BITS,
    }
}

fn vector(bits: usize, name: &str) -> Vec<u8> {
    let label = format!("{bits} {name} ");
    hex::decode(include_str!("vectors.txt").lines().find_map(|line| line.strip_prefix(&label)).unwrap())
        .unwrap()
}

#[test]
fn our_ciphertexts_are_those_that_phe_decrypted() {
    for (bits, engine) in KEY_BITS.into_iter().flat_map(|bits| engines().map(move |engine| (bits, engine))) {
        let Keys { secret, public, .. } = Keys::new(engine, bits);
        for (name, bytes) in seeded_messages(bits, &secret, &public) {
            assert!(bytes == vector(bits, name), "{name} at {bits} bits on {}", engine.name());
        }
    }
}

#[test]
fn the_example_makes_the_key_of_the_vectors() {
    let (secret, [p, q]) = SecretKey::for_test_vectors(Engine::current(), 1024);
    assert!([p, q, secret.public_key()] == ["p", "q", "key"].map(|name| vector(1024, name)));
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

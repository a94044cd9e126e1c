//! What must be random is random, and as widely as promised.

use std::collections::HashSet;

use super::*;

const SIZE: usize = ciphertext_bytes(1024);

fn all_differ(bytes: &[u8]) -> bool {
    bytes.chunks(SIZE).collect::<HashSet<_>>().len() == bytes.len() / SIZE
}

/// Tests the Jacobi symbol of a ciphertext modulo `n`, by Euler's criterion for each factor.
fn has_jacobi_symbol_one(ciphertext: &[u8]) -> bool {
    let [at_p, at_q] = vectors::factors(1024).map(|prime| {
        let prime = prime.to_integer().to_odd().unwrap();
        let residue = Words::from_bytes(ciphertext).to_integer().rem(prime.as_nz_ref());
        bool::from(residue.pow_mod(&prime.shr(1), &prime).is_one())
    });
    at_p == at_q
}

#[test]
fn encrypting_twice_never_gives_the_same_bytes() {
    let (Keys { secret, public, .. }, mut rng) = (Keys::new(Engine::current(), 1024), seeded(0));
    let (parameters, zeros) = (Parameters::new(1024, 1, 1, 8).unwrap(), [vec![0; 20]]);
    let mut bytes = Vec::new();
    for _ in 0..2 {
        bytes.extend(secret.encrypt(&parameters, &zeros, &mut rng));
        bytes.extend(public.encrypt(&parameters, &zeros, &mut rng));
        bytes.extend(public.encrypt_values(&zeros[0], &mut rng));
    }
    assert!(all_differ(&bytes));
}

#[test]
fn every_reply_has_its_own_uniform_randomiser() {
    let (keys, mut rng) = (Keys::new(Engine::current(), 1024), seeded(1));
    let case = Case::random(0, 3, [1, 40], [8, 8]);
    let ciphertexts = keys.secret.encrypt(&case.parameters(&keys), &case.encrypted, &mut rng);
    let reply = |_| case.multiply(&keys, &ciphertexts, 3).reply(false, &mut rng).0;
    let replies: Vec<_> = (0..10).flat_map(reply).collect();
    assert!(replies.len() == 30 * SIZE && all_differ(&replies));

    // Powers of `h` all have the symbol 1, and half of all residues do not.
    assert!(ciphertexts.chunks(SIZE).all(has_jacobi_symbol_one));
    assert!((7..=23).contains(&replies.chunks(SIZE).filter(|reply| has_jacobi_symbol_one(reply)).count()));
}

#[test]
fn masks_are_forty_bits_wider_than_signed_sums() {
    let keys = Keys::new(Engine::current(), 1024);
    for sum_bits in [10, 63] {
        let parameters = Parameters::new(1024, 1, 9, sum_bits).unwrap();
        let (reply, _) = Sums::new(&keys.public, &parameters).reply(true, &mut seeded(2));
        let (plaintext, sum_bits) = (&keys.secret.plaintexts(1, &reply)[0], sum_bits as usize);
        let margins = (0..9).map(|slot| plaintext.field(slot * (sum_bits + 42) + sum_bits + 1, 41));
        assert_eq!(margins.fold(0, |all, margin| all | margin).ilog2() + 1, 40);
    }
}

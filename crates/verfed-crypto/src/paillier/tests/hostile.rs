//! A peer's bytes give `None` or nonsense, and nothing worse.

use super::*;

const SIZE: usize = ciphertext_bytes(1024);

#[test]
fn malformed_public_keys_are_refused() {
    let good = Keys::new(Engine::current(), 1024).secret.public_key();
    let (n, h) = good.split_at(128);
    let even = [&[n[0] - 1], &n[1..], h].concat();
    let short = [&n[..127], &[0x7f], &[2], &[0; 127]].concat();
    let bad_h = [n, &[0; 128], Words::new(&[1], 16).bytes()].map(|h| [n, h].concat());
    for bytes in [vec![], good[1..].to_vec(), vec![0; 256], even, short].iter().chain(&bad_h) {
        assert!(PublicKey::from_bytes(Engine::current(), 1024, bytes).is_none());
    }
    for bits in [0, 1025, 2048, usize::MAX] {
        assert!(PublicKey::from_bytes(Engine::current(), bits, &good).is_none());
    }
}

#[test]
fn any_key_and_any_ciphertexts_give_a_reply() {
    let (parameters, mut rng) = (Parameters::new(1024, 1, 3, 30).unwrap(), seeded(0));
    for engine in engines() {
        let Keys { secret, .. } = Keys::new(engine, 1024);
        // The second has small factors, so that many residues have no inverse.
        for n in [&secret.public_key()[..128], &[0xff; 128]] {
            let public = PublicKey::from_bytes(engine, 1024, &[n, &[3], &[0; 127]].concat()).unwrap();
            assert_eq!(public.encrypt_values(&[-1], &mut rng).len(), SIZE);
            let (n, [p, _]) = (Words::from_bytes(n), vectors::factors(1024));
            let special =
                [&[0][..], &n, &p, &Words::product(&n, &n), &[u64::MAX; 32], &Words::random(32, &mut rng)];
            for ciphertext in special.map(|value| Words::new(value, 32)) {
                for length in [0, 1, SIZE, 3 * SIZE - 1] {
                    let bytes = &ciphertext.bytes().repeat(3)[..length];
                    assert_eq!(secret.decrypt(&parameters, bytes).len(), 3);
                    assert_eq!(secret.decrypt_values(20, bytes).len(), 20);
                }
                let mut sums = Sums::new(&public, &parameters);
                for length in [0, 1, 3 * SIZE - 1] {
                    let column = |index: usize, out: &mut [i64]| out.fill([5, -3, 0][index]);
                    sums.add_vartime(&ciphertext.bytes().repeat(3)[..length], &column);
                }
                assert_eq!(sums.reply(true, &mut rng).0.len(), parameters.reply_bytes());
            }
        }
    }
}

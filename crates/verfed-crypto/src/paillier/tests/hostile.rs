//! A peer's malformed key is refused, and its false ciphertexts give results of the agreed shape.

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
fn any_bytes_decrypt_to_the_agreed_count_and_a_missing_ciphertext_reads_as_zero() {
    let (parameters, mut rng) = (Parameters::new(1024, 1, 3, 30).unwrap(), seeded(0));
    for engine in engines() {
        let Keys { secret, .. } = Keys::new(engine, 1024);
        let decrypt = |bytes: &[u8]| (secret.decrypt(&parameters, bytes), secret.decrypt_values(20, bytes));
        for ciphertext in false_ciphertexts(&Words::from_bytes(&secret.public_key()[..128]), &mut rng) {
            for length in [0, 1, SIZE, 3 * SIZE - 1] {
                let mut bytes = ciphertext.bytes().repeat(3)[..length].to_vec();
                let (sums, values) = decrypt(&bytes);
                assert_eq!((sums.len(), values.len()), (3, 20));
                bytes.truncate(length / SIZE * SIZE);
                bytes.resize(2 * SIZE, 0);
                assert_eq!((sums, values), decrypt(&bytes));
            }
        }
    }
}

#[test]
fn any_key_and_ciphertexts_give_a_reduced_reply_which_is_zero_if_they_have_no_inverse() {
    let (parameters, mut rng) = (Parameters::new(1024, 1, 3, 30).unwrap(), seeded(0));
    for engine in engines() {
        let Keys { secret, .. } = Keys::new(engine, 1024);
        // The second has small factors, so that many residues have no inverse.
        for n in [&secret.public_key()[..128], &[0xff; 128]] {
            let public = PublicKey::from_bytes(engine, 1024, &[n, &[3], &[0; 127]].concat()).unwrap();
            let n = Words::from_bytes(n);
            let is_residue = |bytes: &[u8]| {
                bytes.len() == SIZE && Words::from_bytes(bytes).is_below(&Words::product(&n, &n))
            };
            assert!(is_residue(&public.encrypt_values(&[-1], &mut rng)));
            for ciphertext in false_ciphertexts(&n, &mut rng) {
                let mut sums = Sums::new(&public, &parameters);
                for length in [0, 1, 3 * SIZE - 1] {
                    // The negative column makes the reply invert a power of the ciphertext.
                    let column = |index: usize, out: &mut [i64]| out.fill([5, -3, 0][index]);
                    sums.add_vartime(&ciphertext.bytes().repeat(3)[..length], &column);
                }
                let (reply, masks) = sums.reply(true, &mut rng);
                assert!(is_residue(&reply) && masks.len() == 3);
                assert_eq!(reply != [0; SIZE], has_inverse(&ciphertext, &n));
            }
        }
    }
}

/// Returns zero, multiples of the factors, integers past `n²`, and a random one.
fn false_ciphertexts(n: &Words, rng: &mut Prg) -> [Words; 6] {
    let [p, _] = vectors::factors(1024);
    [&[0][..], n, &p, &Words::product(n, n), &[u64::MAX; 32], &Words::random(32, rng)]
        .map(|value| Words::new(value, 32))
}

fn has_inverse(value: &Words, n: &Words) -> bool {
    let n = n.to_integer().to_odd().unwrap();
    value.to_integer().rem(n.as_nz_ref()).invert_odd_mod(&n).into_option().is_some()
}

//! The seeded messages in `vectors.txt`. The tests and the `paillier_vectors` example share this file.

use super::{Parameters, Prg, PublicKey, SecretKey, Sums};

// `vectors.py` has the same numbers.
pub const ENCRYPTED: [[i64; 2]; 2] = [[123_456, -7], [-1, -99]];
pub const PLAIN: [[i64; 2]; 2] = [[3, -5], [0, 1000]];
pub const SUM_BITS: u32 = 20;
const VALUES: [i64; 3] = [i64::MIN, -1, 42];

/// Makes one message of each kind under a key of `bits` bits, with its name in `vectors.txt`.
pub fn seeded_messages(bits: usize, secret: &SecretKey, public: &PublicKey) -> [(&'static str, Vec<u8>); 5] {
    let (encrypted, mut rng) = (ENCRYPTED.map(Vec::from), Prg::from_seed(&[1; 32]));
    let parameters = Parameters::new(bits, ENCRYPTED.len(), PLAIN.len(), SUM_BITS).unwrap();
    let own = secret.encrypt(&parameters, &encrypted, &mut rng);
    let mut sums = Sums::new(public, &parameters);
    sums.add_vartime(&own, &|index, out| out.copy_from_slice(&PLAIN[index]));
    [
        ("key", secret.public_key()),
        ("reply", sums.reply(false, &mut rng).0),
        ("own_rows", own),
        ("public_rows", public.encrypt(&parameters, &encrypted, &mut rng)),
        ("values", public.encrypt_values(&VALUES, &mut rng)),
    ]
}

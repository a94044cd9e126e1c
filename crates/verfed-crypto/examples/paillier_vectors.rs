//! Prints the factors and the seeded messages that `src/paillier/tests/vectors.py` checks with
//! python-paillier. Each line is `vector`, the key's bits, a name, and little-endian integers in hex.

#[path = "../src/paillier/tests/messages.rs"]
mod messages;

use verfed_crypto::paillier::{Parameters, PublicKey, SecretKey, Sums};
use verfed_crypto::{Engine, Prg};

fn main() {
    let engine = Engine::from_environment().unwrap();
    for bits in [1024, 2048, 3072] {
        let (secret, [p, q]) = SecretKey::for_test_vectors(engine, bits);
        let public = PublicKey::from_bytes(engine, bits, &secret.public_key()).unwrap();
        let messages = messages::seeded_messages(bits, &secret, &public);
        for (name, bytes) in [("p", p), ("q", q)].into_iter().chain(messages) {
            println!("vector {bits} {name} {}", hex::encode(bytes));
        }
    }
}

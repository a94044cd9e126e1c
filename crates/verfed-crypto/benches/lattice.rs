//! CPU microseconds for each step of a lattice product under three primes, on every engine of this
//! processor, with the sums checked.

use cpu_time::ProcessTime;
use rand::RngExt;
use verfed_crypto::integers::dot;
use verfed_crypto::lattice::{Ciphertext, DEGREE, Parameters, Plaintext, PublicKey, SecretKey, Sums};
use verfed_crypto::{Engine, Prg};

/// The allocator that the binary uses. With the system's allocator, page faults would be much of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const REPEATS: usize = 20;
const PASSES: usize = 15;

fn main() {
    for engine in Engine::available() {
        let mut rng = Prg::from_seed(&[1; 32]);
        let parameters = Parameters::new(1, 1, 2f64.powi(32)).unwrap();
        let secret = SecretKey::generate(engine, &mut rng);
        let public = PublicKey::from_bytes(engine, &secret.public_key(&mut rng)).unwrap();
        let [a, b] =
            [(); 2].map(|()| (0..DEGREE).map(|_| rng.random_range(-65536..65536)).collect::<Vec<_>>());

        let mut bytes = vec![0; parameters.ciphertext_bytes()];
        let encrypt = least(|| secret.encrypt(&parameters, &a, &mut rng, &mut bytes));
        let mut ciphertexts = Vec::new();
        let read = least(|| ciphertexts = vec![Ciphertext::from_bytes(engine, &parameters, &bytes)]);
        let (mut plaintext, mut sums) = (Plaintext::default(), [Sums::new(engine, &parameters)]);
        for column in plaintext.columns(&parameters) {
            column.copy_from_slice(&b);
        }
        let multiply = least(|| plaintext.multiply_into(&ciphertexts, &mut sums));
        let mut bytes = vec![0; parameters.reply_bytes()];
        let reply = least(|| {
            let mut copy = Sums::new(engine, &parameters);
            copy.merge(&sums[0]);
            copy.reply(&parameters, &public, &[0], &mut rng, &mut bytes);
        });
        let expected = [dot(&a, &b) * (REPEATS * PASSES) as i64];
        let decrypt = least(|| assert_eq!(secret.decrypt(&parameters, &bytes), expected));
        println!(
            "{:12} encrypt {encrypt:.0}, read {read:.0}, multiply {multiply:.0}, reply {reply:.0}, decrypt \
             {decrypt:.0}",
            engine.name()
        );
    }
}

/// Measures the time of one call, in the fastest pass.
fn least(mut work: impl FnMut()) -> f64 {
    let pass = |_| {
        let start = ProcessTime::now();
        for _ in 0..REPEATS {
            work();
        }
        start.elapsed().as_secs_f64() * 1e6 / REPEATS as f64
    };
    (0..PASSES).map(pass).fold(f64::INFINITY, f64::min)
}

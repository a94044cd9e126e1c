//! CPU microseconds per Paillier operation at 2048 bits, summed over threads, with every result
//! checked. The last line is JSON. `VERFED_ENGINE` selects the engine.

use cpu_time::ProcessTime;
use rand::RngExt;
use verfed_crypto::paillier::{Parameters, PublicKey, SecretKey, Sums};
use verfed_crypto::{Engine, Prg};

const BITS: usize = 2048;
const ROWS: usize = 1000;
const PASSES: usize = 5;

struct Bench {
    secret: SecretKey,
    public: PublicKey,
    rng: Prg,
}

fn main() {
    let engine = Engine::from_environment().unwrap();
    let mut bench = Bench::set_up(engine);
    bench.training_workloads();

    let values = bench.columns(1, ROWS, |rng| rng.random_range(0..1 << 20));
    let single = Parameters::new(BITS, 1, 1, 20).unwrap();
    let Bench { secret, public, rng } = &mut bench;
    let (encrypt, own) = median(ROWS, || secret.encrypt(&single, &values, rng));
    let (encrypt_public, other) = median(ROWS, || public.encrypt(&single, &values, rng));
    // Each ciphertext is decrypted whole, and counts as its one value.
    let words = (1..).take_while(|&count| PublicKey::values_bytes(BITS, count) == single.row_bytes()).count();
    let (decrypt, plain) = median(ROWS, || secret.decrypt_values(ROWS * words, &own));
    assert!(plain.iter().step_by(words).eq(&values[0]));
    assert_eq!(secret.decrypt_values(ROWS * words, &other), plain);

    // Summing a column of ones adds each ciphertext once. Both figures include reading the bytes.
    let add = bench.product(&values, &vec![vec![1; ROWS]; 20], 30) / (20 * (ROWS - 1)) as f64;
    let matrix = bench.columns(10, ROWS, |rng| rng.random_range(1 << 31..1 << 32));
    let matvec = bench.product(&values, &matrix, 62);
    println!(
        "{{\"engine\": \"{}\", \"encrypt\": {encrypt:.2}, \"encrypt_public\": {encrypt_public:.2}, \
         \"decrypt\": {decrypt:.2}, \"add\": {add:.3}, \"matvec\": {matvec:.0}}}",
        engine.name()
    );
}

impl Bench {
    fn set_up(engine: Engine) -> Self {
        let mut rng = Prg::from_seed(&[1; 32]);
        let (generate, secret) = median(1, || SecretKey::generate(engine, BITS, &mut rng));
        let (read, public) = median(1, || PublicKey::from_bytes(engine, BITS, &secret.public_key()).unwrap());
        let parameters = Parameters::new(BITS, 1, 1, 1).unwrap();
        let own = timed(|| secret.encrypt(&parameters, &[vec![]], &mut rng)).0;
        let other = timed(|| public.encrypt(&parameters, &[vec![]], &mut rng)).0;
        println!(
            "set-up: key {generate:.0}, its tables {own:.0}; public key {read:.0}, its table {other:.0}"
        );
        Self { secret, public, rng }
    }

    fn training_workloads(&mut self) {
        let signed = |rng: &mut Prg| rng.random_range(-(1 << 16)..1 << 16);
        let (residuals, features) = (self.columns(1, 8192, signed), self.columns(20, 8192, signed));
        println!("full batch, 8192 × 20, 17 bits: {:.0}", self.product(&residuals, &features, 46));

        let (residuals, features) = (self.columns(1, 32, signed), self.columns(10, 32, signed));
        let parameters = Parameters::new(BITS, 1, 10, 38).unwrap();
        let Self { secret, public, rng } = self;
        let (steps, mut total) = (64, [0.0; 4]);
        for _ in 0..steps {
            let (encrypt, rows) = timed(|| secret.encrypt(&parameters, &residuals, rng));
            let (multiply, sums) = timed(|| multiply(public, &parameters, &rows, &features));
            let (reply, (bytes, masks)) = timed(|| sums.reply(true, rng));
            let (decrypt, sums) = timed(|| secret.decrypt(&parameters, &bytes));
            let unmasked = sums.iter().zip(masks).map(|(sum, mask)| sum.wrapping_sub(mask));
            assert!(unmasked.eq(plain_sums(&residuals, &features)));
            for (total, time) in total.iter_mut().zip([encrypt, multiply, reply, decrypt]) {
                *total += time / f64::from(steps);
            }
        }
        println!("mini-batch, 32 × 10, [encrypt, multiply, reply, decrypt]: {total:.0?}");

        let gradients = self.columns(2, 8192, signed);
        let bins = self.columns(1024, 8192, |rng| rng.random_ratio(1, 32).into());
        println!("histograms, 2 × 8192 × 1024, one in 32 set: {:.0}", self.product(&gradients, &bins, 30));
    }

    fn columns(&mut self, count: usize, rows: usize, entry: impl Fn(&mut Prg) -> i64) -> Vec<Vec<i64>> {
        (0..count).map(|_| (0..rows).map(|_| entry(&mut self.rng)).collect()).collect()
    }

    /// Measures the time from the encrypted rows' bytes to their sums, before the reply.
    fn product(&mut self, encrypted: &[Vec<i64>], plain: &[Vec<i64>], sum_bits: u32) -> f64 {
        let parameters = Parameters::new(BITS, encrypted.len(), plain.len(), sum_bits).unwrap();
        let rows = self.secret.encrypt(&parameters, encrypted, &mut self.rng);
        let (time, sums) = median(1, || multiply(&self.public, &parameters, &rows, plain));
        let reply = sums.reply(false, &mut self.rng).0;
        assert_eq!(self.secret.decrypt(&parameters, &reply), plain_sums(encrypted, plain));
        time
    }
}

fn multiply<'a>(key: &'a PublicKey, parameters: &Parameters, rows: &[u8], plain: &[Vec<i64>]) -> Sums<'a> {
    let mut sums = Sums::new(key, parameters);
    sums.add_vartime(rows, &|index, out| out.copy_from_slice(&plain[index]));
    sums
}

fn plain_sums(encrypted: &[Vec<i64>], plain: &[Vec<i64>]) -> Vec<i64> {
    let dot = |a: &[i64], b: &[i64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    encrypted.iter().flat_map(|a| plain.iter().map(move |b| dot(a, b))).collect()
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = ProcessTime::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1e6, result)
}

/// Returns the median pass's time for each of `operations`, and its result.
fn median<T>(operations: usize, mut work: impl FnMut() -> T) -> (f64, T) {
    let mut passes: Vec<_> = (0..PASSES).map(|_| timed(&mut work)).collect();
    passes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (time, result) = passes.swap_remove(PASSES / 2);
    (time / operations as f64, result)
}

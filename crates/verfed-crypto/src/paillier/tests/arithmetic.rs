//! The lanes and the keys against `crypto-bigint`.

use crypto_bigint::{BoxedUint, Gcd};
use crypto_primes::{Flavor, is_prime};

use super::*;
use crate::modular::power::{power, power_vartime};
use crate::modular::primes::factors_vartime;
use crate::modular::ring::{Modulus, Ring};

fn all_ones(length: usize) -> Words {
    Words::new(&vec![u64::MAX; length], length)
}

/// Makes the largest, the smallest and a random modulus of `length` words.
fn roots(length: usize, rng: &mut Prg) -> [Words; 3] {
    [all_ones(length), Words::zero(length), Words::random(length, rng)].map(|mut root| {
        root.set_field(0, 1);
        root.set_field(64 * length - 1, 1);
        root
    })
}

fn integers(words: &[Words]) -> Vec<BoxedUint> {
    words.iter().map(|words| (*words.to_integer()).clone()).collect()
}

#[test]
fn products_and_squares_match_at_every_size() {
    let mut rng = seeded(0);
    // Factors read four digits of a ciphertext, and `n` reads two.
    for (length, digits) in [(8, 4), (16, 4), (24, 4), (16, 2), (32, 2), (48, 2)] {
        for (root, engine) in
            roots(length, &mut rng).iter().flat_map(|root| engines().map(move |e| (root, e)))
        {
            let modulus = Modulus::new(engine, root.clone(), 64 * length * digits);
            let square = modulus.square.to_integer().to_nz().unwrap();
            let mut minus_one = modulus.square.clone();
            minus_one.subtract(&[1]);
            let size = length * digits;
            let special = [&[0][..], &[1], root, &minus_one, &modulus.square, &all_ones(size)];
            let mut values = special.map(|value| Words::new(value, size)).to_vec();
            values.extend([(); 2].map(|()| Words::random(size, &mut rng)));

            let mut ring = Ring::new(&modulus);
            for turn in [0, 2, 3] {
                let mut others = values.clone();
                others.rotate_left(turn);
                for (xs, ys) in values.chunks(ring.lanes()).zip(others.chunks(ring.lanes())) {
                    let (mut batch, factor) = (ring.load(xs), ring.load(ys));
                    ring.square(&mut batch, 1);
                    ring.multiply(&mut batch, &factor);
                    let expected = |(x, y): (&BoxedUint, &BoxedUint)| {
                        x.rem(&square).square_mod(&square).mul_mod(&y.rem(&square), &square)
                    };
                    let expected: Vec<_> = integers(xs).iter().zip(&integers(ys)).map(expected).collect();
                    assert_eq!(integers(&ring.store(batch, xs.len())), expected);
                }
            }
        }
    }
}

#[test]
fn powers_match() {
    let mut rng = seeded(1);
    for (root, engine) in roots(8, &mut rng).iter().flat_map(|root| engines().map(move |e| (root, e))) {
        let modulus = Modulus::new(engine, root.clone(), 1024);
        let square = modulus.square.to_integer().to_odd().unwrap();
        let (mut ring, base) = (Ring::new(&modulus), [Words::random(16, &mut rng)]);
        let batch = ring.load(&base);
        for exponent in
            [Words::zero(2), Words::new(&[1, 1 << 63], 2), all_ones(2), Words::random(2, &mut rng)]
        {
            let expected =
                [base[0].to_integer().rem(square.as_nz_ref()).pow_mod(&exponent.to_integer(), &square)];
            for result in
                [power(&mut ring, &batch, &[&exponent]), power_vartime(&mut ring, &batch, &exponent)]
            {
                assert_eq!(integers(&ring.store(result, 1)), expected);
            }
        }
    }
}

#[test]
fn factors_are_as_damgard_jurik_and_nielsen_require() {
    for seed in 0..4 {
        let [p, q] = factors_vartime(1024, &mut seeded(seed));
        assert_eq!(Words::product(&p, &q).to_integer().bit_width(), 1024);
        assert!(
            [&p, &q].iter().all(|prime| prime[0] % 4 == 3 && is_prime(Flavor::Any, &*prime.to_integer()))
        );
        let [p, q] = [p, q].map(|prime| prime.to_integer().wrapping_sub(BoxedUint::one()));
        assert_eq!(p.gcd(&q), BoxedUint::from(2u8));
    }
}

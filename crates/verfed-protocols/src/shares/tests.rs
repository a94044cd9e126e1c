use std::collections::HashSet;

use rand::RngExt;
use verfed_net::Recorder;
use verfed_testing::{generator, roster};

use super::*;
use crate::testing::world;

/// Runs `work` at both parties of a pair, and returns their results.
fn both<T: Send>(work: impl Fn(&mut Pair) -> T + Sync) -> Vec<T> {
    world(&roster(1), |context| {
        let peer = context.link.peers()[0];
        work(&mut Pair::new(context, peer))
    })
}

/// Pairs each of these values with each of these first shares, and then with random ones.
fn cases(values: &[i64], firsts: &[u64]) -> Vec<(i64, u64)> {
    let mut rng = generator(5);
    let firsts = [firsts, &[(); 20].map(|()| rng.random())].concat();
    values.iter().flat_map(|&value| firsts.iter().map(move |&first| (value, first))).collect()
}

fn share(pair: &Pair, cases: &[(i64, u64)], bits: u32) -> Shares {
    let own = |&(value, first): &(i64, u64)| {
        if pair.is_first() { first } else { (value as u64).wrapping_sub(first) }
    };
    Shares::new(cases.iter().map(own).collect(), bits)
}

fn share_bits(pair: &Pair, bits: &[bool], seed: usize) -> Bits {
    let mut rng = generator(seed);
    Bits::from_bools(&Vec::from_iter(bits.iter().map(|&bit| rng.random::<bool>() ^ (bit && pair.is_first()))))
}

fn open(pair: &mut Pair, shares: &Shares) -> Option<Vec<i64>> {
    pair.open_to(pair.context.link.roster().label_party(), shares).unwrap()
}

#[test]
fn signs_are_right_at_the_ends_of_every_modulus() {
    both(|pair| {
        for bits in 2..=64 {
            let largest = i64::MAX >> (64 - bits);
            let ends = [0, 1, -1, largest, -largest, -largest - 1];
            let cases = cases(&ends, &ends.map(|end| end as u64));
            let signs = pair.is_negative(&share(pair, &cases, bits)).unwrap();
            let expected: Vec<_> = cases.iter().map(|case| case.0 < 0).collect();
            assert_eq!(pair.open_bits(&signs).unwrap().to_bools(), expected, "{bits} bits");
        }
    });
}

#[test]
fn selection_keeps_extreme_values_and_only_the_learner_gets_them() {
    let cases = cases(&[0, 1, -1, i64::MAX, i64::MIN], &[0, 1, u64::MAX, 1 << 63]);
    for (bits, is_even) in [(64, true), (64, false), (13, true)] {
        let keep: Vec<_> = (0..cases.len()).map(|index| (index % 2 == 0) == is_even).collect();
        let opened = both(|pair| {
            let selected = pair.select(&share_bits(pair, &keep, 1), &share(pair, &cases, bits)).unwrap();
            open(pair, &selected)
        });
        let narrowed = |value: i64| value << (64 - bits) >> (64 - bits);
        let expected = cases.iter().zip(&keep).map(|(case, &keep)| narrowed(case.0) * i64::from(keep));
        assert_eq!(opened, [Some(expected.collect()), None]);
    }
}

#[test]
fn lifting_is_exact_up_to_half_the_modulus() {
    for modulus in [0x3ff_0001u64, 0xfff8_8001, 1 << 40, 7] {
        let half = modulus.div_ceil(2);
        let cases = cases(&[0, 1, half as i64 - 1], &[0, 1, half - 1, half, half + 1, modulus - 1]);
        let opened = both(|pair| {
            let own = |&(value, first): &(i64, u64)| match pair.is_first() {
                true => first % modulus,
                false => (value as u64 + modulus - first % modulus) % modulus,
            };
            let lifted = pair.lift(&Vec::from_iter(cases.iter().map(own)), modulus, 64).unwrap();
            open(pair, &lifted)
        });
        assert_eq!(opened[0], Some(cases.iter().map(|case| case.0).collect()), "{modulus}");
    }
}

#[test]
fn gates_of_any_length_and_fan_out_are_right_also_once_transfers_are_silent() {
    both(|pair| {
        let mut rng = generator(3);
        for (len, fan_out) in [(1, 1), (63, 2), (65, 64), (130, 130), (400_000, 1), (0, 1), (700, 3)] {
            let plain: Vec<Vec<bool>> =
                (0..=fan_out).map(|_| (0..len).map(|_| rng.random()).collect()).collect();
            let shared: Vec<_> =
                plain.iter().enumerate().map(|(seed, bits)| share_bits(pair, bits, seed)).collect();
            let products = pair.and_each(&[(&shared[0], shared[1..].iter().collect())]).unwrap().remove(0);
            let expected =
                plain[1..].iter().flat_map(|other| other.iter().zip(&plain[0]).map(|(a, b)| a & b));
            assert!(pair.open_bits(&Bits::concat(&products)).unwrap().to_bools().into_iter().eq(expected));
        }
        for (len, cleared) in [(1, 1), (1, 0), (131, 131), (131, 130), (131, 0), (131, 65)] {
            let bits = share_bits(pair, &Vec::from_iter((0..len).map(|index| index != cleared)), 1);
            let all = pair.all(&bits).unwrap();
            assert_eq!(pair.open_bits(&all).unwrap().to_bools(), [cleared == len]);
        }
    });
}

#[test]
fn the_same_operands_are_never_masked_alike() {
    let received = both(|pair| {
        let recorder = Recorder::attach(&mut pair.context.link);
        let (bits, values) = (Bits::zeros(640), Shares::zeros(640, 64));
        for _ in 0..3 {
            pair.select(&bits, &values).unwrap();
            pair.and(&bits, &bits).unwrap();
            pair.and_own(&bits).unwrap();
        }
        recorder.take().0
    });
    let (mut seen, mut ones) = (HashSet::new(), 0);
    for (_, bytes) in received.iter().flatten().filter(|message| message.0 == "masked operands") {
        for word in bytes.as_chunks::<8>().0 {
            assert!(seen.insert(*word));
            ones += u64::from_le_bytes(*word).count_ones() as usize;
        }
    }
    assert!(seen.len() == 2 * 3 * (650 + 20 + 10) && ones.abs_diff(32 * seen.len()) < 1000, "{ones}");
}

fn open_binary(pair: &mut Pair, numbers: &Binary) -> Vec<u64> {
    Bits::values(&pair.open_bits(&Bits::concat(&numbers.0)).unwrap().split(numbers.width()))
}

/// Shares the bits of these values, by way of shares that add up.
fn binary(pair: &mut Pair, values: &[u64], width: u32) -> Binary {
    let mut rng = generator(7);
    let cases: Vec<_> = values.iter().map(|&value| (value as i64, rng.random())).collect();
    let [numbers] = pair.to_binary([&share(pair, &cases, width)]).unwrap();
    numbers
}

#[test]
fn adders_and_exact_shifts_are_right_on_extreme_values_of_every_width() {
    both(|pair| {
        for width in (1..=10).chain([17, 32, 33, 63, 64]) {
            let top = u64::MAX >> (64 - width);
            let ends = [0, 1, top / 2, top / 2 + 1, top - 1, top, 0x5555_5555_5555_5555 & top];
            let (a, b): (Vec<_>, Vec<_>) = ends.iter().flat_map(|&a| ends.map(|b| (a, b))).unzip();
            let expected =
                |f: fn(u64, u64) -> u64| Vec::from_iter(a.iter().zip(&b).map(|(&a, &b)| f(a, b) & top));
            let (x, y) = (binary(pair, &a, width), binary(pair, &b, width));
            let less = Binary(vec![pair.is_less(&x, &y).unwrap()]);
            let results = [pair.add(&x, &y), pair.subtract(&x, &y), pair.add_three([&x, &y, &y]), Ok(less)];
            let functions: [fn(u64, u64) -> u64; 4] = [
                u64::wrapping_add,
                u64::wrapping_sub,
                |a, b| a.wrapping_add(b << 1),
                |a, b| u64::from(a < b),
            ];
            for (result, function) in results.into_iter().zip(functions) {
                assert_eq!(open_binary(pair, &result.unwrap()), expected(function), "{width} bits");
            }
        }
        let cases = cases(&[0, 7, 8, -1, -8, -9, (1 << 28) - 1, -(1 << 28)], &[0, 7, u64::MAX]);
        let shifted = pair.shift_right(&share(pair, &cases, 30), 3).unwrap();
        let widened = pair.widen(&shifted, 64).unwrap();
        assert!(
            open(pair, &widened)
                .is_none_or(|opened| opened.into_iter().eq(cases.iter().map(|case| case.0 >> 3)))
        );
    });
}

#[test]
fn logarithms_and_their_sums_are_within_their_precision() {
    both(|pair| {
        let values: Vec<_> = (0..400).map(|step| (1.115f64.powi(step) as u64).min((1 << 63) - 1)).collect();
        let (wide, narrow) = (binary(pair, &values, 63), binary(pair, &[0, 1, 2, 31], 5));
        let [logarithms, small] = pair.logarithms([&wide, &narrow]).unwrap();
        assert_eq!(open_binary(pair, &small), [1, 1, 65, 317]);
        for (logarithm, &value) in open_binary(pair, &logarithms).into_iter().zip(&values) {
            assert!((logarithm as f64 / 64.0 - (value as f64).log2()).abs() < 0.021, "{value}");
        }
        let (a, b) = (binary(pair, &Vec::from_iter(0..2000), 13), binary(pair, &[1000; 2000], 13));
        let sums = pair.add_logarithms(&a, &b).unwrap();
        for (a, sum) in (0..).zip(open_binary(pair, &sums)) {
            let expected = ((f64::from(a) / 64.0).exp2() + (1000.0f64 / 64.0).exp2()).log2();
            assert!((sum as f64 / 64.0 - expected).abs() < 0.045, "{a}");
        }
    });
}

#[test]
fn the_first_of_the_largest_wins_each_contest() {
    both(|pair| {
        let mut rng = generator(2);
        for count in [1, 2, 24, 25, 193, 803] {
            let values: Vec<u64> = (0..3 * count).map(|_| rng.random_range(0..200)).collect();
            let labels = pair.public(&Vec::from_iter((0..3 * count as u64).map(|index| index / 3)), 10);
            let numbers = binary(pair, &values, 8);
            let winners = pair.label_of_largest(&numbers, &labels, 3).unwrap();
            let expected = [0, 1, 2].map(|contest| {
                (0..count).rev().max_by_key(|entry| values[3 * entry + contest]).unwrap() as u64
            });
            assert_eq!(open_binary(pair, &winners), expected, "{count}");
        }
    });
}

#[test]
fn a_lookup_gives_shares_of_the_entry_at_the_shared_index() {
    let entry = |row: usize, index: usize| [(row * 31 + index * 257) as u32 % (1 << 14), (index * 65) as u32];
    let indices: Vec<_> = (0..700).map(|row| row * 5 % 64).collect();
    let shares = both(|pair| {
        let shared = binary(pair, &indices, 6);
        match pair.is_first() {
            true => {
                pair.offer_tables(&shared, [14, 12], |row| std::array::from_fn(|index| entry(row, index)))
            }
            false => pair.look_up(&shared, [14, 12]),
        }
        .unwrap()
    });
    for (field, bits) in [14, 12].into_iter().enumerate() {
        let sums = &shares[0][field] + &shares[1][field];
        for (row, sum) in sums.words().iter().enumerate() {
            assert_eq!(sum % (1 << bits), u64::from(entry(row, indices[row] as usize)[field]));
        }
    }
}

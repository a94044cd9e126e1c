//! Sums under encryption against plain ones.

use proptest::prelude::*;

use super::*;

#[test]
fn sums_are_exact_and_the_engines_send_the_same_bytes() {
    for (bits, count) in KEY_BITS.into_iter().zip([24, 4, 2]) {
        let keys: Vec<_> = engines().map(|engine| Keys::new(engine, bits)).collect();
        proptest!(cases(count), |(
            seed: u8,
            masked: bool,
            rows in 1..20usize,
            block_rows in 1..20usize,
            columns in [1..14usize, 1..6usize],
            plain_bits in 1..=48u32,
            encrypted_bits in 1..=57u32,
        )| {
            let case = Case::random(seed, rows, columns, [encrypted_bits.min(58 - plain_bits), plain_bits]);
            let sent: Vec<_> = keys.iter().map(|keys| case.check(keys, block_rows, masked)).collect();
            prop_assert!(sent.iter().all(|bytes| *bytes == sent[0]));
        });
    }
}

#[test]
fn extreme_sums_stay_in_their_slots() {
    for (bits, engine) in KEY_BITS.into_iter().flat_map(|bits| engines().map(move |engine| (bits, engine))) {
        let keys = Keys::new(engine, bits);
        for (sum_bits, masked) in [(63, true), (63, false), (1, true)] {
            // Enough columns to fill a plaintext, with every pairing of signs next to each other.
            let largest = i64::MAX >> (63 - sum_bits);
            let values = [largest, largest, -largest, -largest, 0].into_iter().cycle();
            let encrypted = values.take((bits - 1) / (sum_bits as usize + 42)).map(|value| vec![value]);
            let case = Case { encrypted: encrypted.collect(), plain: vec![vec![1], vec![-1]], sum_bits };
            assert_eq!(case.parameters(&keys).row_bytes(), bits / 4);
            case.check(&keys, 1, masked);
        }
    }
}

#[test]
fn plain_entries_may_take_every_bit() {
    let plain = vec![vec![1 << 48, -(1 << 48)], vec![i64::MAX, 0], vec![i64::MIN, i64::MIN], vec![0, 0]];
    let case = Case { encrypted: vec![vec![1, -1]], plain, sum_bits: 63 };
    for engine in engines() {
        case.check(&Keys::new(engine, 1024), 2, true);
    }
}

#[test]
fn tall_blocks_use_wide_windows() {
    Case::random(2, 3000, [1, 3], [20, 17]).check(&Keys::new(Engine::current(), 1024), 2900, true);
}

#[test]
fn many_indicator_columns_give_histograms() {
    let mut case = Case::random(3, 130, [2, 0], [20, 0]);
    case.plain =
        (0..300).map(|bin| (0..130).map(|row| (row * 7 % 290 == bin || bin == 5).into()).collect()).collect();
    case.sum_bits = 28;
    case.check(&Keys::new(Engine::current(), 1024), 100, false);
}

#[test]
fn no_rows_or_no_columns_give_empty_sums() {
    let keys = Keys::new(Engine::current(), 1024);
    for (rows, columns) in [(0, [2, 3]), (4, [0, 3]), (4, [2, 0])] {
        Case::random(4, rows, columns, [8, 8]).check(&keys, 4, true);
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_thread_count() {
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            Case::random(5, 40, [9, 12], [20, 9]).check(&Keys::new(Engine::current(), 1024), 30, true)
        })
    };
    assert!(run(1) == run(5));
}

#[test]
fn any_values_travel_under_a_generated_key() {
    for bits in KEY_BITS {
        let mut rng = seeded(6);
        let secret = SecretKey::generate(Engine::current(), bits, &mut rng);
        let public = PublicKey::from_bytes(Engine::current(), bits, &secret.public_key()).unwrap();
        for count in [0, 1, bits / 64 - 1, bits / 64, 150] {
            let values: Vec<_> =
                [-1, i64::MIN, i64::MAX, 0, rng.random()].into_iter().cycle().take(count).collect();
            let bytes = public.encrypt_values(&values, &mut rng);
            assert_eq!(bytes.len(), PublicKey::values_bytes(bits, count));
            assert_eq!(secret.decrypt_values(count, &bytes), values);
        }
    }
}

#[test]
fn a_budget_that_cannot_fit_is_refused() {
    assert!(Parameters::new(2048, 1, 1, 128).is_none());
    assert!(Parameters::new(512, 1, 1, 10).is_none());
    assert!(Parameters::new(2048, usize::MAX, 2, 10).is_none());
}

#[test]
#[should_panic(expected = "exceeds the bit budget")]
fn an_entry_over_the_budget_is_not_encrypted() {
    let parameters = Parameters::new(1024, 1, 1, 10).unwrap();
    Keys::new(Engine::current(), 1024).secret.encrypt(&parameters, &[vec![-1024]], &mut seeded(0));
}

use proptest::prelude::*;
use rand::RngExt;
use verfed_core::Result;
use verfed_testing::{generator, roster, seeded};

use super::messages::MASKED_SUMS;
use super::*;
use crate::testing::world;

type Matrix = Vec<Vec<i64>>;

const CIPHERS: [Cipher; 3] = [Cipher::Lattice, Cipher::Paillier { key_bits: 1024 }, Cipher::Plain];

fn random(seed: usize, rows: usize, columns: usize, bits: u32) -> Matrix {
    let mut rng = generator(seed);
    (0..columns).map(|_| (0..rows).map(|_| rng.random::<i64>() >> (64 - bits)).collect()).collect()
}

fn shape(a: &Matrix, b: &Matrix) -> Shape {
    let side = |matrix: &Matrix| {
        let norm =
            |column: &Vec<i64>| column.iter().map(|&x| (x as f64).powi(2)).sum::<f64>().sqrt() * (1.0 + 1e-9);
        Operand { columns: matrix.len(), norm: matrix.iter().map(norm).fold(0.0, f64::max) }
    };
    Shape { rows: a[0].len(), encrypted: side(a), plain: side(b) }
}

fn factor(shape: Shape, matrix: &Matrix) -> Factor<'_> {
    Factor { shape, columns: Columns::by_entry(move |row, column| matrix[column][row]) }
}

fn pooled(a: &Matrix, b: &Matrix) -> Vec<i64> {
    a.iter().flat_map(|a| b.iter().map(move |b| a.iter().zip(b).map(|(a, b)| a * b).sum())).collect()
}

/// Runs one product, and returns what the owner of `b` learns.
fn sums_at_b(cipher: Cipher, a: &Matrix, b: &Matrix) -> Result<Vec<i64>> {
    let mut results = world(&roster(1), |context| {
        let (mut product, peer) = (CrossProduct::new(cipher), context.link.peers()[0]);
        match context.link.me().index() {
            0 => product.encrypt_for(context, peer, factor(shape(a, b), a)).map(|()| Vec::new()),
            _ => product.multiply_with(context, peer, factor(shape(a, b), b)),
        }
    });
    results.remove(1)
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_back_end_gives_the_pooled_integers(
        seed in 0..100usize, rows in 1..1500usize, encrypted in 1..4usize, plain in 1..40usize,
        a_bits in 1..30u32, b_bits in 1..22u32,
    ) {
        let (a, b) = (random(seed, rows, encrypted, a_bits), random(seed + 100, rows, plain, b_bits));
        for cipher in CIPHERS {
            prop_assert_eq!(sums_at_b(cipher, &a, &b).unwrap(), pooled(&a, &b), "{:?}", cipher);
        }
    }
}

#[test]
fn sums_at_the_edge_of_the_budget_are_exact_and_beyond_it_are_refused() {
    let b = vec![vec![(1 << 40) - (1 << 20); 64], vec![(1 << 20) - (1 << 40); 64]];
    for cipher in CIPHERS {
        let a = vec![vec![1 << 17; 64]];
        assert_eq!(sums_at_b(cipher, &a, &b).unwrap(), [i64::MAX - (1 << 43) + 1, i64::MIN + (1 << 43)]);
        let error = sums_at_b(cipher, &vec![vec![1 << 18; 64]], &b).unwrap_err();
        assert!(error.to_string().contains("too large for the cipher"), "{error}");
    }
}

#[test]
fn thousands_of_columns_and_rows_around_a_chunk_are_exact() {
    for (rows, columns) in [(100, 32_000), (65_535, 1), (65_536, 1), (65_537, 1)] {
        let (a, b) = (random(1, rows, 1, 16), random(2, rows, columns, 2));
        assert!(sums_at_b(Cipher::Lattice, &a, &b).unwrap() == pooled(&a, &b), "{rows} × {columns}");
    }
}

#[test]
fn an_exchange_of_unequal_products_gives_each_party_its_own() {
    let a = [random(1, 200_000, 1, 16), random(2, 10, 2, 16)];
    let b = [random(3, 10, 3, 16), random(4, 200_000, 1, 16)];
    let results = world(&roster(1), |context| {
        let (me, peer) = (context.link.me().index(), context.link.peers()[0]);
        let (lent, own) = (shape(&a[me], &b[1 - me]), shape(&a[1 - me], &b[me]));
        CrossProduct::new(Cipher::Lattice)
            .exchange(context, peer, factor(lent, &a[me]), factor(own, &b[me]))
            .unwrap()
    });
    assert_eq!(results, [pooled(&a[1], &b[0]), pooled(&a[0], &b[1])]);
}

#[test]
fn the_key_holder_decrypts_only_masked_sums() {
    let (a, b) = (random(1, 50, 1, 8), random(2, 50, 20, 8));
    let transcripts = world(&roster(1), |context| {
        let (transcript, peer) = (verfed_net::Recorder::attach(&mut context.link), context.link.peers()[0]);
        match context.link.me().index() {
            0 => CrossProduct::new(Cipher::Lattice)
                .encrypt_for(context, peer, factor(shape(&a, &b), &a))
                .unwrap(),
            _ => drop(
                CrossProduct::new(Cipher::Lattice)
                    .multiply_with(context, peer, factor(shape(&a, &b), &b))
                    .unwrap(),
            ),
        }
        transcript
    });
    let (name, bytes) = transcripts[1].take().0.pop().unwrap();
    let decrypted: Vec<i64> = bytemuck::pod_collect_to_vec(&bytes);
    assert_eq!((name, decrypted.len()), (MASKED_SUMS.name, 20));
    assert!(decrypted.iter().all(|sum| sum.unsigned_abs() > 1 << 40));
}

#[test]
fn every_cipher_gives_shares_of_each_rows_sum_up_to_the_ends_of_its_range() {
    let paillier = Cipher::Paillier { key_bits: 1024 };
    for (cipher, rows, sum_bits) in [
        (Cipher::Lattice, 8192 + 2731, 24),
        (Cipher::Lattice, 1, 30),
        (Cipher::Lattice, 50, 30),
        (paillier, 260, 30),
        (Cipher::Plain, 8200, 24),
    ] {
        // Four terms of about ±1/4, and a centre that the second party knows, made by a fifth.
        let half = 1i64 << (sum_bits / 2);
        let factor = |party: usize, term: usize, row: usize| match (party, term) {
            (0, 4) => half,
            (_, 4) => half * (row % 3) as i64,
            (0, _) => half / 2,
            _ => [1, -1, 0, 1, -1][(row + row / 5 * term) % 5] * (half * 49 / 100),
        };
        let shares = world(&roster(1), |context| {
            let (me, peer) = (context.link.me().index(), context.link.peers()[0]);
            let own = RowFactors {
                shape: RowShape { rows, terms: 5, sum_bits, all_rows: rows },
                factors: &|rows| {
                    (0..5).flat_map(|term| rows.clone().map(move |row| factor(me, term, row))).collect()
                },
                centre: &|row| me as i64 * half * factor(1, 4, row),
            };
            CrossProduct::new(cipher).row_shares(&mut crate::shares::Pair::new(context, peer), own).unwrap()
        });
        for (row, &sum) in (&shares[0] + &shares[1]).words().iter().enumerate() {
            let expected: i64 = (0..5).map(|term| factor(0, term, row) * factor(1, term, row)).sum();
            assert_eq!(sum as i64, expected, "{cipher:?}, row {row}");
        }
    }
}

#[test]
fn sums_over_shares_wrap_alike_under_every_cipher() {
    let (shares, values) =
        ([u64::MAX, 1 << 63, (1 << 63) - 1, 0x1234_5678_9abc_def0], [-3e5, 2e5, 1e5, -7.0]);
    let expected = shares
        .iter()
        .zip(values)
        .fold(0i64, |sum, (&share, value)| sum.wrapping_add((share as i64).wrapping_mul(value as i64)));
    let shape = Shape { rows: 4, encrypted: Operand::SHARES, plain: Operand { columns: 2, norm: 4e5 } };
    for cipher in [Cipher::Lattice, Cipher::Paillier { key_bits: 1024 }, Cipher::Plain] {
        let sums = world(&roster(1), |context| {
            let (mut product, peer) = (CrossProduct::new(cipher), context.link.peers()[0]);
            if context.link.is_coordinator() {
                return product
                    .ask(context, peer, Factor { shape, columns: Columns::shares(&shares) })
                    .unwrap();
            }
            product
                .answer_in_shares(
                    context,
                    peer,
                    Factor { shape, columns: Columns::scaled(&[&values, &values], 1.0) },
                )
                .unwrap()
        });
        assert_eq!(
            [0, 1].map(|column| sums[0][column].wrapping_add(sums[1][column])),
            [expected; 2],
            "{cipher:?}"
        );
    }
}

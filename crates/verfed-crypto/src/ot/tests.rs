use std::collections::HashSet;

use proptest::test_runner::{Config, RngSeed};
use rand::Rng;

use super::*;
use crate::Engine;

pub(super) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(super) fn ids(numbers: Range<usize>) -> Vec<Id> {
    numbers.map(|number| (number as u128).to_le_bytes()).collect()
}

pub(super) fn parameters(engine: Engine, receiver_ids: usize, seed: u8) -> Parameters {
    Parameters { engine, hash: Hash::Sha256, seed: [seed; 32], receiver_ids }
}

#[test]
fn rows_are_the_key_streams_read_across() {
    let keys: Vec<[u8; 32]> =
        (0..TRANSFERS).map(|column| Hash::Sha256.of("", &[&column.to_le_bytes()])).collect();
    for engine in Engine::available() {
        let mut rows = vec![Octet::default(); 2 * TILE];
        Columns::new(keys.iter()).rows(engine, TILE, &mut rows);
        for (column, key) in keys.iter().enumerate() {
            let mut stream = [0; 3 * TILE / 8];
            Prg::from_seed(key).fill_bytes(&mut stream);
            for (row, bit) in rows.iter().zip(TILE..) {
                assert_eq!((row.0[column / 64] >> (column % 64)) as u8 & 1, stream[bit / 8] >> (bit % 8) & 1);
            }
        }
    }
}

#[test]
fn the_two_sides_agree_at_the_receivers_ids_and_nowhere_else() {
    // The store is longer than one message, and the two sides use different engines.
    let (own, theirs, mut rng) = (ids(0..61_000), ids(60_000..62_000), Prg::from_seed(&[1; 32]));
    let offer = Offer::new(&mut rng);
    let (mut sender, choices) =
        Sender::new(parameters(Engine::PORTABLE, own.len(), 2), &offer.point(), &theirs, &mut rng).unwrap();
    let keys = keys(offer, Hash::Sha256, &choices).unwrap();
    let mut receiver = Receiver::new(parameters(Engine::current(), own.len(), 2), &own).unwrap();
    let (mut ones, mut bits) = (0, 0);
    for chunk in Parameters::chunks(own.len()) {
        let corrections = receiver.corrections(&keys, chunk);
        ones += corrections.as_flattened().iter().map(|word| word.count_ones() as usize).sum::<usize>();
        bits += TRANSFERS * corrections.len();
        sender.correct(&corrections);
    }
    assert!(ones.abs_diff(bits / 2) < 3 * bits.isqrt(), "the corrections are balanced, empty slots and all");

    // Even by decoding its matrix at other ids, the receiver gets none of their outputs.
    let guesses = Probes::new(receiver.probes.parameters, &theirs[1000..]);
    let guesses = guesses.decode(&receiver.rows, |id, _, row| output(Hash::Sha256, id, row));
    let (known, outputs) = (receiver.outputs(), sender.outputs());
    assert_eq!(known[60_000..], outputs[..1000]);
    let known: HashSet<_> = known.into_iter().chain(guesses).collect();
    assert!(known.len() == 62_000 && !outputs[1000..].iter().any(|output| known.contains(output)));
}

#[test]
fn points_outside_the_group_are_refused() {
    let mut rng = Prg::from_seed(&[1; 32]);
    assert!(Sender::new(parameters(Engine::current(), 1, 0), &[0xff; 32], &[], &mut rng).is_none());
    assert!(keys(Offer::new(&mut rng), Hash::Sm3, &[[0xff; 32]; TRANSFERS]).is_none());
}

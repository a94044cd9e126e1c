//! The steps that encryption with the factors and without them have in common.

use rayon::prelude::*;

use crate::Prg;
use crate::modular::words::Words;

/// The number of ciphertexts that draw on one generator. It is the same for every engine, and so are the
/// bytes.
pub(super) const TASK: usize = 8;

/// Encrypts `count` plaintexts. `randomise` takes each `1 + mn` and its exponent `a`, at most
/// `lanes` of them, to `(1 + mn)·(hⁿ)^a`.
pub(super) fn encrypt_all(
    n: &Words,
    lanes: usize,
    count: usize,
    rng: &mut Prg,
    plaintext: impl Fn(usize) -> Words + Sync,
    randomise: impl Fn(&[Words], &[Words]) -> Vec<Words> + Sync,
) -> Vec<u8> {
    let size = 2 * n.bytes().len();
    let mut bytes = vec![0; count * size];
    let tasks = bytes.par_chunks_mut(TASK * size).zip(rng.forks(count.div_ceil(TASK)));
    tasks.enumerate().for_each(|(task, (bytes, mut rng))| {
        let mut indices = task * TASK..;
        for bytes in bytes.chunks_mut(lanes * size) {
            let draw = |index| (generator_power(n, &plaintext(index)), Words::random(n.len() / 2, &mut rng));
            let (powers, exponents): (Vec<_>, Vec<_>) =
                indices.by_ref().take(bytes.len() / size).map(draw).unzip();
            write_all(&randomise(&powers, &exponents), bytes);
        }
    });
    bytes
}

/// Computes `g^m = 1 + mn`, for `m < n`.
pub(super) fn generator_power(n: &Words, plaintext: &Words) -> Words {
    let mut power = Words::product(plaintext, n);
    power.add(&[1]);
    power
}

pub(super) fn write_all(ciphertexts: &[Words], bytes: &mut [u8]) {
    for (ciphertext, bytes) in ciphertexts.iter().zip(bytes.chunks_mut(ciphertexts[0].bytes().len())) {
        bytes.copy_from_slice(ciphertext.bytes());
    }
}

/// Returns how many values one ciphertext holds with no room for sums. They take a word each, and the top
/// word stays zero to keep below `n`.
pub(super) const fn values_per_ciphertext(key_bits: usize) -> usize {
    key_bits / 64 - 1
}

//! The extended BCH code with 512 bits, 85 of them free, and distance 128.
//!
//! A word's first 511 bits are a polynomial with the roots `α, α², …, α¹²⁶` in GF(2⁹), so it has 127
//! ones or more. The last bit makes that number even.

use std::sync::LazyLock;

use super::row::xor;
use crate::lanes::Octet;

/// The bits of a value that a word encodes.
pub(super) const VALUE_BITS: usize = 85;

const LENGTH: usize = 511;
const CONSECUTIVE_ROOTS: usize = 126;
/// `x⁹ + x⁴ + 1`, of which `α = x` is a primitive root.
const FIELD: u16 = 0x211;

/// The word of each value of each byte.
static WORDS: LazyLock<Vec<[Octet; 256]>> = LazyLock::new(|| {
    let generator = generator();
    let basis = |shift: usize| {
        let mut word = Octet::default();
        for degree in (0..generator.len()).filter(|&degree| shift < VALUE_BITS && generator[degree] == 1) {
            word.0[(degree + shift) / 64] |= 1 << ((degree + shift) % 64);
            word.0[7] ^= 1 << 63;
        }
        word
    };
    let table = |byte: usize| {
        let mut words = [Octet::default(); 256];
        for bit in 0..8 {
            let word = basis(8 * byte + bit);
            for lower in 0..1 << bit {
                words[1 << bit | lower] = xor(words[lower], word);
            }
        }
        words
    };
    (0..VALUE_BITS.div_ceil(8)).map(table).collect()
});

/// Encodes the low [`VALUE_BITS`] of `value`.
#[inline]
pub(super) fn word(value: u128) -> Octet {
    WORDS
        .iter()
        .zip(value.to_le_bytes())
        .fold(Octet::default(), |sum, (words, byte)| xor(sum, words[usize::from(byte)]))
}

/// Computes the generator polynomial: the product of `x − r` over the roots and their conjugates, lowest
/// coefficient first.
fn generator() -> Vec<u16> {
    let (mut product, mut root) = (vec![1], 1);
    for exponent in 1..LENGTH {
        root = multiply(root, 2);
        if (0..9).any(|squarings| (exponent << squarings) % LENGTH <= CONSECUTIVE_ROOTS) {
            product.insert(0, 0);
            for degree in 1..product.len() {
                product[degree - 1] ^= multiply(product[degree], root);
            }
        }
    }
    product
}

fn multiply(a: u16, b: u16) -> u16 {
    (0..9).rev().fold(0, |sum, bit| (sum << 1) ^ ((sum >> 8) * FIELD) ^ ((b >> bit & 1) * a))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks the facts about a basis that prove the distance, by the BCH bound.
    #[test]
    fn the_words_are_independent_and_even_and_have_126_consecutive_roots() {
        let double = |power: &u16| Some(if power & 0x100 == 0 { power << 1 } else { (power << 1) ^ 0x211 });
        let powers: Vec<_> = std::iter::successors(Some(1), double).take(511).collect();
        assert!(!powers[1..].contains(&1), "α is primitive");
        for bit in 0..VALUE_BITS {
            let word = word(1 << bit).0;
            let ones: Vec<_> = (0..512).filter(|place| word[place / 64] >> (place % 64) & 1 == 1).collect();
            assert_eq!((ones[0], ones.len() % 2), (bit, 0));
            for root in 1..=126 {
                let terms =
                    ones.iter().filter(|&&degree| degree < 511).map(|degree| powers[degree * root % 511]);
                assert_eq!(terms.fold(0, |sum, term| sum ^ term), 0);
            }
        }
        assert_eq!(
            word(0x1234_5678_9abc_def0_1234 ^ 0xffff),
            xor(word(0x1234_5678_9abc_def0_1234), word(0xffff))
        );
    }
}

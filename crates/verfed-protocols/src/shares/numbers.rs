//! Shares of numbers, and what a party can do to them by itself.

use std::ops::{Add, Range, Sub};

use verfed_crypto::bits::Bits;
use verfed_crypto::integers::add_where;

/// One party's shares of some integers modulo `2^bits`. It can be neither printed nor serialised.
#[derive(Clone)]
pub struct Shares {
    /// The bits above the modulus mean nothing, and are never sent.
    pub(super) words: Vec<u64>,
    pub(super) bits: u32,
}

impl Shares {
    /// Takes these words as shares. A value that one party knows is its share, and the other's is zero.
    pub fn new(words: Vec<u64>, bits: u32) -> Self {
        assert!((1..=64).contains(&bits));
        Self { words, bits }
    }

    pub fn zeros(len: usize, bits: u32) -> Self {
        Self::new(vec![0; len], bits)
    }

    /// Joins shares of one modulus end to end.
    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let parts = Vec::from_iter(parts);
        assert!(parts.iter().all(|part| part.bits == parts[0].bits));
        Self::new(parts.iter().flat_map(|part| &part.words).copied().collect(), parts[0].bits)
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn range(&self, range: Range<usize>) -> Self {
        Self::new(self.words[range].into(), self.bits)
    }

    /// Gathers the shares at these public indices.
    pub fn pick(&self, indices: &[usize]) -> Self {
        Self::new(indices.iter().map(|&index| self.words[index]).collect(), self.bits)
    }

    /// Returns this party's share of the sum of all values.
    pub fn sum(&self) -> u64 {
        self.words.iter().fold(0, |sum, word| sum.wrapping_add(*word))
    }

    /// Reduces the values modulo a smaller power of two.
    pub fn narrowed(&self, bits: u32) -> Self {
        self.high_bits(0, bits)
    }

    /// Multiplies the values and their modulus by `2^shift`.
    pub fn shifted_left(&self, shift: u32) -> Self {
        Self::new(self.words.iter().map(|word| word << shift).collect(), self.bits + shift)
    }

    /// Multiplies the values by a public number.
    pub fn times(&self, factor: u64) -> Self {
        Self::new(self.words.iter().map(|word| word.wrapping_mul(factor)).collect(), self.bits)
    }

    /// Sets this party's shares to zero where a bit that it knows is not set.
    pub fn times_own(&self, bits: &Bits) -> Self {
        let mut kept = Self::zeros(self.len(), self.bits);
        add_where(&mut kept.words, &self.words, bits);
        kept
    }

    /// Adds a term to each of this party's shares. The peer adds either nothing or its own share of the same
    /// term.
    pub fn plus(mut self, terms: impl IntoIterator<Item = u64>) -> Self {
        for (word, term) in self.words.iter_mut().zip(terms) {
            *word = word.wrapping_add(term);
        }
        self
    }

    /// Keeps `bits` bits from bit `shift` up. The carry between the low bits is lost, so each value comes
    /// out as its quotient by `2^shift`, or one less.
    pub fn high_bits(&self, shift: u32, bits: u32) -> Self {
        assert!(shift + bits <= self.bits);
        Self::new(self.words.iter().map(|word| word >> shift).collect(), bits)
    }

    fn zip(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        assert!(self.bits == other.bits && self.len() == other.len());
        Self::new(self.words.iter().zip(&other.words).map(|(&a, &b)| operation(a, b)).collect(), self.bits)
    }
}

impl Add for &Shares {
    type Output = Shares;

    fn add(self, other: Self) -> Shares {
        self.zip(other, u64::wrapping_add)
    }
}

impl Sub for &Shares {
    type Output = Shares;

    fn sub(self, other: Self) -> Shares {
        self.zip(other, u64::wrapping_sub)
    }
}

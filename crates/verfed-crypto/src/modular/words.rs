//! Long integers outside the lanes, as little-endian words.

use std::hint::black_box;
use std::ops::{Deref, DerefMut};

use crypto_bigint::BoxedUint;
use rand::Rng;
use zeroize::Zeroizing;

use crate::Prg;

/// An integer of a fixed, public length, wiped on drop. Its arithmetic wraps at that length and
/// takes constant time.
#[derive(Clone)]
pub(crate) struct Words(Zeroizing<Box<[u64]>>);

impl Words {
    pub fn zero(length: usize) -> Self {
        Self(Zeroizing::new(vec![0; length].into()))
    }

    /// Copies `value`, cut or padded to `length` words.
    pub fn new(value: &[u64], length: usize) -> Self {
        let mut words = Self::zero(length);
        words.iter_mut().zip(value).for_each(|(word, value)| *word = *value);
        words
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut words = Self::zero(bytes.len().div_ceil(8));
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        words
    }

    pub fn from_integer(integer: &BoxedUint) -> Self {
        Self::from_bytes(&Zeroizing::new(integer.to_le_bytes()))
    }

    pub fn random(length: usize, rng: &mut Prg) -> Self {
        let mut words = Self::zero(length);
        rng.fill_bytes(bytemuck::cast_slice_mut(&mut words));
        words
    }

    /// Draws uniformly below a bound whose top bit is set. Only the rejected draws show in the time.
    pub fn random_below(bound: &Self, rng: &mut Prg) -> Self {
        loop {
            let candidate = Self::random(bound.len(), rng);
            if candidate.is_below(bound) {
                return candidate;
            }
        }
    }

    pub fn product(a: &[u64], b: &[u64]) -> Self {
        let mut product = Self::zero(a.len() + b.len());
        for (shift, &a) in a.iter().enumerate() {
            let mut carry = 0;
            for (word, &b) in product[shift..].iter_mut().zip(b) {
                let sum = u128::from(a) * u128::from(b) + u128::from(*word) + u128::from(carry);
                (*word, carry) = (sum as u64, (sum >> 64) as u64);
            }
            product[shift + b.len()] = carry;
        }
        product
    }

    /// Adds two shares, each times its cofactor, modulo `whole`.
    pub fn join(terms: [(&Self, &Self); 2], whole: &Self) -> Self {
        let mut sum = Self::zero(whole.len() + 1);
        for (share, cofactor) in terms {
            sum.add(&Self::product(share, cofactor));
        }
        sum.reduced(whole, 2)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    pub fn to_integer(&self) -> Zeroizing<BoxedUint> {
        let bits = 64 * self.len() as u32;
        Zeroizing::new(BoxedUint::from_le_slice(self.bytes(), bits).expect("the precision fits the bytes"))
    }

    pub fn is_below(&self, other: &[u64]) -> bool {
        self.clone().subtract(other)
    }

    /// Reads up to 64 bits from bit `start`. Those past the end are zero.
    pub fn field(&self, start: usize, bits: usize) -> u64 {
        let word = |index: usize| u128::from(self.get(index).copied().unwrap_or(0));
        let pair = word(start / 64) | word(start / 64 + 1) << 64;
        (pair >> (start % 64)) as u64 & u64::MAX >> (64 - bits)
    }

    /// Sets the bits of `value` from bit `start`. Those past the end are dropped.
    pub fn set_field(&mut self, start: usize, value: u64) {
        let pair = u128::from(value) << (start % 64);
        for (word, part) in self.iter_mut().skip(start / 64).zip([pair as u64, (pair >> 64) as u64]) {
            *word |= part;
        }
    }

    pub fn add(&mut self, other: &[u64]) {
        self.add_if(true, other);
    }

    /// Subtracts `other`, and returns whether the difference wrapped.
    pub fn subtract(&mut self, other: &[u64]) -> bool {
        let mut borrow = 0;
        for (word, other) in self.iter_mut().zip(padded(other)) {
            let difference = i128::from(*word) - i128::from(other) + borrow;
            (*word, borrow) = (difference as u64, difference >> 64);
        }
        borrow != 0
    }

    /// Subtracts `other` modulo `modulus`. Both operands must be below it.
    pub fn subtract_modulo(&mut self, other: &[u64], modulus: &[u64]) {
        let wrapped = self.subtract(other);
        self.add_if(wrapped, modulus);
    }

    /// Returns the remainder of an integer below `multiple·modulus`, at the modulus's length.
    pub fn reduced(mut self, modulus: &[u64], multiple: usize) -> Self {
        for _ in 1..multiple {
            self.subtract_modulo(modulus, modulus);
        }
        Self::new(&self, modulus.len())
    }

    fn add_if(&mut self, condition: bool, other: &[u64]) {
        // The compiler would turn a mask that it can see through into a branch.
        let mask = black_box(u64::from(condition).wrapping_neg());
        let mut carry = 0;
        for (word, other) in self.iter_mut().zip(padded(other)) {
            let sum = u128::from(*word) + u128::from(other & mask) + carry;
            (*word, carry) = (sum as u64, sum >> 64);
        }
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }
}

fn padded(words: &[u64]) -> impl Iterator<Item = u64> {
    (0..).map(|index| words.get(index).copied().unwrap_or(0))
}

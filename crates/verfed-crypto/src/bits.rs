//! Vectors of bits, 64 to a word, so that one instruction evaluates 64 gates.

use std::ops::{BitAnd, BitXor, BitXorAssign, Not, Range};

use crate::Engine;
use crate::lanes::{Octet, TransposeSquares};

/// A vector of bits. The unused bits of its last word are zero.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bits {
    words: Vec<u64>,
    len: usize,
}

/// The values in the eight squares that are transposed together.
const TILE: usize = 512;

impl Bits {
    pub fn zeros(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(64)], len }
    }

    /// Takes the first `len` bits of these words, from the lowest bit of the first.
    pub fn from_words(mut words: Vec<u64>, len: usize) -> Self {
        words.resize(len.div_ceil(64), 0);
        if let Some(last) = words.last_mut() {
            *last &= u64::MAX >> (len.wrapping_neg() % 64);
        }
        Self { words, len }
    }

    /// Makes a vector of `len` copies of one bit.
    pub fn filled(bit: bool, len: usize) -> Self {
        Self::from_words(vec![u64::from(bit).wrapping_neg(); len.div_ceil(64)], len)
    }

    /// Looks each code up in a table of bits. A code past its end gives zero.
    pub fn looked_up(codes: &[u8], table: &[bool]) -> Self {
        let table: [bool; 256] = std::array::from_fn(|code| table.get(code) == Some(&true));
        let word = |codes: &[u8]| {
            codes.iter().rfold(0, |word, &code| word << 1 | u64::from(table[usize::from(code)]))
        };
        Self { words: codes.chunks(64).map(word).collect(), len: codes.len() }
    }

    pub fn from_bools(bits: &[bool]) -> Self {
        let word = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | u64::from(bit));
        Self { words: bits.chunks(64).map(word).collect(), len: bits.len() }
    }

    /// Slices values into their `count` lowest bit planes: plane `j` has bit `j` of each value.
    pub fn planes(values: &[u64], count: usize) -> Vec<Self> {
        if count == 1 {
            let word = |values: &[u64]| values.iter().rfold(0, |word, value| word << 1 | value & 1);
            return vec![Self { words: values.chunks(64).map(word).collect(), len: values.len() }];
        }
        let (engine, mut squares) = (Engine::current(), [Octet::default(); 64]);
        let mut planes: Vec<_> = (0..count).map(|_| Vec::with_capacity(values.len() / 64 + 8)).collect();
        for tile in values.chunks(TILE) {
            for (lane, values) in tile.chunks(64).enumerate() {
                for (row, &value) in squares.iter_mut().zip(values) {
                    row.0[lane] = value;
                }
            }
            engine.run(TransposeSquares(&mut squares));
            for (plane, row) in planes.iter_mut().zip(&squares) {
                plane.extend(row.0);
            }
        }
        planes.into_iter().map(|words| Self::from_words(words, values.len())).collect()
    }

    /// Undoes [`planes`](Self::planes), for 1 to 64 of them.
    pub fn values(planes: &[Self]) -> Vec<u64> {
        let (engine, mut values) = (Engine::current(), vec![0; planes[0].len]);
        for (tile, values) in values.chunks_mut(TILE).enumerate() {
            let (mut squares, lanes) = ([Octet::default(); 64], values.len().div_ceil(64));
            for (row, plane) in squares.iter_mut().zip(planes) {
                row.0[..lanes].copy_from_slice(&plane.words[8 * tile..][..lanes]);
            }
            engine.run(TransposeSquares(&mut squares));
            for (lane, values) in values.chunks_mut(64).enumerate() {
                for (value, row) in values.iter_mut().zip(&squares) {
                    *value = row.0[lane];
                }
            }
        }
        values
    }

    /// Joins vectors end to end.
    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            let shift = all.len % 64;
            if shift == 0 {
                all.words.extend(&part.words);
            } else {
                for &word in &part.words {
                    *all.words.last_mut().expect("a word is partly used") |= word << shift;
                    all.words.push(word >> (64 - shift));
                }
            }
            all.len += part.len;
            all.words.truncate(all.len.div_ceil(64));
        }
        all
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }

    pub fn to_bools(&self) -> Vec<bool> {
        (0..self.len).map(|index| self.get(index)).collect()
    }

    pub fn range(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len);
        let word = |index: usize| {
            let next = self.words.get(index + 1).copied().unwrap_or(0);
            ((u128::from(next) << 64 | u128::from(self.words[index])) >> (range.start % 64)) as u64
        };
        Self::from_words((range.start / 64..).take(range.len().div_ceil(64)).map(word).collect(), range.len())
    }

    /// Cuts the vector into so many parts of equal length.
    pub fn split(&self, parts: usize) -> Vec<Self> {
        let len = self.len / parts.max(1);
        (0..parts).map(|part| self.range(part * len..(part + 1) * len)).collect()
    }

    /// Gathers the bits at these public indices.
    pub fn pick(&self, indices: &[usize]) -> Self {
        let word =
            |indices: &[usize]| indices.iter().rfold(0, |word, &at| word << 1 | u64::from(self.get(at)));
        Self { words: indices.chunks(64).map(word).collect(), len: indices.len() }
    }

    fn zip(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        assert_eq!(self.len, other.len);
        let words = self.words.iter().zip(&other.words).map(|(&a, &b)| operation(a, b));
        Self { words: words.collect(), len: self.len }
    }
}

impl BitXor for &Bits {
    type Output = Bits;

    fn bitxor(self, other: Self) -> Bits {
        self.zip(other, |a, b| a ^ b)
    }
}

impl BitXorAssign<&Self> for Bits {
    fn bitxor_assign(&mut self, other: &Self) {
        assert_eq!(self.len, other.len);
        for (word, other) in self.words.iter_mut().zip(&other.words) {
            *word ^= other;
        }
    }
}

impl BitAnd for &Bits {
    type Output = Bits;

    fn bitand(self, other: Self) -> Bits {
        self.zip(other, |a, b| a & b)
    }
}

impl Not for &Bits {
    type Output = Bits;

    fn not(self) -> Bits {
        Bits::from_words(self.words.iter().map(|word| !word).collect(), self.len)
    }
}

/// Writes the low `bits` bits of each value, end to end.
pub fn pack(values: &[u64], bits: u32) -> Vec<u64> {
    let mut words = Vec::with_capacity(packed_words(values.len(), bits));
    let (mut pending, mut held) = (0u128, 0);
    for value in values {
        pending |= u128::from(value & u64::MAX >> (64 - bits)) << held;
        held += bits;
        if held >= 64 {
            words.push(pending as u64);
            (pending, held) = (pending >> 64, held - 64);
        }
    }
    words.extend((held > 0).then_some(pending as u64));
    words
}

/// Reads `count` values that [`pack`] wrote.
pub fn unpack(words: &[u64], bits: u32, count: usize) -> Vec<u64> {
    let value = |index: usize| {
        let (word, shift) = (index * bits as usize / 64, index * bits as usize % 64);
        let pair = u128::from(words.get(word + 1).copied().unwrap_or(0)) << 64 | u128::from(words[word]);
        (pair >> shift) as u64 & u64::MAX >> (64 - bits)
    };
    (0..count).map(value).collect()
}

/// Returns the words that [`pack`] writes for so many values.
pub fn packed_words(count: usize, bits: u32) -> usize {
    (count * bits as usize).div_ceil(64)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn planes_and_packing_keep_the_low_bits(values in vec(any::<u64>(), 0..1200), bits in 1..=64u32) {
            let low: Vec<_> = values.iter().map(|&value| (u128::from(value) % (1 << bits)) as u64).collect();
            let planes = Bits::planes(&values, bits as usize);
            for (bit, plane) in planes.iter().enumerate() {
                let expected: Vec<_> = values.iter().map(|value| value >> bit & 1 == 1).collect();
                prop_assert!(*plane == Bits::from_bools(&expected));
            }
            prop_assert_eq!(&Bits::values(&planes), &low);
            let words = pack(&values, bits);
            prop_assert_eq!(words.len(), packed_words(values.len(), bits));
            prop_assert_eq!(unpack(&words, bits, values.len()), low);
        }

        #[test]
        fn joining_and_cutting_are_those_of_slices(parts in vec(vec(any::<bool>(), 0..200), 1..5), a: usize, b: usize) {
            let (all, vectors) = (parts.concat(), Vec::from_iter(parts.iter().map(|part| Bits::from_bools(part))));
            let joined = Bits::concat(&vectors);
            prop_assert!(joined == Bits::from_bools(&all));
            let [a, b] = [a, b].map(|end| end % (all.len() + 1));
            let range = a.min(b)..a.max(b);
            prop_assert!(joined.range(range.clone()) == Bits::from_bools(&all[range.clone()]));
            prop_assert_eq!(joined.pick(&Vec::from_iter(range.clone())).to_bools(), &all[range]);
        }
    }
}

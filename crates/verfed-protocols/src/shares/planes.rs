//! Numbers as shared bits, and what a party can do to them by itself.

use std::ops::Range;

use verfed_crypto::bits::Bits;

/// One party's shares of the bits of some numbers: a plane for each bit, from the lowest.
#[derive(Clone)]
pub struct Binary(pub Vec<Bits>);

impl Binary {
    /// Joins lists of numbers of one width end to end.
    pub fn concat(parts: &[&Self]) -> Self {
        Self((0..parts[0].width()).map(|bit| Bits::concat(parts.iter().map(|part| &part.0[bit]))).collect())
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Returns how many numbers there are.
    pub fn count(&self) -> usize {
        self.0[0].len()
    }

    /// Returns the top bit, which is the sign in two's complement.
    pub fn sign(&self) -> &Bits {
        &self.0[self.width() - 1]
    }

    pub fn range(&self, range: Range<usize>) -> Self {
        Self(self.0.iter().map(|plane| plane.range(range.clone())).collect())
    }

    /// Gathers the numbers at these public indices.
    pub fn pick(&self, indices: &[usize]) -> Self {
        Self(self.0.iter().map(|plane| plane.pick(indices)).collect())
    }

    /// Multiplies by `2^shift`, and cuts or pads the result to `width` bits.
    pub fn shifted(&self, shift: usize, width: usize) -> Self {
        let zeros = std::iter::repeat(Bits::zeros(self.count()));
        Self(zeros.clone().take(shift).chain(self.0.iter().cloned()).chain(zeros).take(width).collect())
    }

    /// Returns the magnitudes of signed numbers, without the sign's plane. A negative number's magnitude
    /// comes out one too small.
    pub fn magnitude(&self) -> Self {
        Self(self.0[..self.width() - 1].iter().map(|plane| plane ^ self.sign()).collect())
    }

    /// Returns the exclusive or, plane by plane.
    pub fn xor(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a ^ b).collect())
    }
}

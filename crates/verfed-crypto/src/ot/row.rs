//! One row of a matrix of bits, with a bit for each base transfer.

use crate::lanes::Octet;

/// The number of base transfers, and the bits in a row of a matrix.
pub const TRANSFERS: usize = 512;

/// One row of corrections, on the wire.
pub type Row = [u64; 8];

#[inline(always)]
pub(super) fn xor(a: Octet, b: Octet) -> Octet {
    Octet(std::array::from_fn(|word| a.0[word] ^ b.0[word]))
}

#[inline(always)]
pub(super) fn and(a: Octet, b: Octet) -> Octet {
    Octet(std::array::from_fn(|word| a.0[word] & b.0[word]))
}

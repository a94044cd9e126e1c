//! The length of a polynomial.

/// The ring's degree: the most values that one ciphertext holds.
pub const DEGREE: usize = 8192;

/// The octets that hold one polynomial modulo one prime.
pub(super) const OCTETS: usize = DEGREE / 8;

//! The kernels that take a polynomial to its points and back. [`ntt`](super::ntt) runs them on integers, and
//! [`float_ntt`](super::float_ntt) on doubles.

use super::degree::{DEGREE, OCTETS};
use super::poly::Residues;
use super::prime::Prime;

/// The transform from coefficients in `(−p, 3p)`, in two's complement, to points in `[0, 4p)`.
pub(super) struct Forward<'a> {
    pub prime: &'a Prime,
    pub coefficients: &'a Residues,
    pub points: &'a mut Residues,
}

/// The transform from points in `[0, 2p)` back to coefficients in `[0, p)`, in place.
pub(super) struct Backward<'a> {
    pub prime: &'a Prime,
    pub values: &'a mut Residues,
}

/// The octets in a quarter of a polynomial.
pub(super) const QUARTER: usize = OCTETS / 4;
/// The 8 × 8 squares of words in a polynomial.
pub(super) const SQUARES: usize = DEGREE / 64;

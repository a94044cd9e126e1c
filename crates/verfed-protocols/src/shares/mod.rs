//! Computing on values that two parties hold in shares, of which each alone is noise.
//!
//! ```text
//! both ways   masked operands   for a layer of products, each operand under the pad of a fresh transfer
//! both ways   opened shares     a party's shares of what the other may learn
//! ```
//!
//! Numbers are [`Shares`] that add up modulo a power of two. Bits are [`Bits`] that add up modulo 2, and a
//! [`Binary`] number is a list of them. Sums are local. Every product is of one party's bit with the other's
//! value, and takes one [transfer](crate::transfers). Both parties send at once, so a layer of products takes
//! half a round trip.

mod arithmetic;
mod binary;
mod boolean;
mod comparison;
mod gather;
mod logarithm;
mod lookup;
mod maximum;
mod numbers;
mod pair;
mod planes;
#[cfg(test)]
mod tests;

pub use arithmetic::{Choice, Offer};
pub use gather::gather;
pub use logarithm::{LOG_BITS, LOG_FRACTION_BITS, fixed_log};
pub use lookup::INDEX_BITS;
pub use numbers::Shares;
pub use pair::Pair;
pub use planes::Binary;
pub use verfed_crypto::bits::Bits;

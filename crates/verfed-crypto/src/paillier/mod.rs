//! Inner products under Paillier's cipher (Eurocrypt 1999), with `g = n + 1`.
//!
//! A fresh ciphertext is `(1 + mn)·(hⁿ)^a mod n²`, with `a` half as long as `n`, as Damgård, Jurik
//! and Nielsen propose. A sum that goes back to the key holder takes a uniform `rⁿ` instead: whoever
//! knows the factors can read a ciphertext's randomiser, and a short one would not hide the plain
//! columns in it. Integers are sent little-endian, at their full length.

mod buckets;
mod comb;
mod encryption;
mod parameters;
mod public;
mod secret;
mod sums;
#[cfg(test)]
mod tests;

pub use parameters::Parameters;
pub use public::PublicKey;
pub use secret::SecretKey;
pub use sums::Sums;

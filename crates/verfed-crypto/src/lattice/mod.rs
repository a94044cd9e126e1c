//! Inner products under ring-LWE, with the coefficient packing of Cheetah (Huang, Lu, Hong and
//! Ding, USENIX Security 2022).
//!
//! The ring is `Z_q[X]/(X^8192 + 1)`, `q` is three or four 50-bit primes, and messages are taken
//! modulo `t = 2^64`. A ciphertext holds `ℓ` rows of one column, reversed. A plaintext holds the
//! same rows of `8192/ℓ` columns, end to end. Coefficient `jℓ + ℓ − 1` of their product is then the
//! inner product with column `j`. A plaintext of fewer columns leaves room for a ciphertext to stack several.

mod degree;
mod float_ntt;
mod key;
mod noise;
mod ntt;
pub mod pads;
mod parameters;
mod poly;
mod prime;
mod product;
pub mod slots;
#[cfg(test)]
mod tests;
mod transform;

pub use degree::DEGREE;
pub use key::{Ciphertext, PublicKey, SecretKey};
pub use parameters::Parameters;
pub use product::{Plaintext, Sums};

const _: () = assert!(cfg!(target_endian = "little"), "words are sent as they lie in memory");

//! Products slot by slot under ring-LWE, which leave each party a share of every slot's sum.
//!
//! Messages are taken modulo a prime `t` that splits the ring into 8192 slots. The key holder encrypts its
//! factors as `m + t·e`, as in BGV (Brakerski, Gentry and Vaikuntanathan, ITCS 2012). The other party
//! multiplies and adds. Dividing its sum by `t` modulo `q` gives what `round(q·m/t) + e` would have given, up
//! to a known factor on the message, and there the noise is flooded.

mod key;
mod parameters;
mod product;
#[cfg(test)]
mod tests;

pub use key::{PublicKey, SecretKey};
pub use parameters::Parameters;
pub use product::Sums;

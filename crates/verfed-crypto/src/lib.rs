//! The arithmetic inside Verfed. It opens no file and no socket, and its interface is not stable.

mod base_ot;
pub mod bits;
pub mod ecdh;
pub mod gaussian;
mod hash;
pub mod integers;
mod lanes;
pub mod lattice;
mod modular;
pub mod oprf;
pub mod ot;
pub mod paillier;
mod permutation;
mod prg;
pub mod rsa;
mod secret;
pub mod tables;
pub mod transfer;
pub mod waves;

pub use base_ot::Offer;
pub use hash::{Hash, Id};
pub use lanes::Engine;
pub use permutation::Permutation;
pub use prg::Prg;
pub use secret::Secret;

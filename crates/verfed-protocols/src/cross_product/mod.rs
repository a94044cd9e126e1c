//! The cross product: one party has columns `A`, another has columns `B` over the same rows, and
//! one of them learns `AᵀB`. Nobody learns anything else.
//!
//! ```text
//! A → B   public key       before the first product
//! A → B   ciphertexts      A, encrypted, a chunk of rows at a time
//! B → A   encrypted sums   AᵀB, re-randomised; plus a mask unless it is for the owner of A
//! A → B   masked sums      decrypted, if they are for the owner of B
//! ```
//!
//! Values are integers and sums are exact, so every back end gives the same result. `rows` has the product
//! that sums along each row and not down the columns.

mod arbiter;
mod backend;
mod cipher;
mod columns;
mod holder;
mod inner;
mod lattice;
mod messages;
mod paillier;
mod plain;
mod protocol;
mod row_shape;
mod rows;
mod shape;
mod slots;
mod subsets;
#[cfg(test)]
mod tests;

pub use arbiter::arbitrate;
pub use cipher::Cipher;
pub use columns::{Columns, Factor};
pub use inner::join_digits;
pub use protocol::{CrossProduct, PendingSums};
pub use row_shape::{RowFactors, RowShape};
pub use shape::{Operand, Shape};
pub use subsets::KeptCiphertexts;
pub use verfed_crypto::integers::fixed;

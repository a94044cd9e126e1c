//! How each column is read. Training decides that once, the model stores it, and every later file and
//! request is read through it.

mod cells;
mod decimal;
mod definition;
mod doubt;
mod infer;
mod levels;
mod numbers;

pub use definition::{Content, ParseOptions, Schema};
pub use doubt::Doubt;
pub use infer::{Excluded, Inferred};
pub use levels::{Levels, MIN_LEVEL_ROWS};
pub use numbers::{Numbers, Unit};

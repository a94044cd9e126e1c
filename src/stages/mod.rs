//! The stages of a run. Each takes the values that it needs, and returns a value.
//!
//! ```text
//! read → align → split → encode → select → fit → score → save → evaluate
//!                        └──────── `fit_model` ────────┘
//! ```

pub mod align;
mod alone;
pub mod checkpointer;
pub mod drift;
pub mod encode;
pub mod evaluate;
mod fit;
mod fitted_model;
pub mod list_cache;
mod plan;
pub mod pool;
pub mod preflight;
pub mod read;
pub mod save;
pub mod score;
pub mod select;
pub mod split;
mod training_rows;
pub mod windows;
pub mod worth;

pub use fit::NoiseAccount;
pub use fitted_model::{FittedModel, fit_model};
pub use plan::{Plan, Purpose};

//! What a party lets itself disclose: the guards, its privacy budget, its limits, and the notice that it
//! prints.
//!
//! A rule is a function of sizes and of the party's own data, which returns an [`Exposure`](guard::Exposure)
//! or nothing. A guard asks it before the message in question. `benches/guards.py` measures each boundary
//! with the audit.

pub mod budget;
pub mod guard;
pub mod hosting;
mod label_rules;
pub mod limits;
pub mod notice;
pub mod score_guard;
mod score_rules;
pub mod sum_guard;
mod sum_rules;

pub use sum_rules::{Classes, MIN_CLASS_ROWS};

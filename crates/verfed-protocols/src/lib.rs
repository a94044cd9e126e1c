//! The protocols that parties run with each other. Nothing here opens a file or reads a job.
//!
//! A protocol is one module: its message flow at the top, a function for each role, its settings, and a
//! function `disclosures` that says who learns what. Each runs over a [`Context`](context::Context).

pub mod align;
pub mod context;
pub mod cross_product;
mod derivatives;
pub mod disclosure;
mod exponential;
pub mod features;
mod fixed_point;
pub mod flags;
pub mod holdout;
pub mod interaction;
pub mod journal;
pub mod labels;
pub mod linear;
pub mod lists;
pub mod pairwise_masks;
pub mod pooled;
pub mod scoring;
mod series;
pub mod shares;
#[cfg(test)]
mod testing;
pub mod transfers;
pub mod trees;
pub mod units;
pub mod view;
pub mod widths;

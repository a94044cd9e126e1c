//! What only one machine with all the data can do: cut a table into parties, sweep the settings, and audit.

pub mod audit;
mod demo;
mod split;
pub mod sweep;

pub use demo::demo_job;
pub use split::Split;

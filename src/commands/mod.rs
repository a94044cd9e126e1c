//! One file for each command, which lists its stages.
//!
//! A command is given a party's [`Setup`], which nothing changes, its session and its folder. It hands each
//! stage the values that this needs, and returns its [`Results`].

pub mod align;
pub mod audit;
pub mod check;
pub mod cluster;
pub mod demo;
pub mod drift;
pub mod evaluate;
pub mod features;
mod opening;
pub mod predict;
mod results;
mod resume;
mod saved_model;
pub mod serve;
mod served_model;
mod setup;
pub mod sweep;
pub mod train;

pub use results::Results;
pub use setup::Setup;

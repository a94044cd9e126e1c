//! A node: a feature party that needs no operator.
//!
//! One thread takes the partners' connections, and each connection gets a thread that judges its proposal and runs it.
//! The first thread of all watches the runs, and stops those that have no right to go on.

mod approval;
mod callers;
mod hosting;
mod journal;
mod judge;
mod monitor;
pub mod operator;
mod running;
mod slots;
mod state;
#[cfg(test)]
mod tests;

pub use running::run;

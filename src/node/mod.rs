//! A node: a feature party that runs its partners' jobs unattended.
//!
//! Background threads accept or dial the partners, and each connection gets a thread that judges its proposal
//! and runs it. The main thread watches the runs, and stops any that is revoked, denied or out of time.

mod admission;
mod approval;
mod callers;
mod disclosures;
mod events;
mod hosting;
mod judge;
mod monitor;
pub mod operator;
mod refusal;
mod running;
mod slots;
mod state;
#[cfg(test)]
mod tests;

pub use running::run;

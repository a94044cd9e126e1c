//! Running a job: as one party of a deployment, or as all of them on this machine.

mod builder;
mod folders;
mod hosted;
#[cfg(any(test, fuzzing))]
pub mod hostile;
mod launch;
mod listener;
mod retry;
#[cfg(test)]
mod tests;

pub use builder::{Run, align_on};
pub use hosted::run_hosted;
pub use listener::Listener;

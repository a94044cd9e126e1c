//! Running a job: as one party of a deployment, or as all of them on this machine.

mod builder;
mod folders;
#[cfg(any(test, fuzzing))]
pub mod hostile;
mod launch;
mod listener;
#[cfg(test)]
mod tests;

pub use builder::{Run, align_on};
pub use listener::Listener;

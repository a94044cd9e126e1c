//! Vertical federated learning: organisations that know different things about the same people
//! train and use one model, and none hands over its table.
//!
//! Load a [`Job`], then [`Run`] it as one party or as a simulation of all.
//!
//! ```
//! let folder = tempfile::tempdir().unwrap();
//! let job = verfed::Job::load(verfed::demo_job(folder.path(), false)?)?;
//! let outcomes = verfed::Run::simulate(&job, 0).out(folder.path()).train()?;
//! let metrics = outcomes.iter().find_map(|outcome| outcome.metrics).unwrap();
//! assert!(metrics.joint.auc > 0.97);
//! # Ok::<(), verfed::Error>(())
//! ```

mod checkpoint;
mod cli;
mod clock;
mod commands;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod job;
mod ledger;
mod node;
mod outcome;
mod output;
mod policy;
mod report;
mod run;
mod serve;
mod session;
mod simulate;
mod stages;
mod store;
mod threads;

pub use job::Job;
pub use outcome::{Comparison, Outcome, Rows};
pub use rayon::{ThreadPool, ThreadPoolBuilder};
pub use run::{Listener, Run};
pub use simulate::sweep::Grid;
pub use simulate::{Split, demo_job};
pub use store::key::{keygen, rotate_key};
pub use store::ledger::restart_ledger;
pub use verfed_core::{Error, Event, Fault, Mechanism};
pub use verfed_data::gain::Gain;
pub use verfed_data::metrics::Metrics;

/// The items that the command and the Python package are built from. They may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use verfed_core::spreadsheet::unescape_formula;
    pub use verfed_data::table::IdStatistics;
    pub use verfed_protocols::align::{Buckets, Turn, WorkerSetup, bucket_of};

    pub use crate::cli::command;
    pub use crate::commands::cluster::{Cluster, Counts, Keys, key_columns, keys};
    #[cfg(fuzzing)]
    pub use crate::fuzzing::{TARGETS, Target};
    pub use crate::job::{job_text, label_party, parse_job};
    pub use crate::run::align_on;
}

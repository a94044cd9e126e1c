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

mod align;
mod audit;
mod bins;
mod boost;
mod checkpoint;
mod command;
mod context;
mod cross;
mod crossing;
mod disclosure;
mod embedding;
mod error;
mod features;
mod fingerprint;
mod fixed_point;
mod flags;
mod forest;
mod gain;
mod guard;
mod holdout;
mod job;
mod journal;
mod key;
mod likelihood;
mod link;
mod logistic;
mod metrics;
mod model;
mod outcome;
mod output;
mod pairs;
mod pipeline;
mod prepare;
mod privacy;
mod progress;
mod rehearsal;
mod report;
mod scorecard;
mod scoring;
mod service;
mod spill;
mod stability;
mod store;
mod table;
#[cfg(test)]
mod testing;
mod widths;
mod words;

pub use error::{Error, Fault};
pub use gain::Gain;
pub use job::Job;
pub use metrics::Metrics;
pub use outcome::{Comparison, Outcome, Rows};
pub use pipeline::{Grid, Run};
pub use progress::Event;
pub use rehearsal::{Split, demo_job};
pub use store::key::{keygen, rotate_key};
pub use store::ledger::restart_ledger;

/// What the command and the Python package are made of. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::align::{Buckets, Ticket, Turn, bucket_of};
    pub use crate::command::command;
    pub use crate::error::failure;
    pub use crate::job::{job_text, label_party, parse_job};
    pub use crate::output::original as original_cell;
    pub use crate::pipeline::cluster::{Cluster, Counts, Keys, align_on, key_columns, keys};
    #[cfg(fuzzing)]
    pub use crate::pipeline::hostile::survive;
    pub use crate::table::Census;
}

//! The `evaluate` stage: the joint model beside the label party's own, on rows that neither was trained on.
//!
//! It is the only stage that reads true labels, so it runs once the link has closed.

mod later;
mod measure;
mod training;

pub use later::{LaterRows, OwnModel};
pub use measure::Evaluation;
pub use training::FinishedTraining;

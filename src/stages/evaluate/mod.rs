//! The `evaluate` stage: the joint model beside the label party's own, on rows that neither was trained on.
//!
//! It is the only stage that reads true labels, so it runs once the link has closed.

mod assess;
mod later;
mod measure;
mod sample;
mod training;

pub use later::{LaterRows, OwnModel};
pub use measure::Evaluation;
pub use training::FinishedTraining;

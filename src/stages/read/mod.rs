//! The `read` stage: a party's own table, read and checked before it connects.

mod column_rules;
mod derived;
mod input;
mod outcomes;
mod rows;
mod scoring_data;
pub mod sorted_ids;
mod training_data;
mod validation;

pub use column_rules::{check_rules_are_used, copy_of_label};
pub use input::Input;
pub use rows::{Labelling, TableSpec, ids, layout, warn_of_skipped};
pub use scoring_data::ScoringData;
pub use training_data::{Candidate, Factor, TrainingData};
pub use validation::{Baseline, Validation};

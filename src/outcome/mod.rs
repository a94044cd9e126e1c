//! The record of one party's run, which is also its `run.json`.

mod assessment;
mod comparison;
mod finding;
mod record;
mod summary;
mod sweep;

pub use assessment::{Alternative, Assessment, Contrast};
pub use comparison::{Comparison, OtherScore, Pair, PartnerWorth};
pub use finding::{Finding, Inference, Scenario, Status};
pub use record::{
    Bytes, CiphertextSize, FORMAT, Forecast, Outcome, Privacy, Rows, Seconds, Selection, Training,
};
pub use sweep::{Spread, SweepFigures, SweepPoint, SweepSetting};

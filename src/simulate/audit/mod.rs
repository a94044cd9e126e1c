//! What each party could infer from what it learnt in a simulated run.
//!
//! `log` trains under each `scenario` and keeps every party's view. The inferences, in `labels`, `numbers`,
//! `features`, `gradients`, `trees` and `membership`, see one party's view, its own data, and what each says
//! that it is given. `findings` scores them. An inference that fails here does not show that none works.

mod features;
mod findings;
mod gradients;
mod labels;
mod log;
mod membership;
mod numbers;
mod scenario;
mod trees;

pub use log::AuditLog;
pub use scenario::Scope;

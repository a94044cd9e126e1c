//! Ids and consent: which rows take part, and as whom. Tables in memory, streamed files, Spark's
//! batches and the requests of `serve` all come through here.

mod canonical;
mod phone;
mod read;
mod rules;
mod skip;
mod statistics;
#[cfg(test)]
mod tests;

pub use canonical::Normalise;
pub use phone::Country;
pub use read::Ids;
pub use rules::IdRules;
pub use skip::{Duplicates, SkipReason};
pub use statistics::IdStatistics;

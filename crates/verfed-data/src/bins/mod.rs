//! Bins: where a column's values fall, and what the labels in each bin say.
//!
//! A column's bins are its ordinary ones, then one for each special value, then the missing one.
//! Edges, and each row's bin, stay with the column's owner.

mod contrast;
mod counts;
mod cuts;
mod definition;
mod gap;
mod merge;
mod optimal;
mod pre_bins;
mod settings;
mod start;
#[cfg(test)]
mod tests;

pub use counts::{BinCounts, strength};
pub use cuts::{MAX_PRE_BINS, quantile_cuts};
pub use definition::{Bins, MAX_BINS};
pub use merge::{Merging, merge};
pub use settings::{BinSettings, LevelLimit, MAX_LEVELS, Method, Trend};
pub use start::{ColumnRules, ends_change_tree_bins, for_trees, initial_bins, ranked_levels};

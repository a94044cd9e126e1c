//! The `[bins]` table, and the limits on levels.

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

/// The most levels of one column, unless `min_level` is set. Each costs as much as a column.
pub const MAX_LEVELS: usize = 200;

/// The `[bins]` table: the method of binning, the most bins, and the least share of the rows in each.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct BinSettings {
    pub method: Method,
    #[serde(deserialize_with = "ranges::bin_count")]
    pub count: usize,
    #[serde(deserialize_with = "ranges::share")]
    pub min_share: f64,
}

/// The methods of binning, as `method` names them.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Monotonic,
    Chimerge,
    Quantile,
    Width,
}

/// The direction in which the rate of positives runs as a column's value rises.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    #[default]
    Auto,
    Ascending,
    Descending,
    None,
}

/// The limits on the levels of a category that stand by themselves. The others are pooled.
#[derive(Clone, Copy)]
pub struct LevelLimit {
    /// The fewest rows of a level, and of the pool.
    pub rows: usize,
    /// The most levels.
    pub levels: usize,
}

impl Default for BinSettings {
    fn default() -> Self {
        Self { method: Method::Monotonic, count: 8, min_share: 0.05 }
    }
}

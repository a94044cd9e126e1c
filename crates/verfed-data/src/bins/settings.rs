//! The `[bins]` table, and the limits on levels.

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

/// Of one column, unless `min_level` is set. Each costs as much as a column.
pub const MAX_LEVELS: usize = 200;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct BinSettings {
    pub method: Method,
    #[serde(deserialize_with = "ranges::bin_count")]
    pub count: usize,
    #[serde(deserialize_with = "ranges::share")]
    pub min_share: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Monotonic,
    Chimerge,
    Quantile,
    Width,
}

/// How the rate of positives runs as a column's value rises.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    #[default]
    Auto,
    Ascending,
    Descending,
    None,
}

/// Which levels of a category stand by themselves. The others are pooled.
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

//! The settings of feature selection.

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

/// The `[select]` table.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectSettings {
    #[serde(deserialize_with = "ranges::non_negative")]
    pub min_iv: Option<f64>,
    #[serde(deserialize_with = "ranges::count")]
    pub top: Option<usize>,
    #[serde(deserialize_with = "ranges::share")]
    pub max_correlation: Option<f64>,
    #[serde(deserialize_with = "ranges::at_least_one")]
    pub max_vif: Option<f64>,
    /// Columns that their owners leave out, each as `PARTY.COLUMN`.
    pub drop: Vec<String>,
}

impl SelectSettings {
    /// Returns whether any rule is set that needs the labels.
    pub fn is_set(&self) -> bool {
        self.min_iv.is_some() || self.top.is_some() || self.needs_correlations()
    }

    pub fn needs_correlations(&self) -> bool {
        self.max_correlation.is_some() || self.max_vif.is_some()
    }
}

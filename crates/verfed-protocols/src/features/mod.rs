//! Joint feature engineering: binning, weight of evidence and selection, across parties.
//!
//! ```text
//! features → label   listing         how many bins each column starts with, and which may merge
//! label ⇄ features   cross product   the label party learns each bin's rows and positives
//! label → features   merges          which bins to join
//! features → label   bin names       only with `share_bins`
//! label → features   iv values       only with `share_iv`
//! label → features   verdicts        which columns are dropped, and by which rule
//! label → features   woe values      only for `encode = "woe"`, and only of columns that are left
//! ```
//!
//! The label party decides everything, from counts of bins that it knows only by number. Several label
//! parties each do so, from the [`pooled`](crate::pooled) counts.

mod alias;
mod analysis;
mod column;
mod correlation;
mod counts;
mod disclosures;
mod drop_rule;
mod means;
mod select;
mod settings;
mod signs;
mod statistics;

pub use alias::{alias, assign_aliases};
pub use analysis::FeatureAnalysis;
pub use column::BinnedColumn;
pub use correlation::{Correlations, correlations};
pub use counts::{
    ColumnCounts, count_as_feature_party, count_as_label_party, pool_as_feature_party, pool_as_label_party,
};
pub use disclosures::{disclosures, iv_disclosure, pooling_disclosures};
pub use drop_rule::DropRule;
pub use means::{ColumnTotals, pool_totals, relay_totals};
pub use select::{by_correlation, by_information_value, by_rank, by_variance_inflation};
pub use settings::SelectSettings;
pub use statistics::ColumnStatistics;

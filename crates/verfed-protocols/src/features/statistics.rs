//! The label party's statistics of a column.

use verfed_core::PartyId;
use verfed_data::bins::BinCounts;

use super::counts::ColumnCounts;
use super::drop_rule::DropRule;

/// What the label party knows of one column, its own or another's.
pub struct ColumnStatistics {
    pub party: PartyId,
    /// Its name, as `party.name`.
    pub name: String,
    pub counts: BinCounts,
    /// Its information value.
    pub iv: f64,
    pub keep: bool,
    /// How many of its first bins are ranges, in order.
    pub(super) ranges: usize,
    pub bin_names: Option<Vec<String>>,
    /// The rule that dropped it, and the particulars.
    pub dropped: Option<(DropRule, String)>,
    pub woe: Option<Vec<f64>>,
    /// Its variance inflation factor, if `max_vif` called for it.
    pub vif: Option<f64>,
}

impl ColumnStatistics {
    pub(super) fn new(column: ColumnCounts, targets: &[u8]) -> Self {
        let ColumnCounts { party, name, counts, ordinary, merging, keep } = column;
        let merged = counts.merged(targets);
        let ranges = if merging.is_ordered() { ordinary + merged.rows.len() - counts.rows.len() } else { 0 };
        let iv = merged.information_value();
        Self {
            party,
            name,
            counts: merged,
            iv,
            keep,
            ranges,
            bin_names: None,
            dropped: None,
            woe: None,
            vif: None,
        }
    }
}

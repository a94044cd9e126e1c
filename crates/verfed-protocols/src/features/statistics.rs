//! The label party's statistics of a column.

use verfed_core::PartyId;
use verfed_data::bins::BinCounts;

use super::counts::ColumnCounts;
use super::dropped::Dropped;

/// What the label party knows of one column, its own or another's.
pub struct ColumnStatistics {
    pub party: PartyId,
    /// With its party's name before it.
    pub name: String,
    pub tally: BinCounts,
    pub iv: f64,
    pub keep: bool,
    /// How many of its first bins are ranges, in order.
    pub(super) ranges: usize,
    pub bin_names: Option<Vec<String>>,
    /// The rule that dropped it, and the particulars.
    pub dropped: Option<(Dropped, String)>,
    pub woe: Option<Vec<f64>>,
    pub vif: Option<f64>,
}

impl ColumnStatistics {
    pub(super) fn new(
        ColumnCounts { party, name, tally, ordinary, merging, keep }: ColumnCounts,
        targets: &[u8],
    ) -> Self {
        let merged = tally.merged(targets);
        let ranges = if merging.is_ordered() { ordinary + merged.rows.len() - tally.rows.len() } else { 0 };
        let iv = merged.information_value();
        Self {
            party,
            name,
            tally: merged,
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

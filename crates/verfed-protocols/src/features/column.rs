//! A party's own column, binned.

use verfed_data::bins::{Bins, Merging};

use super::drop_rule::DropRule;

/// One of this party's own columns, binned.
pub struct BinnedColumn {
    pub name: String,
    /// The name that the label party is told: its own, or an alias.
    pub known_as: String,
    pub bins: Bins,
    pub merging: Merging,
    /// Whether its owner says that no rule may drop it.
    pub keep: bool,
    /// The bin of each row.
    pub codes: Vec<u8>,
    pub dropped: Option<DropRule>,
    /// The value that encodes each bin, once this party has been given it.
    pub woe: Option<Vec<f64>>,
    /// Its information value, if the label party shares that.
    pub iv: Option<f64>,
}

impl BinnedColumn {
    pub fn new(name: &str, bins: Bins, merging: Merging, keep: bool, codes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            known_as: name.into(),
            bins,
            merging,
            keep,
            codes,
            dropped: None,
            woe: None,
            iv: None,
        }
    }

    /// Merges each ordinary bin into its target, or returns `None` if the targets do not fit the bins.
    pub(super) fn merge(&mut self, targets: &[u8]) -> Option<()> {
        let merged = self.bins.merged(targets)?;
        let removed = (self.bins.ordinary() - merged.ordinary()) as u8;
        for code in &mut self.codes {
            *code = targets.get(usize::from(*code)).copied().unwrap_or_else(|| *code - removed);
        }
        self.bins = merged;
        Some(())
    }
}

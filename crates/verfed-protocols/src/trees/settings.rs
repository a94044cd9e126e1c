//! The settings of boosted trees.

use verfed_data::response::Family;

use crate::cross_product::Cipher;
use crate::units::Units;

/// The `[model]` table of `kind = "boost"`, with its defaults filled in.
#[derive(Clone, Copy)]
pub struct Settings {
    pub family: Family,
    pub cipher: Cipher,
    pub protocol: Protocol,
    pub intercept: bool,
    pub l2: f64,
    pub learning_rate: f64,
    pub trees: usize,
    pub depth: usize,
    /// The most bins of a numeric column.
    pub bins: usize,
    pub min_gain: f64,
    pub min_child_weight: f64,
    pub row_sample: f64,
    pub column_sample: f64,
    pub early_stopping: Option<EarlyStopping>,
    /// How many of the first trees use only the label party's columns.
    pub local_trees: usize,
}

/// How the parties grow a tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Sealed,
    /// From histograms that the label party sees.
    Secureboost,
}

/// When to stop adding trees.
#[derive(Clone, Copy)]
pub struct EarlyStopping {
    /// How many trees in a row may fail to lower the validation loss.
    pub patience: usize,
    /// The share of the training rows that measure that loss, and grow no tree.
    pub validation: f64,
}

impl Settings {
    /// Converts the settings that are sums of losses or of curvatures to the units of a fit.
    pub(super) fn in_units(&self, units: Units) -> Self {
        let [l2, min_child_weight] =
            [self.l2, self.min_child_weight].map(|value| units.curvature(value) / units.mean_weight());
        Self { l2, min_child_weight, min_gain: self.min_gain / (units.loss() * units.mean_weight()), ..*self }
    }

    /// Returns how many trees to keep after `grown` trees, and whether to grow another. Under early stopping,
    /// `validation_losses` has a loss for each tree.
    pub(super) fn progress(&self, grown: usize, validation_losses: &[f64]) -> (usize, bool) {
        let Some(EarlyStopping { patience, .. }) = self.early_stopping else {
            return (grown, grown < self.trees);
        };
        // Local trees only lead up to the joint ones, so they do not use up the patience.
        let best =
            (self.local_trees..grown).min_by(|&a, &b| validation_losses[a].total_cmp(&validation_losses[b]));
        let kept = best.map_or(grown, |best| best + 1);
        (kept, grown < self.trees && grown - kept < patience)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            family: Family::Logistic,
            cipher: Cipher::Lattice,
            protocol: Protocol::Sealed,
            intercept: true,
            l2: 1.0,
            learning_rate: 0.3,
            trees: 30,
            depth: 4,
            bins: 32,
            min_gain: 0.0,
            min_child_weight: 1.0,
            row_sample: 1.0,
            column_sample: 1.0,
            early_stopping: None,
            local_trees: 0,
        }
    }
}

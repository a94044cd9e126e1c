//! The settings of boosted trees.

use crate::cross_product::Cipher;

/// The `[model]` table of `kind = "boost"`, with its defaults filled in.
#[derive(Clone, Copy)]
pub struct Settings {
    pub cipher: Cipher,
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

/// When to stop adding trees.
#[derive(Clone, Copy)]
pub struct EarlyStopping {
    /// How many trees in a row may fail to lower the validation loss.
    pub patience: usize,
    /// The share of the training rows that measure that loss, and grow no tree.
    pub validation: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cipher: Cipher::Lattice,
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

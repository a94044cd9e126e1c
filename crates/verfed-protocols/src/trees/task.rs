//! What a party brings to growing trees, and what it learns besides them.

use verfed_core::PartyId;
use verfed_crypto::Secret;
use verfed_data::forest::{Forest, GrownTree, Tree};
use verfed_data::objective::Objective;

use super::feature::TreeFeature;
use super::settings::Settings;
use crate::units::Units;

/// What one party brings to training.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub settings: &'a Settings,
    /// The objective, which must be the one for the ε of the labels.
    pub objective: Objective,
    pub units: Units,
    pub features: &'a [TreeFeature],
    pub rows: usize,
    /// The source of the samples.
    pub secret: &'a Secret,
}

/// What a party knows of a fit, besides its part of the forest.
#[derive(Default)]
pub struct TreeStatistics {
    /// Each own feature's share of the gain of this party's splits. In sealed trees, each split has a gain
    /// of 1.
    pub importance: Vec<f64>,
    /// The gain of each party's splits, with `None` for the label party. Empty at a feature party.
    pub gains: Vec<(Option<PartyId>, f64)>,
    /// The mean loss after each tree, on the rows that grew it. Empty at a feature party, and for sealed
    /// trees.
    pub losses: Vec<f64>,
    /// The mean loss after each tree, on the rows that decide when to stop. Empty at a feature party.
    pub validation_losses: Vec<f64>,
}

impl Task<'_> {
    pub(super) fn forest(&self, base: f64, trees: Vec<Tree>) -> Forest {
        let (bins, sizes) =
            self.features.iter().map(|feature| (feature.bins.clone(), feature.sizes.clone())).unzip();
        Forest { bins, sizes, base, trees, sealed: None }
    }
}

/// Returns the label party's part of a tree that it has grown.
pub(super) fn own_part(task: Task, grown: GrownTree) -> Tree {
    let own = grown.branches.iter().filter(|branch| branch.column.owner.is_none());
    let splits = own.map(|branch| {
        task.features[branch.column.index].split(branch.column.index, &branch.left, branch.span)
    });
    Tree { leaves: grown.values.len(), splits: splits.collect(), values: grown.values }
}

/// Divides gains by their total.
pub(super) fn shares(gains: Vec<f64>) -> Vec<f64> {
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    gains.into_iter().map(|gain| gain / total).collect()
}

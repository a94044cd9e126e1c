//! What one party learns about rows during a run, as the audit records it.
//!
//! Protocols add to it through [`Context::observe`](crate::context::Context::observe), with the values as the
//! party has them after decryption. Ciphertexts and masked numbers are no part of it.

use faer::{Col, Mat, MatRef};
use verfed_core::PartyId;
use verfed_data::objective::sigmoid;

use crate::series::{Series, fixed_score};

/// One party's view of one fit and its scoring. What its role or the protocol does not give it is empty.
#[derive(Default)]
pub struct View {
    /// The feature parties' summed part of each training row's score, in each pass or batch.
    pub parts: Vec<Batch>,
    /// Each training row's residual, in each pass or batch.
    pub residuals: Vec<Batch>,
    /// The party's own gradient over each mini-batch, with a value for each column.
    pub gradients: Vec<Batch>,
    /// The first gradient over all rows. From zero weights it is `Xᵀ(1/2 − y)`.
    pub label_sums: Option<Vec<f64>>,
    /// The result of each sealed pass.
    pub sealed: Vec<SealedGradient>,
    /// The feature parties' summed part of each scored row's score.
    pub scored_parts: Vec<f64>,
    /// The first rows that sealed trees scored.
    pub forest_scores: Vec<ForestScore>,
    /// Each row's node, in each level below a root.
    pub levels: Vec<Vec<Option<u16>>>,
    /// The slot of each row in each of a feature party's own columns.
    pub slots: Vec<Vec<u8>>,
    /// The partners' histograms.
    pub histograms: Vec<Histogram>,
    /// The partners' splits.
    pub splits: Vec<Sides>,
}

/// Numbers that were received about some of the training rows.
pub struct Batch {
    pub rows: Vec<usize>,
    pub values: Vec<f64>,
}

/// One sealed pass at one party: `Xᵀ·residuals` over its columns, at its weights.
pub struct SealedGradient {
    /// The series that stood for the sigmoid, unless the pass was exact or had tails.
    series: Option<Series>,
    /// How many of the first training rows the pass went over.
    pub rows: usize,
    pub weights: Vec<f64>,
    pub sums: Vec<f64>,
}

/// One row's score under sealed trees, at the label party.
pub struct ForestScore {
    /// The sum of its leaves' values, rounded to `step`.
    pub total: f64,
    pub step: f64,
    /// For each tree, the values of the leaves that the label party's own splits leave open.
    pub open: Vec<Vec<f64>>,
}

/// One partner's sums over one node.
pub struct Histogram {
    pub partner: PartyId,
    /// The node's rows, each with its gradient and curvature.
    pub rows: Vec<(usize, [f64; 2])>,
    /// Each sampled column, with the sums of those in each of its slots.
    pub sums: Vec<(usize, Vec<[f64; 2]>)>,
}

/// One split on a partner's column.
pub struct Sides {
    pub partner: PartyId,
    pub column: usize,
    /// Whether each slot goes left.
    pub left: Vec<bool>,
    /// The node's rows, and whether each goes left.
    pub rows: Vec<(usize, bool)>,
}

impl View {
    /// Records this party's gradient over some of `all_rows` training rows. Among gradients over all rows,
    /// only the first is kept here.
    pub(crate) fn add_gradient(&mut self, batch: Batch, all_rows: usize) {
        if batch.values.is_empty() {
            return;
        }
        if batch.rows.len() < all_rows {
            self.gradients.push(batch);
        } else {
            self.label_sums.get_or_insert(batch.values);
        }
    }
}

impl SealedGradient {
    pub(crate) fn new(series: Option<&Series>, rows: usize, weights: &[f64], sums: &[f64]) -> Self {
        Self { series: series.cloned(), rows, weights: weights.into(), sums: sums.into() }
    }

    /// Computes `σ(a + b)` as the pass did, for each `a` (down) and each `b` (across).
    pub fn probabilities(&self, a: &Col<f64>, b: &Col<f64>) -> Mat<f64> {
        let Some(series) = &self.series else {
            return Mat::from_fn(a.nrows(), b.nrows(), |down, across| sigmoid(a[down] + b[across]));
        };
        let [down, across] = [(a, true), (b, false)].map(|(parts, is_first)| {
            series
                .factors(&Vec::from_iter(parts.iter().map(|&part| series.phase(fixed_score(part)))), is_first)
        });
        MatRef::from_column_major_slice(&down, a.nrows(), series.terms())
            * MatRef::from_column_major_slice(&across, b.nrows(), series.terms()).transpose()
            + Mat::full(a.nrows(), b.nrows(), 0.5)
    }
}

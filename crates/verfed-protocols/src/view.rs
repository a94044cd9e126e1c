//! What one party learns about rows during a run, as the audit records it.
//!
//! Protocols add to it through [`Context::observe`](crate::context::Context::observe), with the values as the
//! party has them after decryption. Ciphertexts and masked numbers are no part of it.

use faer::{Col, Mat};
use verfed_core::PartyId;

use crate::series::Series;

/// One party's view of one fit and its scoring. What its role or the protocol does not give it is empty.
#[derive(Default)]
pub struct View {
    /// The feature parties' summed part of each training row's score, in each pass or batch.
    pub parts: Vec<Batch>,
    /// Each training row's residual, in each pass or batch.
    pub residuals: Vec<Batch>,
    /// The party's own gradient over each mini-batch, with a value for each column.
    pub gradients: Vec<Batch>,
    /// `Xᵀ(1/2 − y)`, from a first gradient over all rows.
    pub label_sums: Option<Vec<f64>>,
    /// The result of each sealed pass.
    pub series_sums: Vec<SeriesSums>,
    /// The feature parties' summed part of each scored row's score.
    pub scored_parts: Vec<f64>,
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

/// One sealed pass at one party: `Xᵀ·Σ c·sin ωz` over its columns, at its weights.
pub struct SeriesSums {
    series: Series,
    pub weights: Vec<f64>,
    pub sums: Vec<f64>,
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
    /// only the first is a sum over the labels alone.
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

impl SeriesSums {
    pub(crate) fn new(series: &Series, weights: &[f64], sums: &[f64]) -> Self {
        Self { series: series.clone(), weights: weights.into(), sums: sums.into() }
    }

    /// Computes `Σ c·sin ω(a + b)` for each `a` (down) and each `b` (across).
    pub fn terms(&self, a: &Col<f64>, b: &Col<f64>) -> Mat<f64> {
        let series = &self.series;
        let waves = |parts: &Col<f64>| {
            let mut waves = vec![[0.0; 2]; parts.nrows() * series.harmonics()];
            let rows = waves.chunks_mut(series.harmonics()).zip(parts.iter());
            for (out, &part) in rows {
                series.waves(series.phase(part), out);
            }
            waves.into_flattened()
        };
        let (width, [down, across]) = (2 * series.harmonics(), [a, b].map(waves));
        // A sine of one side meets the cosine of the other.
        Mat::from_fn(a.nrows(), width, |row, term| series.sigmoid[term / 2] * down[row * width + term])
            * Mat::from_fn(width, b.nrows(), |term, row| across[row * width + (term ^ 1)])
    }
}

//! What each cut-off on a score would approve and decline.

use crate::metrics::ranked;
use crate::target::Target;

/// The thousandths of the rows that the cut-offs at the top decline. Steps of a twentieth follow.
const FINE_STEPS: [usize; 4] = [1, 5, 10, 20];

/// The decision to decline the rows of this risk or more.
pub struct Cutoff {
    pub risk: f64,
    pub approved: Side,
    pub declined: Side,
}

/// The rows on one side of a cut-off.
#[derive(Clone, Copy)]
pub struct Side {
    pub rows: usize,
    /// The weight of its rows, and that of the positive ones.
    weight: f64,
    positives: f64,
}

/// Lists the cut-offs that decline each step's share of the rows, from the riskiest. Tied rows stay together,
/// so one may decline more. None is given twice, and none declines everyone.
pub fn cutoffs(risks: &[f64], labels: &Target) -> Vec<Cutoff> {
    let ranked = ranked(risks);
    let side = |rows: &[usize]| Side {
        rows: rows.len(),
        weight: rows.iter().map(|&row| labels.weight(row)).sum(),
        positives: rows.iter().map(|&row| labels.weight(row) * labels.value(row)).sum(),
    };
    let cutoff = |step: usize| {
        let risk = risks[*ranked[..(step * ranked.len()).div_ceil(1000)].last()?];
        let (declined, approved) = ranked.split_at(ranked.partition_point(|&row| risks[row] >= risk));
        (!approved.is_empty()).then(|| Cutoff { risk, approved: side(approved), declined: side(declined) })
    };
    let mut all: Vec<_> = FINE_STEPS.into_iter().chain((50..1000).step_by(50)).filter_map(cutoff).collect();
    all.dedup_by_key(|cutoff| cutoff.declined.rows);
    all
}

impl Cutoff {
    pub fn approved_share(&self) -> f64 {
        self.approved.weight / (self.approved.weight + self.declined.weight)
    }

    /// Returns the share of all positives that it declines.
    pub fn recall(&self) -> f64 {
        self.declined.positives / (self.approved.positives + self.declined.positives)
    }
}

impl Side {
    /// Returns the share of its rows that are positive.
    pub fn rate(self) -> f64 {
        self.positives / self.weight
    }
}

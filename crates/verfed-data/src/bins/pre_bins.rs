//! The counts of a column's pre-bins, and the limits on merging them.

use std::ops::Range;

use super::contrast::Contrast;
use super::counts::{Classes, bounded};

/// Pre-bins in the order in which they may merge.
pub(super) struct PreBins {
    /// The running sums of rows and positives, from zero.
    pub cumulative: Vec<(f64, f64)>,
    pub totals: Classes,
    /// The fewest rows of a bin: `min_share` of those that have an ordinary value.
    pub min_rows: f64,
    pub max_bins: usize,
    pub contrast: Contrast,
}

impl PreBins {
    pub fn classes(&self, bins: Range<usize>) -> Classes {
        let (start, end) = (self.cumulative[bins.start], self.cumulative[bins.end]);
        bounded(end.0 - start.0, end.1 - start.1)
    }

    pub fn size(&self) -> usize {
        self.cumulative.len() - 1
    }
}

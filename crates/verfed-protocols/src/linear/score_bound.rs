//! A public bound on the scores, which sets how a pass computes the sigmoid.
//!
//! ```text
//! label ⇄ features   shares, totals   each party's bound on its parts, added up
//! ```

use verfed_core::format::grouped;
use verfed_core::{Error, Result};
use verfed_net::Link;

use super::totals;
use crate::series::largest_score;

/// The largest bound under which the series alone covers every score.
pub(super) const MAX_SERIES_BOUND: f64 = 24.0;
/// The step in which a small bound is announced, so that it says little about the row that sets it. A bound
/// past [`MAX_SERIES_BOUND`] is announced as a power of two.
const STEP: f64 = 4.0;

/// The bound that this party announced in one pass, and the bound on every score.
#[derive(Clone, Copy, Default)]
pub(super) struct ScoreBound {
    pub own: f64,
    pub total: f64,
}

impl ScoreBound {
    /// Adds up the parties' bounds. `largest` is what this party adds to a score at most, and `last` its
    /// bound in the pass before.
    pub fn agree(link: &mut Link, largest: f64, last: f64) -> Result<Self> {
        let limit = largest_score(link.roster());
        let (needed, slack) = match rounded_up(largest.min(2.0 * limit)) {
            needed @ ..=MAX_SERIES_BOUND => (needed, STEP),
            large => [large.log2().ceil().exp2(); 2].into(),
        };
        // A new bound means a new series with other errors, so a small fall does not lower the bound.
        let own = if (needed..=needed + slack).contains(&last) { last } else { needed };
        let total = add_up(link, own)?;
        if total > limit {
            return Err(Error::cannot_fit(format!(
                "the parties' parts of some scores reach past ±{}. The cause is usually a small `l2`, with \
                 columns that are nearly collinear or that separate the labels; drop such a column, or \
                 raise `l2`",
                grouped(limit as usize)
            )));
        }
        Ok(Self { own, total })
    }
}

/// Adds up the parties' bounds.
pub(super) fn add_up(link: &mut Link, own: f64) -> Result<f64> {
    match totals::total(link, vec![own])?[0] {
        total if total >= own && total < 1e9 => Ok(total),
        _ => Err(Error::peer("another party announced an impossible bound")),
    }
}

/// Returns the largest magnitude among these parts.
pub(super) fn largest(parts: &[f64]) -> f64 {
    parts.iter().fold(0.0, |largest, part| largest.max(part.abs()))
}

pub(super) fn rounded_up(bound: f64) -> f64 {
    (bound / STEP).ceil() * STEP
}

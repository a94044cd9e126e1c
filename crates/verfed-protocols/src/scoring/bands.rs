//! Giving the label party only each row's band, from shares of its score.
//!
//! ```text
//! others → label   score shares    see `gather`
//! label ⇄ first    comparisons     each score with each cut
//! first → label    opened shares   whether each score is below each cut
//! ```

use verfed_core::Result;
use verfed_data::bands::Bands;
use verfed_data::model::Predictor;

use crate::context::Context;
use crate::shares::{Pair, Shares, gather};

/// The comparisons that run together, which bounds the memory.
const COMPARISONS_AT_ONCE: usize = 1 << 16;

/// One party's shares of some scores, which are shared among all the parties.
pub(super) struct SharedScores {
    pub shares: Shares,
    /// Converts log odds to the least shared value that stands for at least that much.
    pub least: Box<dyn Fn(f64) -> i64>,
}

/// Returns the midpoint of each row's band at the label party, and nothing at any other.
pub(super) fn open(
    context: &mut Context,
    SharedScores { shares, least }: SharedScores,
    predictor: &Predictor,
    bands: &Bands,
) -> Result<Vec<f64>> {
    let (label, partners) = (context.link.roster().label_party(), context.link.roster().feature_parties());
    let Some(scores) = gather(context, shares, partners[0], &partners[1..])? else { return Ok(Vec::new()) };
    let peer = if context.link.me() == label { partners[0] } else { label };
    let (pair, cuts, mut midpoints) = (&mut Pair::new(context, peer), bands.cuts(), Vec::new());
    for first in (0..scores.len()).step_by(COMPARISONS_AT_ONCE / cuts.len()) {
        let scores = scores.range(first..scores.len().min(first + COMPARISONS_AT_ONCE / cuts.len()));
        let margins: Vec<_> = cuts
            .iter()
            .map(|&cut| pair.plus(scores.clone(), least(predictor.log_odds(cut)).wrapping_neg()))
            .collect();
        let is_below = pair.is_negative(&Shares::concat(&margins))?;
        if let Some(is_below) = pair.open_bits_to(label, &is_below)? {
            let band = |row: usize| {
                1 + (0..cuts.len()).filter(|cut| !is_below.get(cut * scores.len() + row)).count()
            };
            midpoints.extend((0..scores.len()).map(|row| bands.midpoint(band(row))));
        }
    }
    Ok(midpoints)
}

//! Scoring rows with sealed trees, which opens only the rounded total.
//!
//! ```text
//! label ⇄ features   masked operands   shares of the sum over the trees that each was grown with; see `paths`
//! others → label     score shares      see `gather`
//! label ⇄ first      masked operands   the carry that rounds the total to `score_step`
//! first → label      opened shares     the rounded total
//! ```
//!
//! The rounding is exact, so asking again gives the same score and nothing to average.

use verfed_core::Result;
use verfed_data::forest::{Forest, MAX_SEALED_VALUE};

use super::bands::SharedScores;
use super::batch::Batch;
use crate::context::Context;
use crate::shares::{Bits, Pair, Shares, gather};
use crate::trees::sealed::paths::{self, Routed};
use crate::view::ForestScore;

/// The bits below the step, to which each leaf's value is rounded.
const FINER_BITS: u32 = 8;
/// The step that stands for a `score_step` of zero. No leaf's value is finer.
const FINEST_STEP: f64 = 1.0 / (1 << 20) as f64;
/// The rows times trees that are scored together, which bounds the memory.
const TREES_AT_ONCE: usize = 1 << 16;
/// The rows whose open leaves the audit keeps.
const AUDITED_ROWS: usize = 300;

/// Computes shares of each row's sum over the trees, plus half a step so that rounding down is to the
/// nearest.
pub(super) fn shares(
    context: &mut Context,
    forest: &Forest,
    batch: Batch,
    step: f64,
) -> Result<SharedScores> {
    let step = step.max(FINEST_STEP);
    let (scale, largest) =
        (f64::from(1 << FINER_BITS) / step, MAX_SEALED_VALUE * forest.trees.len() as f64 + step);
    // A total less a cut must not wrap either.
    let bits = (2.0 * largest * scale).log2().ceil() as u32 + 2;
    let (label, partners) = (context.link.roster().label_party(), context.link.roster().feature_parties());
    let (is_label, mut words) = (context.link.me() == label, Vec::new());

    for rows in batch.rows.chunks((TREES_AT_ONCE / forest.trees.len()).max(1)) {
        let (sides, mut totals) = (forest.sides(batch.columns, rows), Shares::zeros(rows.len(), bits));
        for (place, &peer) in
            if is_label { &partners[..] } else { std::slice::from_ref(&label) }.iter().enumerate()
        {
            let trees = routed(forest, &sides, is_label.then_some(place));
            totals =
                &totals + &paths::total(&mut Pair::new(context, peer), &trees, rows.len(), (scale, bits))?;
        }
        let half = u64::from(is_label) << (FINER_BITS - 1);
        words.extend(totals.words().iter().map(|word| word.wrapping_add(half)));
    }
    let base = forest.base;
    let least = move |log_odds: f64| {
        (((log_odds - base).clamp(-largest, largest) / step).ceil() as i64) << FINER_BITS
    };
    Ok(SharedScores { shares: Shares::new(words, bits), least: Box::new(least) })
}

/// Returns each row's log odds at the label party, and nothing at any other.
pub(super) fn open(context: &mut Context, forest: &Forest, batch: Batch, step: f64) -> Result<Vec<f64>> {
    let (label, partners) = (context.link.roster().label_party(), context.link.roster().feature_parties());
    let (own, step) = (shares(context, forest, batch, step)?.shares, step.max(FINEST_STEP));
    let Some(totals) = gather(context, own, partners[0], &partners[1..])? else { return Ok(Vec::new()) };
    let peer = if context.link.me() == label { partners[0] } else { label };
    let pair = &mut Pair::new(context, peer);
    let rounded = pair.shift_right(&totals, FINER_BITS)?;
    let totals =
        Vec::from_iter(pair.open_to(label, &rounded)?.into_iter().flatten().map(|steps| steps as f64 * step));
    context.observe(|view| {
        let sides = forest.sides(batch.columns, &batch.rows[..totals.len().min(AUDITED_ROWS)]);
        let trees: Vec<_> =
            (0..partners.len()).flat_map(|place| routed(forest, &sides, Some(place))).collect();
        let score = |(row, &total)| ForestScore {
            total,
            step,
            open: trees.iter().map(|tree| tree.open_values([0, tree.tree.leaves], row)).collect(),
        };
        view.forest_scores.extend(totals.iter().take(AUDITED_ROWS).enumerate().map(score));
    });
    Ok(totals.into_iter().map(|total| forest.base + total).collect())
}

/// Lists the label party's trees with the partner at this place, or else all of a partner's trees.
fn routed<'a>(forest: &'a Forest, sides: &'a [Vec<Bits>], partner: Option<usize>) -> Vec<Routed<'a>> {
    let (trees, turns) = (forest.trees.iter().zip(sides), forest.sealed.as_deref().unwrap_or_default());
    let Some(partner) = partner else {
        return trees.map(|(tree, sides)| Routed { tree, sides, partner_splits: &[] }).collect();
    };
    let theirs = trees.zip(turns).filter(|(_, turn)| turn.partner == partner);
    theirs.map(|((tree, sides), turn)| Routed { tree, sides, partner_splits: &turn.splits }).collect()
}

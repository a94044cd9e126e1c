//! Checks whether a textbook protocol, which clips each feature party's parts, has distorted the fit.
//!
//! ```text
//! label ⇄ features   flag, any flag   whether a part was clipped
//! label ⇄ features   shares, totals   if so, each party's bound on its clipped parts, added up
//! ```
//!
//! The sigmoid is flat far from zero. So one party's part can be clipped at a limit, if the others'
//! together stay a margin short of that limit: the score is then far out on the same side either way.
//! That holds whenever the bounds add up to no more than twice the limit, less the margin.

use verfed_core::format::quoted;
use verfed_core::{Error, Result, Role};
use verfed_net::Link;

use super::score_bound::{self, largest, rounded_up};
use super::task::Task;
use crate::flags;

/// The z-score past which a column counts as having a long tail.
const LONG_TAIL: f64 = 8.0;

/// Fails if clipping the feature parties' parts at `limit` moves a probability by more than `tolerance`.
pub(super) fn check(link: &mut Link, task: Task, parts: &[f64], limit: f64, tolerance: f64) -> Result<()> {
    let (largest, margin) = (largest(parts), task.objective.largest_shift() - tolerance.ln());
    if flags::any(link, link.roster().role(link.me()) == Role::Features && largest > limit)?
        && score_bound::add_up(link, rounded_up(largest.min(limit)))? > 2.0 * limit - margin
    {
        return Err(clipping_error(task, limit));
    }
    Ok(())
}

fn clipping_error(task: Task, limit: f64) -> Error {
    let tails = task.columns.col_iter().map(|column| column.norm_max()).zip(task.names);
    let longest = tails.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|tail| tail.0 > LONG_TAIL);
    let example = longest.map(|(_, name)| format!(" ({} has the longest here)", quoted(name)));
    let precision =
        if task.settings.precision_bits.is_some() { ", leave `precision_bits` unset" } else { "" };
    Error::cannot_fit(format!(
        "the parties' parts of some scores reach past ±{limit} and would be clipped, which would bend the \
         model. The cause is usually columns with long tails{}, or under a small `l2` columns that are \
         nearly collinear or that separate the labels; take the logarithm of long-tailed columns, set \
         `prepare.clip_sigma` or encode = \"woe\"{precision}, raise `l2`, or use protocol = \"sealed\"",
        example.unwrap_or_default()
    ))
}

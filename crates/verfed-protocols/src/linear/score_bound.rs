//! A bound on the parties' parts of the scores, and the limit at which a part may be clipped without harm.
//!
//! ```text
//! label ⇄ features   shares, totals   each party's bound on its clipped parts, added up
//! ```
//!
//! The sigmoid is flat far from zero. So one party's part can be clipped at a limit, if the others'
//! together stay a margin short of that limit: the score is then far out on the same side either way.
//! That holds whenever the bounds add up to no more than twice the limit, less the margin.

use verfed_core::format::quoted;
use verfed_core::{Error, Result, Role};
use verfed_data::objective::Objective;
use verfed_net::Link;

use super::task::Task;
use super::totals;
use crate::flags;

/// The limits that the sealed protocol tries in turn. Its terms grow in proportion.
const LIMITS: [f64; 4] = [64.0, 128.0, 256.0, MAX_LIMIT];
pub(super) const MAX_LIMIT: f64 = 512.0;
/// The step in which a bound is announced, so that it says little about the row that sets it.
pub(super) const BOUND_STEP: f64 = 4.0;
/// The z-score past which a column counts as having a long tail.
const LONG_TAIL: f64 = 8.0;

/// What the parties have agreed on for one pass.
#[derive(Clone, Copy)]
pub(super) struct ScoreBound {
    /// The limit at which each party clips its parts.
    pub limit: f64,
    /// The bound that this party announced.
    pub own: f64,
    /// The bound on every score, once the parts are clipped.
    pub total: f64,
}

impl ScoreBound {
    /// Finds the lowest limit that leaves every probability within `tolerance`. `unclipped` bounds what
    /// this party adds to its `parts` and cannot clip, and `last` is its bound in the pass before.
    pub fn agree(
        link: &mut Link,
        task: Task,
        parts: &[f64],
        unclipped: f64,
        last: f64,
        tolerance: f64,
    ) -> Result<Self> {
        for limit in LIMITS {
            let needed = rounded_up((largest(parts).min(limit) + unclipped).min(2.0 * MAX_LIMIT));
            // A new series has other errors, so the bound does not follow every small swing down.
            let own = if (needed..=needed + BOUND_STEP).contains(&last) { last } else { needed };
            let bound = Self::add_up(link, limit, own)?;
            if bound.is_harmless(task, tolerance) {
                return Ok(bound);
            }
        }
        Err(clipping_error(task, MAX_LIMIT))
    }

    /// Fails if clipping the feature parties' parts at a fixed `limit` moves a probability by more than
    /// `tolerance`.
    pub fn check(link: &mut Link, task: Task, parts: &[f64], limit: f64, tolerance: f64) -> Result<()> {
        let largest = largest(parts);
        if flags::any(link, link.roster().role(link.me()) == Role::Features && largest > limit)?
            && !Self::add_up(link, limit, rounded_up(largest.min(limit)))?.is_harmless(task, tolerance)
        {
            return Err(clipping_error(task, limit));
        }
        Ok(())
    }

    fn add_up(link: &mut Link, limit: f64, own: f64) -> Result<Self> {
        match totals::total(link, vec![own])?[0] {
            total if total >= own => Ok(Self { limit, own, total }),
            _ => Err(Error::peer("another party announced an impossible bound")),
        }
    }

    fn is_harmless(self, task: Task, tolerance: f64) -> bool {
        self.total <= 2.0 * self.limit - (shift(task) - tolerance.ln())
    }
}

/// Returns how far from a score the objective also takes the sigmoid.
pub(super) fn shift(task: Task) -> f64 {
    match task.objective {
        Objective::Logistic => 0.0,
        Objective::FlippedLogistic(epsilon) => epsilon.get(),
    }
}

fn clipping_error(task: Task, limit: f64) -> Error {
    let tails = task.columns.col_iter().map(|column| column.norm_max()).zip(task.names);
    let longest = tails.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|tail| tail.0 > LONG_TAIL);
    let example = longest.map(|(_, name)| format!(" ({} has the longest here)", quoted(name)));
    let others = [
        (task.settings.precision_bits.is_some(), ", leave `precision_bits` unset"),
        (task.has_interactions, ", drop a cross whose weight is large"),
    ];
    Error::cannot_fit(format!(
        "the parties' parts of some scores reach past ±{limit} and would be clipped, which would bend the \
         model. The cause is usually columns with long tails{}, or under a small `l2` columns that are \
         nearly collinear or that separate the labels; take the logarithm of long-tailed columns, set \
         `prepare.clip_sigma` or encode = \"woe\"{}, or raise `l2`",
        example.unwrap_or_default(),
        others.iter().filter(|other| other.0).map(|other| other.1).collect::<String>()
    ))
}

fn largest(parts: &[f64]) -> f64 {
    parts.iter().fold(0.0, |largest, part| largest.max(part.abs()))
}

fn rounded_up(bound: f64) -> f64 {
    (bound / BOUND_STEP).ceil() * BOUND_STEP
}

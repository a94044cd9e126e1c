//! Checks that the data determine the weights, which is not certain without a penalty.
//!
//! ```text
//! label ⇄ features   flag, any flag   before the fit, whether columns are collinear
//! label ⇄ features   flag, any flag   after it, whether a column of two values has a large effect; if so,
//!                                     after a finer fit, whether that effect has grown
//! ```

use faer::{Mat, MatRef};
use verfed_core::format::{quoted, quoted_list};
use verfed_core::{Error, Result};
use verfed_data::algebra::dot;
use verfed_net::Link;

use super::task::{Fit, Task};
use crate::flags;

/// The unexplained share of its variance below which a column is a combination of a party's others.
const OWN_RESIDUAL: f64 = 1e-8;
/// The threshold in place of [`OWN_RESIDUAL`] for correlations between parties, which are rounded.
const JOINT_RESIDUAL: f64 = 2e-5;
/// An effect on the log odds that may be unbounded: an odds ratio of about 55.
const LARGE_EFFECT: f64 = 4.0;
/// The growth of an effect that shows separation. Tolerances that are a hundred times finer add about `ln
/// 100` to an unbounded effect, and nothing to another.
const SEPARATION_GROWTH: f64 = 2.0;
/// An effect that shows separation without growing: an odds ratio above a million. A step can overshoot to
/// where the loss is flat, and the effect then stays.
const SEPARATION_EFFECT: f64 = 14.0;
/// The counterpart of [`SEPARATION_EFFECT`] under a logarithmic link, where small means soon count as zero: a
/// ratio of about 8,000.
const ZERO_EFFECT: f64 = 9.0;

/// Stops every party if one has a column that is a combination of its others, or if the label party's
/// `correlations` of all parties' columns, given with their names, show one.
pub fn check_collinearity(
    link: &mut Link,
    task: Task,
    correlations: Option<(Mat<f64>, Vec<&str>)>,
) -> Result<()> {
    let own = task.columns.transpose() * task.columns / task.columns.nrows() as f64;
    let across = || correlations.and_then(|(all, names)| collinearity(all.as_ref(), &names, JOINT_RESIDUAL));
    let found = collinearity(own.as_ref(), task.names, OWN_RESIDUAL).or_else(across);
    stop_if_any(link, found, "another party has found columns that are collinear")
}

/// Returns whether, at any party, all rows with one of a column's two values may have the same label.
pub(super) fn may_separate(link: &mut Link, task: Task, fit: &Fit) -> Result<bool> {
    flags::any(link, effects(task, fit).any(|effect| effect > LARGE_EFFECT))
}

/// Stops every party if a column's value separates the labels: its effect then ends only where the tolerances
/// stop it.
pub(super) fn check_separation(link: &mut Link, task: Task, fit: &Fit, finer: &Fit) -> Result<()> {
    let mut pairs = effects(task, finer).zip(effects(task, fit));
    let found = pairs.position(|(finer, first)| finer > SEPARATION_EFFECT.min(first + SEPARATION_GROWTH));
    let found = found.map(|index| format!("a value of {} separates the labels", quoted(task.names[index])));
    stop_if_any(link, found, "a value in another party's columns separates the labels")
}

/// Stops every party if, under a logarithmic link, all rows with one of a column's two values seem to have an
/// outcome of zero.
pub(super) fn check_zeros(link: &mut Link, task: Task, fit: &Fit) -> Result<()> {
    let found = effects(task, fit).position(|effect| effect > ZERO_EFFECT);
    let found = found.map(|index| {
        format!("the rows with one value of {} have no outcome above zero", quoted(task.names[index]))
    });
    stop_if_any(link, found, "the rows with a value in another party's columns have no outcome above zero")
}

pub(super) fn unidentified(cause: &str) -> Error {
    Error::cannot_fit(format!(
        "{cause}, so with l2 = 0 the data do not fix the coefficients; drop such a column, or set `l2` \
         above 0"
    ))
}

/// Returns the difference in log odds between each column's two values, or zero if it has more.
fn effects(task: Task, fit: &Fit) -> impl Iterator<Item = f64> {
    fit.weights.iter().enumerate().map(move |(index, weight)| {
        gap(task.columns.col_as_slice(index)).map_or(0.0, |gap| weight.abs() * gap)
    })
}

/// Returns the distance between a column's values, if it has just two.
pub(super) fn gap(column: &[f64]) -> Option<f64> {
    let other = column.iter().copied().find(|&value| value != column[0])?;
    column.iter().all(|&value| value == column[0] || value == other).then(|| (other - column[0]).abs())
}

fn stop_if_any(link: &mut Link, own: Option<String>, elsewhere: &str) -> Result<()> {
    if flags::any(link, own.is_some())? {
        return Err(unidentified(own.as_deref().unwrap_or(elsewhere)));
    }
    Ok(())
}

/// Describes the first column that is a combination of earlier ones. A Cholesky factorisation finds it, and
/// stops there.
fn collinearity(correlations: MatRef<f64>, names: &[&str], least_residual: f64) -> Option<String> {
    let mut factor: Vec<Vec<f64>> = Vec::new();
    for index in 0..correlations.nrows() {
        let mut row = Vec::with_capacity(index + 1);
        for (other, above) in factor.iter().enumerate() {
            row.push((correlations[(index, other)] - dot(&row, &above[..other])) / above[other]);
        }
        let residual = correlations[(index, index)] - dot(&row, &row);
        if residual >= least_residual {
            row.push(residual.sqrt());
            factor.push(row);
            continue;
        }
        // Back substitution turns the row into the coefficients of the combination.
        for other in (0..index).rev() {
            let later: f64 = (other + 1..index).map(|later| factor[later][other] * row[later]).sum();
            row[other] = (row[other] - later) / factor[other][other];
        }
        let used = (0..index).filter(|&other| row[other].abs() > least_residual.sqrt());
        let mut others: Vec<_> =
            used.map(|other| names[other]).filter(|&name| name != names[index]).collect();
        others.dedup();
        let others = if others.is_empty() { "its other levels".into() } else { quoted_list(others) };
        return Some(format!("{} is collinear with {others}", quoted(names[index])));
    }
    None
}

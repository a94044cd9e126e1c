//! The covariance of a sealed fit's weights, which gives their standard errors.
//!
//! ```text
//! label ⇄ features   …                shares of each row's curvature, as of its residual in a pass
//! label ⇄ features   `information`    the matrix of all columns, weighted by those
//! label ⇄ features   flag, any flag   whether it cannot be inverted
//! label → features   covariance       the block of its inverse for that party's own columns, and one over the degrees of freedom
//! ```
//!
//! It is `φ·(XᵀWX + n·l2·I)⁻¹`. The dispersion `φ` is Pearson's for the linear and Tweedie objectives, and
//! otherwise 1.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use verfed_core::format::grouped;
use verfed_core::{Error, Result, refuse};
use verfed_data::effects::Covariance;
use verfed_data::objective::Objective;
use verfed_net::Array;

use super::block::Block;
use super::hazard::{Cumulative, PIECES};
use super::information::{self, Layout, Precision};
use super::sealed::Sealed;
use super::task::Task;
use crate::flags;
use crate::labels::Labels;

const COVARIANCE: Array<f64> = Array::new("covariance");

/// The most columns of all parties together. The work grows as their square.
const MAX_COLUMNS: usize = 500;
/// The bits of the largest mean that an exponential can compute without passing its limit.
const MEAN_BITS: u32 = 12;

/// Refuses standard errors if the parties have too many columns in all.
pub fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        refuse!(
            "`standard_errors` takes at most {MAX_COLUMNS} encoded columns over all parties, and there are \
             {}; drop some",
            grouped(columns)
        );
    }
    Ok(())
}

/// Computes the covariance of this party's weights, jointly. The label party gives the normalised `labels`,
/// and the sum of the row weights before they were normalised.
pub(super) fn of_own_weights(
    sealed: &mut Sealed,
    task: Task,
    weights: &[f64],
    labels: Option<(&Labels, f64)>,
) -> Result<Covariance> {
    let (block, roster) = (sealed.block, sealed.context.link.roster().clone());
    let (label, partners) = (roster.label_party(), roster.feature_parties());
    let headroom =
        if task.objective.power().is_some() { MEAN_BITS } else { task.units.weight_bits().unwrap_or(1) };
    let layout = Layout {
        widths: [(label, task.widths.of(label) + task.baseline_width())]
            .into_iter()
            .chain(partners.iter().map(|&partner| (partner, task.widths.of(partner))))
            .collect(),
        pieces: if matches!(task.objective, Objective::Survival) { PIECES } else { 0 },
        precision: Precision::new(block.rows(), headroom),
    };
    let cumulative = block.cumulative(weights, labels.map(|labels| labels.0.target()));
    let (Some(curvatures), pearson) =
        sealed.curvatures(weights, cumulative.as_ref(), layout.precision.curvature)?
    else {
        return Err(undefined());
    };
    let matrix = information::matrix(
        sealed.context,
        sealed.product,
        &layout,
        &block.columns_with(cumulative.as_ref()),
        &curvatures,
    )?;

    let (link, own) = (&mut sealed.context.link, task.columns.ncols());
    let Some((matrix, (_, total_weight))) = matrix.zip(labels) else {
        if flags::any(link, false)? {
            return Err(undefined());
        }
        let numbers = link.receive_array(label, COVARIANCE, own * own + 1)?;
        if (0..own).any(|index| numbers[index * (own + 1)] < 0.0)
            || !(0.0..=1.0).contains(&numbers[own * own])
        {
            return Err(link.violation(label, "a variance or degrees of freedom that cannot be"));
        }
        return Ok(Covariance {
            matrix: Mat::from_fn(own, own, |row, column| numbers[row * own + column]),
            degrees: 1.0 / numbers[own * own],
        });
    };
    let degrees = total_weight - matrix.nrows() as f64;
    let dispersion = match task.objective {
        Objective::Linear | Objective::Tweedie(_) => {
            pearson.filter(|_| degrees >= 1.0).map(|statistic| statistic.max(0.0) / degrees)
        }
        _ => Some(block.rows() as f64 / total_weight / task.units.loss()),
    };
    let inverse = inverse(matrix, block, own, cumulative.as_ref())
        .zip(dispersion)
        .map(|(inverse, dispersion)| inverse * dispersion);
    flags::any(link, inverse.is_none())?;
    let (inverse, degrees) = (
        inverse.ok_or_else(undefined)?,
        if matches!(task.objective, Objective::Linear) { degrees } else { f64::INFINITY },
    );
    for (place, &(partner, width)) in layout.widths.iter().enumerate().skip(1) {
        let start = layout.start(place);
        let numbers = (0..width * width).map(|index| inverse[(start + index / width, start + index % width)]);
        link.send_array(partner, COVARIANCE, &Vec::from_iter(numbers.chain([1.0 / degrees])))?;
    }
    Ok(Covariance { matrix: inverse.submatrix(0, 0, own, own).to_owned(), degrees })
}

/// Adds the penalty and the hazard pieces' diagonal entries to the matrix, and inverts it. The label party's
/// baseline comes after its `own` columns.
fn inverse(
    mut matrix: Mat<f64>,
    block: &Block,
    own: usize,
    cumulative: Option<&Cumulative>,
) -> Option<Mat<f64>> {
    for index in (0..own).chain(block.width()..matrix.nrows()) {
        matrix[(index, index)] += block.rows() as f64 * block.penalty();
    }
    // At the optimum, a piece's curvature equals the weight of its events.
    for (index, &events) in (own..).zip(cumulative.into_iter().flat_map(|cumulative| &cumulative.events)) {
        matrix[(index, index)] = if events > 0.0 { events } else { 1.0 };
    }
    Some(matrix.llt(Side::Lower).ok()?.inverse())
}

fn undefined() -> Error {
    Error::cannot_fit(
        "the standard errors are not defined, so no model is saved. The cause is usually columns that are \
         collinear across parties, or weights that add up to fewer rows than there are columns; drop such a \
         column, set `l2` above 0, or drop `standard_errors`",
    )
}

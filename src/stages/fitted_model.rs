//! The stages from a split to a model and its scores. `train`, `sweep`, `audit` and `demo` all fit through
//! here.

use verfed_core::{Correction, Result};
use verfed_data::effects::Covariance;
use verfed_data::model::Predictor;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::Batch;
use verfed_protocols::trees::TreeStatistics;

use super::checkpointer::Checkpointer;
use super::fit::{self, Fit, NoiseAccount, Problem};
use super::plan::Plan;
use super::read::TrainingData;
use super::score::{self, Scores};
use super::select::{self, Selected};
use super::split::Split;
use super::{encode, preflight};
use crate::outcome::Training;
use crate::policy::limits;

/// One party's part of a model that has just been fitted, with all that is known of how it came about.
pub struct FittedModel<'a> {
    pub data: &'a TrainingData,
    pub split: &'a Split,
    pub plan: &'a Plan,
    pub selected: Selected<'a>,
    pub predictor: Predictor,
    pub training: Training,
    pub l2: f64,
    /// The covariance of this party's weights in each linear model, if the job asks for standard errors.
    pub covariances: Vec<Covariance>,
    pub tree_statistics: Option<TreeStatistics>,
    /// The scores of [`Split::scored`], at the label party.
    pub scores: Option<Scores>,
}

/// Encodes, selects, fits and scores. With a checkpointer, the fit can be resumed.
pub fn fit_model<'a>(
    context: &mut Context,
    data: &'a TrainingData,
    split: &'a Split,
    plan: &'a Plan,
    checkpointer: Option<&mut Checkpointer>,
    account: Option<&NoiseAccount>,
) -> Result<FittedModel<'a>> {
    let scored = split.scored(plan);
    preflight::check_flipped_labels(&mut context.link, split, plan)?;
    limits::check_scored_rows(plan.max_scored_rows, scored.len())?;

    let encoded = encode::run(context, data, &split.train, plan)?;
    let selected = select::run(context, encoded, split, plan)?;
    let (Fit { selected, part, training, l2, covariances, tree_statistics }, units) =
        fit::joint(context, Problem { data, split, plan, checkpointer, account }, selected)?;

    let mut predictor = data.predictor(
        selected.features.clone(),
        (part, plan.agreement.model.family(), units),
        &split.train,
        None,
    );
    predictor.calibration = plan.agreement.privacy.corrected_by(Correction::Calibrate);
    let columns = &data.inputs(&predictor.schema);
    let parts_test = plan
        .score_guard()
        .check_fitted(context, Batch { predictor: &predictor, columns, rows: &split.train })?;
    predictor.part.keep_parts_test(parts_test);
    let scores =
        score::run(context, Batch { predictor: &predictor, columns, rows: &scored }, &data.input, plan)?;
    Ok(FittedModel {
        data,
        split,
        plan,
        selected,
        predictor,
        training,
        l2,
        covariances,
        tree_statistics,
        scores,
    })
}

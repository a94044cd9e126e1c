//! What a joint fit of any kind is given, and what it returns.

use verfed_core::{Progress, Result};
use verfed_data::effects::Covariance;
use verfed_data::model::Part;
use verfed_protocols::context::Context;
use verfed_protocols::trees::TreeStatistics;

use super::noise_account::NoiseAccount;
use crate::outcome::Training;
use crate::stages::checkpointer::{Checkpointer, FitInputs};
use crate::stages::plan::Plan;
use crate::stages::read::TrainingData;
use crate::stages::select::Selected;
use crate::stages::split::Split;

/// The rows and settings of a fit.
pub struct Problem<'a> {
    pub data: &'a TrainingData,
    pub split: &'a Split,
    pub plan: &'a Plan,
    /// The checkpointer that saves its steps, if it can be resumed.
    pub checkpointer: Option<&'a mut Checkpointer>,
    /// The account of noise on sums. A sweep keeps none.
    pub account: Option<&'a NoiseAccount<'a>>,
}

/// This party's result of a joint fit.
pub struct Fit<'a> {
    /// The features that the model ended with.
    pub selected: Selected<'a>,
    pub part: Part,
    pub training: Training,
    /// The penalty that it had.
    pub l2: f64,
    pub covariances: Vec<Covariance>,
    /// The gains and losses that this party learnt, if trees were grown.
    pub tree_statistics: Option<TreeStatistics>,
}

impl Problem<'_> {
    /// Gives the context its journal, if the fit can be resumed.
    pub(super) fn open_journal(&mut self, context: &mut Context, inputs: FitInputs) -> Result<()> {
        if let Some(checkpointer) = &mut self.checkpointer {
            context.journal = checkpointer.begin_fit(context, self.data, &self.split.train, inputs)?;
        }
        Ok(())
    }
}

pub(super) fn warn_of_no_columns(progress: &mut Progress, party: &str) {
    progress.warn(format!("{party} has no column in the model; training goes on"));
}

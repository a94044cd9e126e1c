//! `verfed evaluate`: a saved model's metrics on labelled rows. No message depends on a label's value.

use std::path::Path;

use verfed_core::Result;

use super::results::Results;
use super::saved_model;
use super::setup::Setup;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::session::Session;
use crate::stages::evaluate::{Baseline, Evaluation};
use crate::stages::read::Labelling;

/// Scores the common rows with the model in `model_folder`, and compares it with the label party's own.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    model_folder: &Path,
) -> Result<Results> {
    let model = saved_model::load(setup, session, model_folder)?;
    let data = saved_model::read(setup, &mut session.context, &model, Labelling::ForEvaluation)?;
    data.check_columns(&model.predictor)?;
    let baseline = Baseline::read(&model, &data.input, setup.private.table.parse_options())?;

    let (common, scores) = saved_model::score(setup, session, &model, &data, &[])?;

    let closed = session.close(folder)?;
    let (rows, Evaluation { metrics, bands, sections }) = match baseline.zip(scores) {
        Some((baseline, scores)) => {
            baseline.evaluate(&mut session.context, &data, &common, &scores, &closed)?
        }
        None => (Rows::of_split(data.input.table.rows(), 0, common.len()), Evaluation::default()),
    };
    Ok(Results { rows, metrics, bands, sections, ..Results::default() })
}

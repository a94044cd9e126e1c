//! `verfed predict`: a line of `scores.csv` for every row of the label party's file.

use std::path::Path;

use verfed_core::Result;

use super::results::Results;
use super::saved_model;
use super::setup::Setup;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::report;
use crate::session::Session;
use crate::stages::read::Labelling;
use crate::stages::save;

/// Scores the common rows with the model in `model_folder`.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    model_folder: &Path,
) -> Result<Results> {
    let model = saved_model::load(setup, session, model_folder)?;
    let data = saved_model::read(setup, &mut session.context, &model, Labelling::Ignored)?;
    data.check_columns(&model.predictor)?;

    let (common, scores) = saved_model::score(setup, session, &model, &data, &[])?;
    let mut results =
        Results { rows: Rows::unsplit(data.input.table.rows(), common.len()), ..Results::default() };
    if let Some(scores) = scores {
        session.context.stage("save", |_| save::predictions(folder, &data.input, &common, &scores))?;
        results.sections.push(report::predictions(
            &scores.probabilities,
            scores.bands.as_ref(),
            results.rows.own - common.len(),
        ));
    }
    Ok(results)
}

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
use crate::stages::{save, score};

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
        let unmatched = score::unmatched_rows(&mut session.context, &data, &common)?;
        session.context.stage("save", |_| {
            save::predictions(
                folder,
                &data.input,
                &model.predictor.response,
                &common,
                &scores,
                unmatched.as_ref(),
            )
        })?;
        let alone = unmatched.as_ref().map(|unmatched| &unmatched.scored);
        results.sections.push(report::predictions(
            &model.predictor.response,
            (&scores.joint, alone),
            scores.bands.as_ref(),
            results.rows.own,
        ));
    }
    Ok(results)
}

//! `verfed drift`: how far the common rows have moved from those of training.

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
use crate::stages::{Purpose, drift, save};

/// Scores the common rows with the model in `model_folder`, and measures their drift.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    model_folder: &Path,
) -> Result<Results> {
    let model = saved_model::load(setup, session, model_folder)?;
    let data = saved_model::read(setup, &mut session.context, &model, Labelling::WherePresent)?;

    let (common, scores) = saved_model::score(setup, session, &model, &data, &drift::disclosures())?;
    let drift =
        drift::run(&mut session.context, &model, &data, &common, scores, &setup.plan(Purpose::Model))?;
    session.context.stage("save", |_| save::drift(folder, setup.name(), &drift))?;
    Ok(Results {
        rows: Rows::unsplit(data.input.table.rows(), common.len()),
        stability_index: Some(drift.largest_index()),
        sections: vec![report::drift(&drift.stabilities, &drift.partners, &drift.recounted)],
        ..Results::default()
    })
}

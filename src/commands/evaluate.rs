//! `verfed evaluate`: saved models' metrics on labelled rows. No message depends on a label's value.

use std::path::Path;

use verfed_core::{Result, refuse};
use verfed_data::trained::Model;
use verfed_protocols::scoring::Scoring;

use super::results::Results;
use super::saved_model;
use super::setup::Setup;
use crate::job::MODEL_SEPARATOR;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::policy::{limits, notice};
use crate::session::Session;
use crate::stages::Purpose;
use crate::stages::evaluate::{LaterRows, OwnModel};
use crate::stages::read::{Labelling, ScoringData};

/// Scores the common rows with the model in each folder. It compares the first with the label party's own,
/// and with the second if there is one.
pub fn run(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    model_folders: &[&Path],
) -> Result<Results> {
    let models: Vec<_> =
        model_folders.iter().map(|path| read(setup, session, path)).collect::<Result<_>>()?;
    let (model, data) = &models[0];
    let outcome = |model: &Model| (model.predictor.response.family, model.predictor.response.classes.clone());
    if models.iter().any(|(other, _)| outcome(other) != outcome(model)) {
        refuse!("the two models predict different kinds of outcome, so they cannot be compared");
    }
    let own = OwnModel::read(model, &data.input, &setup.private, &mut session.context.progress)?;

    if let ([first, second], Some(_)) = (model_folders, &own) {
        let [first, second] = [first, second].map(|folder| folder.display());
        session.context.progress.note(format!(
            "the joint model is the one in {first}, and the second model is the one in {second}"
        ));
    }

    let kinds: Vec<_> = models.iter().map(|(model, _)| Scoring::of(&model.predictor.part)).collect();
    let names: Vec<_> = models.iter().map(|(model, _)| &*model.run).collect();
    let run = session
        .open(&notice::of_evaluation(&setup.job.roster, &kinds), Some(&names.join(MODEL_SEPARATOR)))?;
    let (mut plan, mut scored, mut rows) = (setup.plan(Purpose::Model), Vec::new(), Vec::new());
    for (model, data) in &models {
        let (common, scores) =
            saved_model::align_and_score(setup, &mut session.context, run, (model, data), &plan)?;
        rows.push(common.len());
        if rows.len() < models.len() {
            limits::check_scored_rows(plan.max_scored_rows, models.len() * common.len())?;
            plan.max_scored_rows = plan.max_scored_rows.map(|most| most - common.len());
        }
        scored.extend(scores.map(|scores| LaterRows { model, data, common, scores }));
    }

    let closed = session.close(folder)?;
    match own {
        Some(own) => own.evaluate(&mut session.context, folder, &scored, &closed).map(Results::of_evaluation),
        None => {
            Ok(Results { rows: Rows::of_split(data.input.table.rows(), 0, rows[0]), ..Results::default() })
        }
    }
}

fn read(setup: &Setup, session: &mut Session, model_folder: &Path) -> Result<(Model, ScoringData)> {
    let model = saved_model::load(setup, session, model_folder)?;
    let data = saved_model::read(setup, &mut session.context, &model, Labelling::ForEvaluation)?;
    data.check_columns(&model.predictor).map(|()| (model, data))
}

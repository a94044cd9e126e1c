//! The `save` stage. Files are staged here, and get their names when the link closes.

mod aligned;
mod coefficients;
mod cutoffs;
mod drift;
mod features;
mod importance;
mod model;
mod scorecard;
mod scores;

pub use aligned::{aligned, check_aligned_header, protect_alignment};
pub use cutoffs::cutoffs;
pub use drift::drift;
pub use features::features;
pub use model::protect_model;
pub use scores::{ScoreFormat, TrainingLine, of_training as training_scores, predictions};

use verfed_core::{Result, Role};
use verfed_data::fallback::Fallback;
use verfed_data::model::Part;
use verfed_data::trained::Model;
use verfed_protocols::context::Context;

use self::coefficients::Coefficients;
use super::fitted_model::FittedModel;
use crate::checkpoint::{Origin, PendingEvaluation, Without};
use crate::job::Agreement;
use crate::output::Folder;
use crate::report::TrainingTables;
use crate::stages::read::TrainingData;

/// Stages a fitted model and its tables. Returns the model, and what its evaluation needs.
pub fn training(
    context: &mut Context,
    folder: &mut Folder,
    fitted: &FittedModel,
    without: Vec<Without>,
    origin: Origin,
) -> Result<(Model, PendingEvaluation)> {
    context.stage("save", |context| {
        let FittedModel { data, split, selected, predictor, .. } = fitted;
        folder.supersede(&["coefficients.csv", "scorecard.csv", "importance.csv"]);
        // The label party writes these once it has evaluated.
        folder.supersede(&[
            "scores.csv",
            "cutoffs.csv",
            "fallback_coefficients.csv",
            "fallback_scorecard.csv",
        ]);
        let mut tables = TrainingTables::default();
        match &predictor.part {
            Part::Linear(linear) => {
                tables.coefficients = coefficients::save(context, folder, fitted)?;
                tables.points = scorecard::save(context, folder, fitted, linear)?;
            }
            Part::OneVsRest(_) => tables.coefficients = coefficients::save(context, folder, fitted)?,
            Part::Boost(forest) => {
                let statistics = fitted.tree_statistics.as_ref().expect("trees were grown");
                [tables.party_importance, tables.column_importance] =
                    importance::save(context, folder, &predictor.features, forest, statistics)?;
            }
        }
        let (features, selection) = features(context, folder, data, selected)?;

        let model = model::save(context, folder, fitted, origin)?;
        let pending = PendingEvaluation {
            train: split.train.clone(),
            test: split.test.clone(),
            joint: fitted.scores.as_ref().map(|scores| scores.joint.clone()).unwrap_or_default(),
            has_scores_file: false,
            without,
            is_bands_only: fitted.scores.as_ref().is_some_and(|scores| scores.is_bands_only),
            training: fitted.training.clone(),
            selection,
            warnings: context.progress.warnings().to_vec(),
            tables: TrainingTables { features, ..tables },
        };
        Ok((model, pending))
    })
}

/// Stages the tables of a fallback that is a linear model, and returns them.
pub fn fallback(
    folder: &mut Folder,
    party: &str,
    fallback: &Fallback,
    data: &TrainingData,
    agreement: &Agreement,
) -> Result<TrainingTables> {
    let (predictor, mut tables) = (&fallback.predictor, TrainingTables::default());
    let models @ [linear, ..] = predictor.part.linear_models() else { return Ok(tables) };
    let own = Coefficients { party, predictor, covariances: &[], data, agreement };
    tables.coefficients = (0..models.len()).flat_map(|model| own.rows(model, Role::Label)).collect();
    own.stage(folder, "fallback_coefficients.csv", &tables.coefficients)?;
    if let Some(card) = &linear.scorecard {
        tables.points = scorecard::own_rows(party, &predictor.features, card, true);
        scorecard::stage(folder, "fallback_scorecard.csv", &tables.points)?;
    }
    Ok(tables)
}

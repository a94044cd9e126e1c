//! The `save` stage. Files are staged here, and get their names when the link closes.

mod aligned;
mod coefficients;
mod drift;
mod features;
mod importance;
mod model;
mod scores;

pub use aligned::{aligned, check_aligned_header, protect_alignment};
pub use drift::drift;
pub use features::features;
pub use model::protect_model;
pub use scores::predictions;

use verfed_core::Result;
use verfed_data::model::{Model, Part};
use verfed_protocols::context::Context;

use super::fitted_model::FittedModel;
use crate::checkpoint::{Origin, PendingEvaluation};
use crate::output::Folder;
use crate::report::TrainingTables;

/// Stages a fitted model and its tables. Returns the model, and what its evaluation needs.
pub fn training(
    context: &mut Context,
    folder: &mut Folder,
    fitted: &FittedModel,
    origin: Origin,
) -> Result<(Model, PendingEvaluation)> {
    context.stage("save", |context| {
        let FittedModel { data, split, selected, predictor, .. } = fitted;
        folder.supersede(&["coefficients.csv", "scorecard.csv", "importance.csv"]);
        let mut tables = TrainingTables::default();
        match &predictor.part {
            Part::Logistic(linear) => {
                coefficients::save(context, folder, fitted, linear)?;
                tables.points = coefficients::save_scorecard(context, folder, fitted, linear)?;
            }
            Part::Boost(forest) => {
                let statistics = fitted.tree_statistics.as_ref().expect("trees were grown");
                [tables.party_importance, tables.column_importance] =
                    importance::save(context, folder, &predictor.features, forest, statistics)?;
            }
        }
        let (features, selection) = features(context, folder, data, selected)?;
        scores::of_training(folder, fitted)?;
        let model = model::save(context, folder, fitted, origin)?;
        let pending = PendingEvaluation {
            train: split.train.clone(),
            test: split.test.clone(),
            joint: fitted
                .scores
                .as_ref()
                .map_or_else(Vec::new, |scores| scores.probabilities[..split.test.len()].to_vec()),
            is_bands_only: fitted.scores.as_ref().is_some_and(|scores| scores.is_bands_only),
            training: fitted.training.clone(),
            selection,
            warnings: context.progress.warnings().to_vec(),
            tables: TrainingTables { features, ..tables },
        };
        Ok((model, pending))
    })
}

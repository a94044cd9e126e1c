//! The sections on a model that has just been trained.

use verfed_data::model::Part;
use verfed_data::scorecard::ScorecardSettings;
use verfed_data::trained::Model;

use super::features::{FeatureRow, PointsRow, bins, scorecard, variables};
use super::forest::{Importance, forest};
use super::model::{CoefficientRow, coefficients};
use super::widgets::Section;
use crate::outcome::Training;

/// The tables that those sections show besides the model. Each is empty unless training made it.
#[derive(Default)]
pub struct TrainingTables {
    pub features: Vec<FeatureRow>,
    pub coefficients: Vec<CoefficientRow>,
    pub points: Vec<PointsRow>,
    pub party_importance: Vec<Importance>,
    pub column_importance: Vec<Importance>,
}

/// Renders the variables and the model, and the scorecard and the bins if training made them.
pub fn training(
    model: &Model,
    training: &Training,
    tables: &TrainingTables,
    scale: &ScorecardSettings,
) -> Vec<Section> {
    let mut sections = Vec::from_iter((!tables.features.is_empty()).then(|| variables(&tables.features)));
    sections.push(match &model.predictor.part {
        Part::Linear(_) | Part::OneVsRest(_) => {
            coefficients(&model.party, model.predictor.response.family, &tables.coefficients, training)
        }
        Part::Boost(part) => forest(
            &model.party,
            part,
            [&tables.party_importance, &tables.column_importance],
            [&training.loss, &training.validation_loss],
        ),
    });
    if !tables.points.is_empty() {
        sections.push(scorecard(scale, &tables.points));
    }
    sections.extend(bins(&tables.features));
    sections
}

//! The `train` stage, and the label party's model on its own columns.

mod linear;
mod trees;

pub(super) use linear::factors;

use super::engineer::Prepared;
use super::party::Party;
use super::trial::{Material, Plan, Split};
use crate::error::Result;
use crate::job::{Kind, ModelSettings, PrivacySettings};
use crate::model::Part;
use crate::outcome::Training;
use crate::prepare::Feature;
use crate::{boost, logistic};

pub(super) struct Fitted {
    pub part: Part,
    pub training: Training,
    /// What else growing trees gave this party.
    pub growth: Option<boost::Growth>,
    /// What each sealed pass showed it.
    pub series_sums: Vec<logistic::SeriesSums>,
}

pub(super) fn joint(
    party: &mut Party,
    material: &Material,
    plan: &Plan,
    split: &Split,
    prepared: &mut Prepared,
) -> Result<Fitted> {
    Ok(match plan.model.kind {
        Kind::Logistic => linear::joint(party, material, plan, split, prepared)?,
        Kind::Boost => {
            let (forest, growth) = trees::joint(party, material, plan, split, prepared)?;
            let training = Training {
                kind: Kind::Boost,
                passes: forest.trees.len(),
                converged: None,
                loss: growth.losses.clone(),
                validation_loss: growth.validation_losses.clone(),
            };
            Fitted { part: Part::Boost(forest), training, growth: Some(growth), series_sums: Vec::new() }
        }
    })
}

/// The `l2` that a fit on this many rows uses.
pub(super) fn penalty(model: &ModelSettings, privacy: &PrivacySettings, rows: usize) -> f64 {
    match model.kind {
        Kind::Logistic => logistic::penalty(model, privacy, rows),
        Kind::Boost => boost::penalty(model),
    }
}

/// The same kind of model on the label party's features, from the true labels of the training rows.
pub(super) fn alone(
    party: &Party,
    material: &Material,
    features: &[Feature],
    rows: &[usize],
    labels: &[bool],
) -> Result<Part> {
    match party.job.agreement.model.kind {
        Kind::Logistic => linear::alone(party, material, features, rows, labels),
        Kind::Boost => trees::alone(party, material, features, rows, labels).map(Part::Boost),
    }
}

fn warn_of_no_columns(party: &mut Party, name: &str) {
    party.context.progress.warn(format!("{name} has no column in the model; training goes on"));
}

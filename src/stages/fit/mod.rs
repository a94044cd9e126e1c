//! The fit stage: each kind of model, jointly or at the label party alone. `run.json` calls it `train`.

mod linear;
mod noise;
mod noise_account;
mod problem;
mod trees;

pub use noise_account::NoiseAccount;
pub use problem::{Fit, Problem};

use verfed_core::{PrivacySettings, Result};
use verfed_crypto::Secret;
use verfed_data::encoding::Feature;
use verfed_data::model::Part;
use verfed_data::response::Family;
use verfed_data::target::Target;
use verfed_protocols::context::Context;
use verfed_protocols::trees::{Task, fit_alone};
use verfed_protocols::units::Units;

use super::read::Candidate;
use super::select::Selected;
use crate::job::{Agreement, ModelSettings};

/// Fits the joint model on the selected features, and returns the units that it is in. A linear fit may drop
/// some of them.
pub fn joint<'a>(
    context: &mut Context,
    problem: Problem,
    selected: Selected<'a>,
) -> Result<(Fit<'a>, Units)> {
    context.stage("train", |context| {
        let (model, split) = (problem.plan.agreement.model, problem.split);
        if problem.plan.guard.simulation().is_some() {
            // Shares round at random, and a simulation must repeat under its seed.
            context.rng = split.secret.derive("simulated shares").generator();
        }
        let own = split.labels().map(|labels| model.units(labels.target()));
        let units = Units::share(&mut context.link, own, model.family() == Family::OneVsRest)?;
        let fit = match model {
            ModelSettings::Linear(settings) => linear::joint(context, problem, (&settings, units), selected),
            ModelSettings::Boost(settings) => trees::joint(context, problem, (&settings, units), selected),
        };
        Ok((fit?, units))
    })
}

/// Fits the same kind of model on the label party's features, from the true labels of these rows.
/// `secret` is the source of its samples.
pub fn alone(
    agreement: &Agreement,
    (features, inputs): (&[Feature], &[Candidate]),
    rows: &[usize],
    target: &Target,
    secret: &Secret,
) -> Result<Part> {
    match &agreement.model {
        ModelSettings::Linear(settings) => {
            linear::alone(agreement, settings, (features, inputs), rows, target)
        }
        ModelSettings::Boost(settings) => {
            let features = &trees::tree_features(&agreement.prepare, settings, (features, inputs), rows);
            let objective = agreement.model.objective(&PrivacySettings::default());
            let task = Task {
                settings,
                objective,
                units: agreement.model.units(target),
                features,
                rows: rows.len(),
                secret,
            };
            Ok(Part::Boost(fit_alone(task, target)?))
        }
    }
}

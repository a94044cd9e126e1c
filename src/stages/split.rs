//! The `split` stage: which common rows train the model, and which are held out.

use verfed_core::format::{count, quoted};
use verfed_core::{Result, refuse};
use verfed_crypto::Secret;
use verfed_data::target::pick;
use verfed_net::Link;
use verfed_protocols::context::Context;
use verfed_protocols::holdout;
use verfed_protocols::labels::{Holder, Labels, TrueLabels};
use verfed_protocols::units::Units;

use super::plan::Plan;
use super::read::{TrainingData, Validation};
use crate::outcome::Rows;
use crate::policy::sum_guard::SumGuard;

/// The common rows, as indices into `Input::rows`, each list in the agreed order.
pub struct Split {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
    /// This party's role, with the training rows' labels as they may be trained on.
    pub holder: Holder<Labels>,
    /// The secret for draws among these rows.
    pub secret: Secret,
}

/// Splits the common rows. The label party draws the split, and tells the others.
pub fn run(context: &mut Context, data: &TrainingData, common: &[usize], plan: &Plan) -> Result<Split> {
    context.stage("split", |context| {
        let secret = data.secret_for(common, &plan.secret);
        let (held_out, labels) = match &data.input.labels {
            Some(labels) => {
                let labels = release(labels, data, plan);
                (draw(&mut context.link, data, common, &labels.pick(common), plan, &secret)?, Some(labels))
            }
            None => (holdout::receive(&mut context.link, common.len())?, None),
        };
        let rows = |wanted| {
            common
                .iter()
                .zip(&held_out)
                .filter(|&(_, &held)| held == wanted)
                .map(|(&row, _)| row)
                .collect::<Vec<_>>()
        };
        let (train, test) = (rows(false), rows(true));
        let holder = labels.map_or(Holder::Features, |labels| Holder::Label(labels.pick(&train)));
        Ok(Split { train, test, holder, secret })
    })
}

impl Split {
    /// Returns the training rows' labels, at a party that holds them.
    pub fn labels(&self) -> Option<&Labels> {
        self.holder.as_ref().labels()
    }

    /// Lists the rows that training scores, the held-out ones first.
    pub fn scored(&self, plan: &Plan) -> Vec<usize> {
        [&self.test[..], if plan.agreement.split.score_train { &self.train } else { &[] }].concat()
    }

    /// Creates the guard on the sums over these training rows.
    pub fn sum_guard(&self, plan: &Plan) -> SumGuard {
        SumGuard::new(plan.guard.clone(), plan.disclosures.clone(), self.train.len(), self.labels())
            .after_passes(plan.earlier_passes)
    }

    /// Creates the guard on the sums of a fit in these units.
    pub fn fit_guard(&self, plan: &Plan, units: Units) -> SumGuard {
        let objective = plan.agreement.model.objective(&plan.agreement.privacy);
        self.sum_guard(plan).for_fit(units, objective, self.labels().map(Labels::target))
    }

    pub fn sizes(&self, data: &TrainingData) -> Rows {
        Rows::of_split(data.input.table.rows(), self.train.len(), self.test.len())
    }
}

/// Flips the labels before the split, so that the split and its check depend on flipped ones alone. Only a
/// simulation may use another ε than they were read with.
fn release(labels: &TrueLabels, data: &TrainingData, plan: &Plan) -> Labels {
    let ids = data.input.id_list();
    match plan.guard.simulation() {
        Some(proof) => labels.with_settings(&plan.agreement.privacy, proof).release(&ids, &plan.secret),
        None => labels.release(&ids, &plan.secret),
    }
}

/// Chooses, at the label party, whether each common row is held out, and tells the others.
fn draw(
    link: &mut Link,
    data: &TrainingData,
    common: &[usize],
    labels: &Labels,
    plan: &Plan,
    secret: &Secret,
) -> Result<Vec<bool>> {
    let held_out = match &data.validation {
        Validation { marks: Some(marks), .. } => pick(marks, common),
        validation => {
            let draw = if validation.groups.is_some() { holdout::by_group } else { holdout::stratified };
            draw(
                &pick(&validation.units(data.input.id_list()), common),
                labels,
                plan.agreement.split.test,
                secret,
            )
        }
    };
    let trained = labels.target().pick(&Vec::from_iter((0..common.len()).filter(|&row| !held_out[row])));
    let (rows, classes) = (count(common.len(), "common row"), trained.strata());
    let absent = (0..).zip(trained.class_names()).find(|(class, _)| !classes.contains(class));
    if classes.is_empty() {
        refuse!(
            "`{}` holds out every common row, so none is left to train on",
            if data.validation.dates.is_some() { "test_from" } else { "test_column" }
        );
    } else if trained.times.is_some() && !classes.contains(&1) {
        refuse!("of {rows}, none of those to train on has had the event");
    } else if trained.is_constant() && trained.times.is_none() && !labels.are_withheld() {
        refuse!("of {rows}, those to train on all have the same label; a model needs both");
    } else if let Some((_, name)) = absent {
        refuse!(
            "of {rows}, none of those to train on has the class {}; list it under `missing`",
            quoted(name)
        );
    }
    holdout::announce(link, &held_out).map(|()| held_out)
}

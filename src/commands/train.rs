//! `verfed train`: read → align → split → fit → save → evaluate.

use verfed_core::{Result, Role};
use verfed_protocols::cross_product;

use super::opening;
use super::results::Results;
use super::resume::{self, Start};
use super::setup::Setup;
use crate::checkpoint::Checkpoint;
use crate::output::Folder;
use crate::session::Session;
use crate::stages::evaluate::FinishedTraining;
use crate::stages::{Purpose, fit_model, save, split, worth};

/// Trains a model, or finishes the run that a checkpoint holds.
pub fn run(setup: &Setup, session: &mut Session, folder: &mut Folder) -> Result<Results> {
    if setup.role() == Role::Arbiter {
        return arbitrate(setup, session);
    }
    match resume::start(setup, session, folder)? {
        Start::Training(checkpoint) => train(setup, session, folder, checkpoint),
        Start::Evaluation(checkpoint, closed) => {
            resume::finish_alone(setup, session, folder, checkpoint, &closed)
        }
    }
}

fn train(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    saved: Option<Checkpoint>,
) -> Result<Results> {
    let plan = &setup.plan(Purpose::Model);
    let data = opening::read(setup, &mut session.context, plan, resume::spelt_ids(&saved))?;

    let run = opening::connect(setup, session, plan, &data)?;
    let context = &mut session.context;
    let (data, mut checkpointer) = resume::align(setup, context, folder, data, saved, run)?;
    let privacy = opening::spend_budget(setup, context, &data, &checkpointer.common)?;
    let split = split::run(context, &data, &checkpointer.common, plan)?;
    setup.hosting.iter().try_for_each(|hosting| hosting.check_split(split.train.len(), split.test.len()))?;
    let account = setup.noise_account();
    let fitted = fit_model(context, &data, &split, plan, Some(&mut checkpointer), Some(&account))?;
    let without = worth::run(context, &fitted)?;
    let (mut model, pending) = save::training(context, folder, &fitted, without, checkpointer.origin)?;

    if let Some(hosting) = &setup.hosting {
        // The label party commits first, so the node must have its part by then.
        hosting.store.keep_model(&model, &hosting.dataset)?;
    }

    let closed = &session.close(folder)?;
    checkpointer.finish(&mut session.context, folder, &data, &pending, closed)?;
    let finished =
        FinishedTraining { data: &data, common: &checkpointer.common, plan, pending: &pending, closed };
    let evaluation = finished.evaluate(&mut session.context, folder, &mut model)?;
    Ok(Results::of_training(&finished, &model, evaluation, None, account.charged().or(privacy)))
}

/// Runs the arbiter's part, which is to decrypt masked sums for the label party.
fn arbitrate(setup: &Setup, session: &mut Session) -> Result<Results> {
    let key_bits = setup.job.agreement.model.paillier_bits().expect("a job with an arbiter uses Paillier");
    session.open(&setup.plan(Purpose::Model).disclosures, None)?;
    session.context.stage("train", |context| cross_product::arbitrate(context, key_bits))?;
    Ok(Results::default())
}

//! Getting this party's noisy sums, under `mechanism = "sums"`: from an earlier draw, or from one that is
//! charged.
//!
//! ```text
//! features → label   inputs tag       a keyed digest of its rows and columns
//! label → features   stored draw      the name of its draw for the same inputs, if it has one
//! label ⇄ features   flag, any flag   whether a party lacks that draw
//! label → features   new draw         if so, the name of a new one, which `noisy_sums` then makes
//! ```
//!
//! A deployment's noise is fresh for each checkpoint and its inputs, since noise that repeated over other
//! columns or labels would cancel. A run that is resumed draws the same again, and spends nothing. A
//! simulation stores nothing, and takes its noise from its seed.

use faer::Mat;
use verfed_core::{Concentrated, Result};
use verfed_data::target::pick;
use verfed_net::Message;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::CrossProduct;
use verfed_protocols::flags;
use verfed_protocols::linear::noisy_sums::{self, Noise};

use super::noise_account::NoiseAccount;
use super::problem::Problem;
use crate::checkpoint;
use crate::store::noisy_sums::{self as stored, Draw};

const INPUTS_TAG: Message<[u8; 32]> = Message::new("inputs tag");
const STORED_DRAW: Message<Option<String>> = Message::new("stored draw");
const NEW_DRAW: Message<[u8; 16]> = Message::new("new draw");

/// Returns this party's noisy sums of its clipped `columns`.
pub(super) fn label_sums(
    context: &mut Context,
    problem: &Problem,
    (budget, noise): (Concentrated, Noise),
    columns: &Mat<f64>,
) -> Result<Vec<f64>> {
    let Problem { data, split, plan, account, .. } = *problem;
    let file = account.and_then(|account| account.file.as_deref());
    let digest = inputs_digest(context, problem, (budget, noise), columns)?;
    let (inputs, label) = (hex::encode(digest), context.link.roster().label_party());
    let mut draws = file.map(stored::load).transpose()?.unwrap_or_default();
    draws.retain(|draw| draw.inputs == inputs);
    if data.input.labels.is_some() {
        context.link.broadcast(STORED_DRAW, &draws.last().map(|draw| draw.name.clone()))?;
    } else {
        let name = context.link.receive(label, STORED_DRAW)?;
        draws.retain(|draw| Some(&draw.name) == name.as_ref());
    }
    let is_lacking = flags::any(&mut context.link, draws.is_empty())?;
    if let Some(draw) = draws.pop().filter(|_| !is_lacking) {
        return charge(context, problem, &draw.name).map(|()| draw.sums);
    }

    let product = &mut CrossProduct::new(plan.agreement.model.cipher());
    let (name, sums) = match &data.input.labels {
        Some(labels) => {
            let seed = plan.secret.derive("noise").derive(digest);
            let mut source = match (plan.guard.simulation(), &problem.checkpointer) {
                (Some(_), _) => seed.generator(),
                (None, Some(checkpointer)) => seed.derive(checkpointer.first_run()).generator(),
                (None, None) => context.rng.fork(),
            };
            let name = source.fork().bytes();
            charge(context, problem, &hex::encode(name))?;
            context.link.broadcast(NEW_DRAW, &name)?;
            (name, noise.at_label_party(context, product, columns, (labels, &split.train), source)?)
        }
        None => {
            (context.link.receive(label, NEW_DRAW)?, noisy_sums::at_feature_party(context, product, columns)?)
        }
    };
    if let Some(file) = file
        && let Err(cause) = stored::add(file, Draw { name: hex::encode(name), inputs, sums: sums.clone() })
    {
        context
            .progress
            .warn(format!("{} cannot be written ({cause}), so a rerun will spend ε again", file.display()));
    }
    Ok(sums)
}

/// Hashes all that a draw is made for but the labels, whose changes the ledger notices. The label party's
/// digest covers its partners'.
fn inputs_digest(
    context: &mut Context,
    problem: &Problem,
    (budget, noise): (Concentrated, Noise),
    columns: &Mat<f64>,
) -> Result<[u8; 32]> {
    let Problem { data, split, plan, .. } = *problem;
    let version = data.input.labels.as_ref().map_or("", |labels| labels.version());
    let settings = format!("{:.6e} {:e} {:.6e} {version}", budget.rho, budget.delta, noise.deviation);
    let (ids, link) = (pick(&data.input.id_list(), &split.train), &mut context.link);
    let values = (0..columns.ncols()).map(|column| bytemuck::cast_slice(columns.col_as_slice(column)));
    let parts = [settings.as_bytes()].into_iter().chain(ids.iter().map(|id| id.as_bytes())).chain(values);
    let mut digest = plan.secret.derive("noisy sums").hash(&checkpoint::digest(parts));
    if data.input.labels.is_none() {
        return link.send(link.roster().label_party(), INPUTS_TAG, &digest).map(|()| digest);
    }
    for partner in link.roster().feature_parties() {
        digest = checkpoint::digest([&digest[..], &link.receive(partner, INPUTS_TAG)?]);
    }
    Ok(digest)
}

/// Enters the draw of this name in the ledger. One that is there already costs nothing.
fn charge(context: &mut Context, Problem { data, account, .. }: &Problem, name: &str) -> Result<()> {
    if let Some(NoiseAccount { budget, charged, .. }) = account {
        charged.set(data.input.spend_on_noise(budget, name, &mut context.progress)?).ok();
    }
    Ok(())
}

//! Carrying on from the last checkpoint that every party holds.
//!
//! ```text
//! before alignment   features ⇄ label   checkpoint    the run that began its own, if its job and rows are the same
//! if all have it     features ⇄ label   model saved   whether it holds a model of that run already
//! before the fit     features ⇄ label   saved steps   how many it holds, if its encoded columns are the same
//! ```
//!
//! Each time the label party answers with what all have in common.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::budget;
use super::party::Party;
use super::trial::Material;
use crate::checkpoint::{self, Checkpoint, Digest, Identity, Saved};
use crate::error::Result;
use crate::job::{Change, Setting};
use crate::journal::Step;
use crate::link::{Link, Message, RunId};
use crate::model::Model;
use crate::prepare::Feature;
use crate::store;
use crate::store::checkpoint::{self as stored, v1};
use crate::table::Column;
use crate::words::{count, quoted};

const CHECKPOINT: Message<Option<RunId>> = Message::new("checkpoint");
const MODEL_SAVED: Message<bool> = Message::new("model saved");
const SAVED_STEPS: Message<usize> = Message::new("saved steps");

/// The models of one checkpoint share this many bytes of their ids.
const SHARED_BYTES: usize = 8;

/// A `train` that keeps a checkpoint.
pub(super) struct Resumable {
    pub identity: Identity,
    /// If it took its rows from an earlier run: the steps of that one, with the digest of their columns.
    earlier: Option<(Option<Digest>, Vec<Step>)>,
}

/// All at this party that the steps of a fit depend on, besides the job and the rows.
pub(super) struct Problem<'a> {
    pub train: &'a [usize],
    pub features: &'a [Feature],
    /// The encoded columns, and any other number that steers the fit.
    pub inputs: Vec<&'a [u8]>,
    /// False if, from these features, format 1 took other steps than this release does.
    pub as_in_format_1: &'a dyn Fn() -> bool,
}

pub(super) fn load(party: &Party) -> Result<Option<Checkpoint>> {
    stored::load(party.folder.path(), &party.key.secret(), party.role())
}

/// Takes the common rows from the checkpoint if every party can, and otherwise aligns and starts a new one.
/// Returns the model's id.
pub(super) fn align(
    party: &mut Party,
    material: &mut Material,
    saved: Option<Checkpoint>,
    run: RunId,
    check_run: impl FnOnce(&Party, RunId) -> Result<()>,
) -> Result<RunId> {
    let saved = saved.filter(|saved| !matches!(saved.saved, Saved::Evaluation { .. }));
    let obstacle = match &saved {
        None => Some(
            "it is damaged, is of a run that its partners finished, or was made with another key or seed"
                .into(),
        ),
        Some(saved) => obstacle(party, material, &saved.identity),
    };
    let saved = saved.filter(|_| obstacle.is_none());
    let own = saved.as_ref().map(|saved| saved.identity.run);
    let agreed = agree(&mut party.context.link, CHECKPOINT, own, |a, b| a.filter(|_| a == b))?;
    // Only a run that carries on from format 1 has its draws made for ids as they are spelt.
    if agreed.is_none() && std::mem::take(&mut party.spelt_ids) && material.input.ids.has_unnormalised_names()
    {
        *material = Material::read(party)?;
        budget::check(party, &mut material.input)?;
    }
    let identity = identity(party, material, agreed.unwrap_or(run));
    check_run(party, identity.run)?;

    let earlier = match saved.filter(|_| agreed.is_some()) {
        Some(Checkpoint { identity: then, common, saved }) => {
            (party.outcome.run, party.outcome.rows.common) = (Some(hex::encode(then.run)), common.len());
            material.common = common;
            let same_defaults = Setting::change(&then.settings, &identity.settings).is_none();
            Some(match saved {
                Saved::Fit { columns, steps } => (same_defaults.then_some(columns), steps),
                _ => (None, Vec::new()),
            })
        }
        None => {
            if party.folder.path().join(stored::FILE).exists() {
                let why = obstacle.unwrap_or("the parties hold no step in common".into());
                party.context.progress.warn(format!("starting afresh, and not from the checkpoint: {why}"));
            }
            material.align(party, run)?;
            party.folder.reserve(stored::FILE)?;
            stored::save_rows(party.folder.path(), &party.key.secret(), &identity, &material.common)?;
            None
        }
    };
    let mut id = identity.run;
    // This run may end with other numbers than the model that it saved before, and parts of the two must not mix.
    if agreed.is_some() {
        let saved = store::model::load(&party.folder.path().join(store::model::FILE));
        let own = saved.is_ok_and(|model| is_of_run(&model, id));
        if agree(&mut party.context.link, MODEL_SAVED, own, |a, b| a || b)? {
            id[SHARED_BYTES..].copy_from_slice(&run[SHARED_BYTES..]);
            party.outcome.run = Some(hex::encode(id));
        }
    }
    party.resumable = Some(Resumable { identity, earlier });
    Ok(id)
}

/// Whether a model comes from the checkpoint that this run began.
pub(super) fn is_of_run(model: &Model, run: RunId) -> bool {
    model.run.starts_with(&hex::encode(&run[..SHARED_BYTES]))
}

/// Gives the party its journal, with the saved steps that are of this very problem at every party.
pub(super) fn begin_fit(party: &mut Party, material: &Material, problem: Problem) -> Result<()> {
    let (name, secret) = (party.name(), party.key.secret());
    let Some(Resumable { identity, earlier }) = &mut party.resumable else { return Ok(()) };
    let columns = checkpoint::digest(problem.inputs);
    let mut steps = Vec::new();
    if let Some((digest, saved)) = earlier.take() {
        let unchanged = digest.is_some_and(|digest| match digest {
            Digest::Canonical(digest) => digest == columns,
            Digest::Format1(digest) => {
                let features = with_cuts_on_values(problem.features, material, problem.train);
                // Under WOE, format 1 encoded a few rows of rare levels as the commonest.
                let is_placed = |(feature, column): (&Feature, &Column)| {
                    feature.woe().is_none()
                        || !feature.bins.place(&column.values, problem.train).contains(&None)
                };
                (problem.as_in_format_1)()
                    && features.iter().zip(material.columns(&features)).all(is_placed)
                    && digest == v1::features_digest(problem.train, &features, &secret)
            }
        });
        let own = if unchanged { saved.len() } else { 0 };
        let agreed = agree(&mut party.context.link, SAVED_STEPS, own, usize::min)?;
        if agreed == 0 && !saved.is_empty() {
            let why = match unchanged {
                true => "the parties hold no step in common after alignment",
                false => "its data has changed, or the way in which it is prepared or fitted has",
            };
            party
                .context
                .progress
                .warn(format!("{name} keeps its rows and its split, and fits again: {why}"));
        } else {
            let steps = count(agreed, "step");
            party.context.progress.note(format!("{name} resumes after alignment and {steps} of training"));
        }
        steps = saved;
        steps.truncate(agreed);
    }
    party.context.journal =
        stored::save_fit(party.folder.path(), &secret, (identity, &material.common), columns, steps)?;
    Ok(())
}

/// What keeps a checkpoint from being of this job and these rows.
pub(super) fn obstacle(party: &Party, material: &Material, saved: &Identity) -> Option<String> {
    if let Some(Change::Edited(key)) = Setting::change(&saved.settings, &party.job.agreement.settings()) {
        return Some(format!("{} has changed", quoted(key)));
    }
    let secret = party.key.secret();
    let unchanged = match saved.rows {
        Digest::Canonical(digest) => digest == material.rows_digest(&secret),
        Digest::Format1(digest) => {
            material.format_1_digest(&party.private, &secret).is_ok_and(|now| now == digest)
        }
    };
    (!unchanged).then(|| "this party's data has changed".into())
}

/// The features as format 1 had them, with each cut that Verfed chose on the next training value.
fn with_cuts_on_values(features: &[Feature], material: &Material, train: &[usize]) -> Vec<Feature> {
    let mut features = features.to_vec();
    for feature in &mut features {
        let index = material.position(&feature.name);
        if material.hints[index].cuts.is_none() {
            feature.bins.raise_cuts_to_values(&material.candidates[index].values, train);
        }
    }
    features
}

fn identity(party: &Party, material: &Material, run: RunId) -> Identity {
    let rows = Digest::Canonical(material.rows_digest(&party.key.secret()));
    Identity { run, settings: party.job.agreement.settings(), rows, spelt_ids: party.spelt_ids }
}

/// What all parties' offers have in common.
fn agree<T>(link: &mut Link, kind: Message<T>, own: T, common: impl Fn(T, T) -> T) -> Result<T>
where
    T: Copy + PartialEq + Serialize + DeserializeOwned,
{
    let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
    if link.me() != label {
        link.send(label, kind, &own)?;
        return match link.receive(label, kind)? {
            agreed if agreed == common(own, agreed) => Ok(agreed),
            _ => Err(link.violation(label, "a checkpoint that this party does not hold")),
        };
    }
    let agreed = partners
        .iter()
        .try_fold(own, |all, &partner| link.receive(partner, kind).map(|theirs| common(all, theirs)))?;
    link.announce(kind, &agreed).map(|()| agreed)
}

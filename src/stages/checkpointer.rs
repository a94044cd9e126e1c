//! Carrying on from the last checkpoint that every party holds.
//!
//! ```text
//! before alignment   features ⇄ label   checkpoint    the run that began it, if job and rows are the same
//! if all have it     features ⇄ label   model saved   whether it holds a model of that run already
//! before the fit     features ⇄ label   saved steps   how many it holds, if its encoded columns are the same
//! ```
//!
//! Each time the coordinator answers with what all have in common.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use verfed_core::format::{count, quoted};
use verfed_core::{Result, Role};
use verfed_crypto::Secret;
use verfed_data::encoding::Feature;
use verfed_data::table::Column;
use verfed_data::trained::Model;
use verfed_net::{Closed, Link, Message, RunId};
use verfed_protocols::context::Context;
use verfed_protocols::journal::{Journal, Step};

use super::read::{TableSpec, TrainingData};
use crate::checkpoint::{self, Checkpoint, Digest, Identity, Origin, PendingEvaluation, Saved};
use crate::job::{Change, Setting};
use crate::output::Folder;
use crate::store;
use crate::store::checkpoint::{self as stored, v1};

const CHECKPOINT: Message<Option<RunId>> = Message::new("checkpoint");
const MODEL_SAVED: Message<bool> = Message::new("model saved");
const SAVED_STEPS: Message<usize> = Message::new("saved steps");

/// The number of leading bytes that the ids of one checkpoint's models share.
const SHARED_BYTES: usize = 8;

/// The writer of the checkpoint of a `train`, from its alignment on.
pub struct Checkpointer {
    /// The common rows, as indices into the rows that take part.
    pub common: Vec<usize>,
    pub origin: Origin,
    folder: PathBuf,
    secret: Secret,
    identity: Identity,
    /// The steps of the run that it resumes, with the digest of their columns.
    earlier: Option<(Option<Digest>, Vec<Step>)>,
}

/// Everything at this party that the steps of a fit depend on, besides the job and the rows.
pub struct FitInputs<'a> {
    pub features: &'a [Feature],
    /// The encoded columns, and any other number that steers the fit.
    pub numbers: Vec<&'a [u8]>,
    /// Whether format 1 took the same steps from these features as this release does.
    pub as_in_format_1: &'a dyn Fn() -> bool,
}

/// Finds whether every party can resume the same run. Returns this party's checkpoint of it, or why there is
/// none.
pub fn agree_on_checkpoint(
    link: &mut Link,
    saved: Option<Checkpoint>,
    data: &TrainingData,
    spec: &TableSpec,
) -> Result<Result<Checkpoint, String>> {
    let unusable =
        "it is damaged, is of a run that its partners finished, or was made with another key or seed";
    let saved = saved
        .ok_or_else(|| unusable.to_owned())
        .and_then(|saved| mismatch(&saved.identity, data, spec).map_or(Ok(saved), Err));
    let own = saved.as_ref().ok().map(|saved| saved.identity.run);
    let agreed = agree(link, CHECKPOINT, own, |a, b| a.filter(|_| a == b))?;
    Ok(saved
        .and_then(|saved| agreed.map(|_| saved).ok_or_else(|| "the parties hold no step in common".into())))
}

/// Describes how a checkpoint differs from this job and these rows, if it does.
pub fn mismatch(saved: &Identity, data: &TrainingData, spec: &TableSpec) -> Option<String> {
    if let Some(Change::Edited(key)) = Setting::change(&saved.settings, &spec.agreement.settings()) {
        return Some(format!("{} has changed", quoted(key)));
    }
    let unchanged = match saved.rows {
        Digest::Canonical(digest) => digest == data.rows_digest(&spec.secret),
        Digest::Format1(digest) => {
            data.format_1_digest(spec.private, &spec.secret).is_ok_and(|now| now == digest)
        }
    };
    (!unchanged).then(|| "this party's data has changed".into())
}

/// Returns whether a model comes from the checkpoint that this run began.
pub fn is_of_run(model: &Model, run: RunId) -> bool {
    model.run.starts_with(&hex::encode(&run[..SHARED_BYTES]))
}

impl Checkpointer {
    /// Starts the checkpoint of a new run, whose rows have just been aligned.
    pub fn start(
        folder: &mut Folder,
        data: &TrainingData,
        spec: &TableSpec,
        common: Vec<usize>,
        run: RunId,
    ) -> Result<Self> {
        let checkpointer = Self::new(folder, data, spec, common, run);
        folder.reserve(stored::FILE)?;
        stored::save_rows(folder.path(), &spec.secret, &checkpointer.identity, &checkpointer.common)?;
        Ok(checkpointer)
    }

    /// Carries on from the checkpoint that the parties agreed on. `run` is the id of this connection.
    pub fn resume(
        link: &mut Link,
        folder: &Folder,
        data: &TrainingData,
        spec: &TableSpec,
        checkpoint: Checkpoint,
        run: RunId,
    ) -> Result<Self> {
        let Checkpoint { identity: then, common, saved } = checkpoint;
        let mut checkpointer = Self::new(folder, data, spec, common, then.run);
        let same_defaults = Setting::change(&then.settings, &checkpointer.identity.settings).is_none();
        checkpointer.earlier = Some(match saved {
            Saved::Fit { columns, steps } => (same_defaults.then_some(columns), steps),
            _ => (None, Vec::new()),
        });
        // This run may end with other numbers than the model that it saved before, and parts of the two must
        // not mix.
        let has_model = store::model::load(&folder.path().join(store::model::FILE))
            .is_ok_and(|model| is_of_run(&model, then.run));
        if agree(link, MODEL_SAVED, has_model, |a, b| a || b)? {
            checkpointer.origin.run[SHARED_BYTES..].copy_from_slice(&run[SHARED_BYTES..]);
        }
        Ok(checkpointer)
    }

    /// Returns the run that began the checkpoint.
    pub(super) fn first_run(&self) -> RunId {
        self.identity.run
    }

    /// Opens the fit's journal, with the saved steps that are of these very inputs at every party.
    pub(super) fn begin_fit(
        &mut self,
        context: &mut Context,
        data: &TrainingData,
        train: &[usize],
        inputs: FitInputs,
    ) -> Result<Journal> {
        let (name, columns) = (context.name(), checkpoint::digest(inputs.numbers));
        let mut steps = Vec::new();
        if let Some((digest, saved)) = self.earlier.take() {
            let unchanged = digest.is_some_and(|digest| match digest {
                Digest::Canonical(digest) => digest == columns,
                Digest::Format1(digest) => {
                    (inputs.as_in_format_1)()
                        && self.format_1_digest(inputs.features, data, train) == Some(digest)
                }
            });
            let agreed =
                agree(&mut context.link, SAVED_STEPS, if unchanged { saved.len() } else { 0 }, usize::min)?;
            if agreed == 0 && !saved.is_empty() {
                let why = if unchanged {
                    "the parties hold no step in common after alignment"
                } else {
                    "its data has changed, or the way in which it is prepared or fitted has"
                };
                context.progress.warn(format!("{name} keeps its rows and its split, and fits again: {why}"));
            } else {
                context.progress.note(format!(
                    "{name} resumes after alignment and {} of training",
                    count(agreed, "step")
                ));
            }
            steps = saved;
            steps.truncate(agreed);
        }
        stored::save_fit(&self.folder, &self.secret, (&self.identity, &self.common), columns, steps)
    }

    /// Marks the checkpoint for removal when the party's last files are committed. Until then the label
    /// party's holds all that its evaluation needs, so that it can finish alone if it is cut short.
    pub fn finish(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        data: &TrainingData,
        pending: &PendingEvaluation,
        _: &Closed,
    ) -> Result<()> {
        context.journal = Journal::default();
        // A label party that has not heard of this commit will resume, and so must this party.
        if !context.link.is_unconfirmed {
            folder.supersede(&[stored::FILE]);
        }
        if context.role() != Role::Label {
            return Ok(());
        }
        let columns = data.columns_digest();
        stored::save_evaluation(&self.folder, &self.secret, (&self.identity, &self.common), columns, pending)
    }

    fn new(folder: &Folder, data: &TrainingData, spec: &TableSpec, common: Vec<usize>, run: RunId) -> Self {
        let (rows, spelt_ids) = (Digest::Canonical(data.rows_digest(&spec.secret)), spec.spelt_ids);
        let identity = Identity { run, settings: spec.agreement.settings(), rows, spelt_ids };
        Self {
            common,
            origin: Origin { run, spelt_ids },
            folder: folder.path().into(),
            secret: spec.secret.clone(),
            identity,
            earlier: None,
        }
    }

    /// Computes the digest that format 1 had of these features, unless it encoded their rows otherwise.
    fn format_1_digest(
        &self,
        features: &[Feature],
        data: &TrainingData,
        train: &[usize],
    ) -> Option<[u8; 32]> {
        // Format 1 had each cut that Verfed chose on the next training value.
        let mut features = features.to_vec();
        for feature in &mut features {
            let index = data.position(&feature.name);
            if data.rules[index].cuts.is_none() {
                feature.bins.raise_cuts_to_values(&data.candidates[index].values, train);
            }
        }
        // Under WOE, it encoded a few rows of rare levels as the commonest.
        let is_placed = |(feature, column): (&Feature, &Column)| {
            feature.woe().is_none() || !feature.bins.place(&column.values, train).contains(&None)
        };
        features
            .iter()
            .zip(data.columns(&features))
            .all(is_placed)
            .then(|| v1::features_digest(train, &features, &self.secret))
    }
}

/// Exchanges the parties' offers, and returns what they all have in common.
fn agree<T>(link: &mut Link, kind: Message<T>, own: T, common: impl Fn(T, T) -> T) -> Result<T>
where
    T: Copy + PartialEq + Serialize + DeserializeOwned,
{
    let (coordinator, partners) = (link.coordinator(), link.roster().feature_parties());
    if link.me() != coordinator {
        link.send(coordinator, kind, &own)?;
        return match link.receive(coordinator, kind)? {
            agreed if agreed == common(own, agreed) => Ok(agreed),
            _ => Err(link.violation(coordinator, "a checkpoint that this party does not hold")),
        };
    }
    let agreed = partners
        .iter()
        .try_fold(own, |all, &partner| link.receive(partner, kind).map(|theirs| common(all, theirs)))?;
    link.broadcast(kind, &agreed).map(|()| agreed)
}

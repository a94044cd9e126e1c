//! The checkpoint of an unfinished `train`, and the digests that tie it to a job and its data.

use sha2::{Digest as _, Sha256};
use verfed_data::scored::Scored;
use verfed_net::RunId;
use verfed_protocols::journal::Step;

use crate::job::Setting;
use crate::outcome::{Selection, Training};
use crate::report::TrainingTables;

/// The saved state of an unfinished `train` at one party.
pub struct Checkpoint {
    pub identity: Identity,
    /// The common rows, as indices into the rows that take part, in the agreed order.
    pub common: Vec<usize>,
    pub saved: Saved,
}

/// The run, settings and rows that a checkpoint belongs to.
pub struct Identity {
    /// The run that began it, which also names the model.
    pub run: RunId,
    /// The job's settings when the checkpoint was written.
    pub settings: Vec<Setting>,
    /// The digest of the ids that take part, their released labels and their marks, which fix the split.
    pub rows: Digest,
    /// Whether its split and its noise are drawn for ids as they are spelt, as in format 1.
    pub spelt_ids: bool,
}

/// What a model records of the run that trained it.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The model's id.
    pub run: RunId,
    /// Whether its noise is drawn for ids as they are spelt, as in format 1.
    pub spelt_ids: bool,
}

/// A digest of rows or columns, with the method that made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Digest {
    /// The result of [`digest`].
    Canonical([u8; 32]),
    /// A digest that is computed as in format 1.
    Format1([u8; 32]),
}

/// The progress that a checkpoint holds.
pub enum Saved {
    /// The aligned rows alone.
    Rows,
    /// The steps of a fit, and the digest of the encoded columns that they were taken on.
    Fit { columns: Digest, steps: Vec<Step> },
    /// The label party's evaluation, which is all that is left once every party has its model.
    Evaluation {
        /// The digest of the label party's columns, unless that of its rows covers them.
        columns: Option<[u8; 32]>,
        pending: Box<PendingEvaluation>,
        /// The report's sections on training, which format 1 kept in place of their tables.
        format_1_sections: Option<Vec<String>>,
    },
}

/// What the label party needs to evaluate and report without its partners.
pub struct PendingEvaluation {
    /// The training rows, as indices into the rows that take part.
    pub train: Vec<usize>,
    /// The held-out rows, indexed in the same way.
    pub test: Vec<usize>,
    /// The scores of the held-out rows, and then of the training rows if those were scored.
    pub joint: Scored,
    /// Whether those are only the midpoints of their bands.
    pub is_bands_only: bool,
    /// Whether `scores.csv` has been written already, as it was in format 1.
    pub has_scores_file: bool,
    /// The held-out scores without each partner, under `partner_worth`.
    pub without: Vec<Without>,
    pub training: Training,
    pub selection: Option<Selection>,
    pub warnings: Vec<String>,
    pub tables: TrainingTables,
}

/// The held-out rows' scores under the model that lacks one partner.
#[derive(Clone)]
pub struct Without {
    pub partner: String,
    /// The scores, or `None` if the other partners give no joint model.
    pub scored: Option<Scored>,
}

/// Hashes byte strings with their lengths. No name or layout of a Rust type enters it.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let absorb =
        |hash: Sha256, part: &[u8]| hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), absorb).finalize().into()
}

//! What a party keeps of an unfinished `train`, and how it knows that this still fits.

use sha2::{Digest as _, Sha256};
use verfed_net::RunId;
use verfed_protocols::journal::Step;

use crate::job::Setting;
use crate::outcome::{Selection, Training};
use crate::report::TrainingTables;

pub struct Checkpoint {
    pub identity: Identity,
    /// The common rows, as indices into the rows that take part, in the agreed order.
    pub common: Vec<usize>,
    pub saved: Saved,
}

/// Which run a checkpoint is of.
pub struct Identity {
    /// The run that began it, which also names the model.
    pub run: RunId,
    pub settings: Vec<Setting>,
    /// Of the ids that take part, their released labels and their marks: all that fixes the split.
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Digest {
    Canonical([u8; 32]),
    /// Worked out as format 1 did it.
    Format1([u8; 32]),
}

/// How far the run came.
pub enum Saved {
    Rows,
    /// The steps of a fit, and the digest of the encoded columns that they were taken on.
    Fit {
        columns: Digest,
        steps: Vec<Step>,
    },
    /// Every party has its model, and the label party has yet to evaluate it.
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
    /// Indices into the rows that take part.
    pub train: Vec<usize>,
    pub test: Vec<usize>,
    /// The probabilities of the held-out rows.
    pub joint: Vec<f64>,
    pub training: Training,
    pub selection: Option<Selection>,
    pub warnings: Vec<String>,
    pub tables: TrainingTables,
}

/// Hashes byte strings with their lengths. No name or layout of a Rust type enters it.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let absorb =
        |hash: Sha256, part: &[u8]| hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), absorb).finalize().into()
}

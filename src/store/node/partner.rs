//! What a node keeps for one partner: its models, its recent runs and its counts.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verfed_core::{Error, Result};
use verfed_data::trained::Model;

use super::files::{entries, is_id, make_folder, name_of, read, write, write_bytes};
use crate::clock::timestamp;
use crate::store::model;
use crate::store::quota::QuotaFile;

/// The number of runs whose folders are kept, besides those in use. An alignment's is as large as the table.
const KEPT_RUNS: usize = 20;

/// One partner's folder. No other partner's proposal can reach into it.
#[derive(Clone)]
pub struct PartnerStore(pub(super) PathBuf);

/// The facts about a model that `verfed node models` lists, as `about.json` has them.
#[derive(Deserialize, Serialize)]
pub struct About {
    pub trained: String,
    pub dataset: String,
    pub kind: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModelState {
    Unknown,
    Available,
    Revoked,
}

impl PartnerStore {
    pub fn quota_file(&self, dataset: &str) -> PathBuf {
        self.0.join(format!("rows-{dataset}.quota"))
    }

    /// Returns the file of a data set's keyed list, for alignment or for a service.
    pub fn list_file(&self, purpose: &str, dataset: &str) -> PathBuf {
        self.0.join(format!("{purpose}-{dataset}.list"))
    }

    pub fn sums_file(&self) -> PathBuf {
        self.0.join("noisy.sums")
    }

    pub fn query_log(&self) -> PathBuf {
        self.0.join("queries.csv")
    }

    /// Opens the count of its runs.
    pub fn runs_quota(&self) -> Result<QuotaFile> {
        make_folder(&self.0)?;
        QuotaFile::open(&self.0.join("runs.quota"))
    }

    pub fn run_folder(&self, key: &str) -> PathBuf {
        self.0.join("runs").join(key)
    }

    /// Removes the folders of its older runs, apart from those `in_use`.
    pub fn prune_runs(&self, in_use: &[&Path]) {
        let mut folders = entries(&self.0.join("runs"));
        folders.retain(|folder| !in_use.contains(&folder.as_path()));
        folders.sort_by_cached_key(|folder| folder.metadata().and_then(|folder| folder.modified()).ok());
        for folder in folders.iter().rev().skip(KEPT_RUNS) {
            fs::remove_dir_all(folder).ok();
        }
    }

    /// Returns the folder that `--model` would name, for a model that is [available](Self::model_state).
    pub fn model_folder(&self, id: &str) -> PathBuf {
        self.0.join("models").join(id)
    }

    /// Returns whether a model is unknown, available or revoked. The id may be untrusted text.
    pub fn model_state(&self, id: &str) -> ModelState {
        match ["revoked", "about.json"].map(|file| is_id(id) && self.model_folder(id).join(file).exists()) {
            [true, _] => ModelState::Revoked,
            [_, true] => ModelState::Available,
            _ => ModelState::Unknown,
        }
    }

    /// Saves the node's part of a new model. A partner chooses the id, and cannot bring a revoked one back.
    pub fn keep_model(&self, model: &Model, dataset: &str) -> Result<()> {
        if self.model_state(&model.run) == ModelState::Revoked {
            return Err(Error::own("this model has been revoked").by_rule("revoke"));
        }
        let (folder, kind) =
            (self.model_folder(&model.run), verfed_core::format::keyword(&model.predictor.kind()));
        write_bytes(&folder.join(&model.party).join(model::FILE), model::text(model).as_bytes())?;
        write(&folder.join("about.json"), &About { trained: timestamp(), dataset: dataset.into(), kind })
    }

    /// Moves the node's tables and report of a finished training to its model, where they outlast the run's
    /// folder.
    pub fn keep_results(&self, id: &str, results: &Path) {
        fs::remove_file(results.join(model::FILE)).ok();
        fs::rename(results, self.model_folder(id).join("results")).ok();
    }

    /// Lists its models, by id.
    pub fn models(&self) -> Result<Vec<(String, About)>> {
        let about = |folder: PathBuf| {
            read(&folder.join("about.json")).transpose().map(|about| Ok((name_of(&folder), about?)))
        };
        entries(&self.0.join("models")).into_iter().filter_map(about).collect()
    }

    pub fn revoke(&self, id: &str) -> Result<()> {
        write(&self.model_folder(id).join("revoked"), &timestamp())
    }
}

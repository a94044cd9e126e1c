//! An outcome and its parts, as `run.json` has them.

use std::path::PathBuf;

use serde::Serialize;
use verfed_core::{Correction, Epsilon, Mechanism, PrivacySettings};
use verfed_data::bands::BandFigures;
use verfed_data::model::ModelKind;
use verfed_protocols::context::{Ciphertexts, Stage};

use super::assessment::Assessment;
use super::comparison::{Comparison, PartnerWorth};
use super::finding::Finding;
use super::sweep::SweepPoint;
use crate::job::Command;

/// The format of `run.json`.
pub const FORMAT: u32 = 1;

/// The record of one party's run. It prints as a short summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    pub(crate) format: u32,
    pub(crate) version: &'static str,
    pub(crate) command: Command,
    /// The party's name.
    pub party: String,
    /// The folder that holds its files.
    #[serde(skip)]
    pub folder: PathBuf,
    pub(crate) simulated: bool,
    /// Whether the link broke after this party's commit, so that the coordinator may not know of that.
    #[serde(skip)]
    pub(crate) is_unconfirmed: bool,
    pub(crate) run: Option<String>,
    pub(crate) agreement: String,
    pub(crate) engine: &'static str,
    /// The numbers of rows that it had and used.
    pub rows: Rows,
    /// The standard deviation of the noise in `rows.common`, after a private count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count_noise: Option<f64>,
    pub(crate) bytes: Bytes,
    pub(crate) rounds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ciphertexts: Option<CiphertextSize>,
    pub(crate) seconds: Seconds,
    pub(crate) stages: Vec<Stage>,
    /// The metrics on held-out rows, at the label party, for labels of two classes. [`Outcome::metric`] has
    /// those of any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Comparison>,
    #[serde(rename = "metrics", skip_serializing_if = "Option::is_none")]
    pub(crate) assessment: Option<Box<Assessment>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) partners: Vec<PartnerWorth>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) bands: Vec<BandFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) training: Option<Training>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expected_bytes: Option<Forecast>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) privacy: Option<Privacy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) features: Option<Selection>,
    /// The largest stability index that `drift` found: of this party's features and, at the label party, of
    /// the score and its partners' features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stability_index: Option<f64>,
    #[serde(skip)]
    pub(crate) sweep: Vec<SweepPoint>,
    #[serde(skip)]
    pub(crate) audit: Vec<Finding>,
    pub(crate) disclosures: Vec<String>,
    /// The warnings that the run gave this party.
    pub warnings: Vec<String>,
}

/// The numbers of rows in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rows {
    /// The rows in this party's file.
    pub own: usize,
    /// The rows that all parties have or, after `serve`, the rows that were scored.
    pub common: usize,
    /// The common rows that the model was trained on.
    pub train: usize,
    /// The common rows that were held out.
    pub test: usize,
}

/// A party's traffic.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Bytes {
    pub sent: u64,
    pub received: u64,
}

/// The measured size of the ciphertexts that a party made of its own values.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CiphertextSize {
    pub count: usize,
    /// The mean size of one.
    pub bytes_each: usize,
    /// Their bytes over those of the values that they hold, at eight bytes a value.
    pub expansion: f64,
}

/// A run's duration, and how it was spent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    pub total: f64,
    pub compute: f64,
    pub crypto: f64,
    pub network: f64,
}

/// The course of a fit.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    pub kind: ModelKind,
    pub passes: usize,
    /// Whether L-BFGS converged. It is `None` for SGD, whose passes are epochs, and for trees.
    pub converged: Option<bool>,
    /// The objective after each pass.
    pub loss: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub validation_loss: Vec<f64>,
}

/// The expected bytes of traffic, both ways together, if each partner's table is like this party's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Forecast {
    pub align: u64,
    pub pass: u64,
    /// The kind of model. For a forest, a pass is a tree.
    #[serde(skip)]
    pub kind: ModelKind,
}

/// The label privacy of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Privacy {
    pub label_epsilon: f64,
    pub mechanism: Mechanism,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_delta: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flip_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// The most that any row has spent, this run included, which only the label party knows. There is no such
    /// bound if every feature party has had true labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<f64>,
    /// The δ of that total, if noise on sums is part of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent_delta: Option<f64>,
    /// The partners, of this job or another, that have had results from true labels. Only the label party
    /// knows them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_guarantee_towards: Vec<String>,
    /// Whether the ledger was started anew, so that it knows only of the runs since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ledger_restarted: bool,
}

/// The numbers of candidate and kept columns that this party knows of.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Selection {
    pub candidates: usize,
    pub kept: usize,
}

impl Outcome {
    /// Returns a held-out figure of a joint model for numbers, times or several classes, by its key in
    /// `run.json`, such as `"rmse"`.
    pub fn metric(&self, key: &str) -> Option<f64> {
        self.assessment
            .as_ref()?
            .held_out
            .joint
            .figures
            .iter()
            .find(|figure| figure.0.key == key)
            .map(|figure| figure.1)
    }
}

impl Rows {
    /// Returns the counts of a command that does not split its rows.
    pub(crate) fn unsplit(own: usize, common: usize) -> Self {
        Self { own, common, ..Self::default() }
    }

    pub(crate) fn of_split(own: usize, train: usize, test: usize) -> Self {
        Self { own, common: train + test, train, test }
    }
}

impl CiphertextSize {
    /// Returns `None` if nothing was encrypted.
    pub fn of(Ciphertexts { count, bytes, values }: Ciphertexts) -> Option<Self> {
        Some(Self {
            count,
            bytes_each: bytes.checked_div(count)?,
            expansion: bytes as f64 / (8 * values) as f64,
        })
    }
}

impl Privacy {
    /// Creates the summary that every party knows, without the ledger's figures.
    pub fn new(epsilon: Epsilon, settings: &PrivacySettings) -> Self {
        Self {
            label_epsilon: epsilon.get(),
            mechanism: settings.mechanism,
            label_delta: settings.gaussian().map(|budget| budget.delta),
            flip_rate: settings.flip_epsilon().map(Epsilon::flip_rate),
            correction: settings.flip_epsilon().map(|_| settings.correction),
            spent: None,
            spent_delta: None,
            no_guarantee_towards: Vec::new(),
            ledger_restarted: false,
        }
    }

    /// Describes the runs that `spent` counts.
    pub fn period(&self) -> &'static str {
        if self.ledger_restarted { "since the ledger was started anew" } else { "in all" }
    }

    /// Says towards whom earlier runs leave no guarantee, if there is anyone.
    pub fn exception(&self) -> Option<String> {
        let partners = self.no_guarantee_towards.join(" and ");
        (!partners.is_empty())
            .then(|| format!("no guarantee towards {partners}, with whom earlier runs used true labels"))
    }
}

//! An audit's findings, and their descriptions.

use std::fmt::{self, Display};

use serde::Serialize;
use verfed_core::Epsilon;
use verfed_core::format::keyword;
use verfed_data::model::ModelKind;

use crate::job::{OptimizerName, ProtocolName};

/// One inference, by one party, under one protocol.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub scenario: Scenario,
    pub observer: String,
    pub inference: Inference,
    pub status: Status,
    /// The number of rows that were guessed at.
    pub rows: usize,
    /// The share that the inference finds: of the rarer labels, among as many rows as have one; of the
    /// variance of columns; of rows; or of the training rows, at 1% false positives.
    pub found: Option<f64>,
    /// The share that the observer finds from its final model alone.
    pub anyway: Option<f64>,
    /// The share of labels that are right, or of rows with every value right.
    pub recovered: Option<f64>,
    /// The share that a guess without the observer's view gets right.
    pub baseline: f64,
    /// The AUC of a ranking of labels; one half is chance.
    pub auc: Option<f64>,
    /// The share of the columns' variance that the guess explains.
    pub explained: Option<f64>,
    /// The largest share of residual signs that can be right under label privacy: `e^ε/(1 + e^ε)`.
    pub bound: Option<f64>,
}

/// The settings of one training run in an audit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scenario {
    pub kind: ModelKind,
    /// The protocol, which is shown only for a logistic model.
    pub protocol: ProtocolName,
    pub optimizer: OptimizerName,
    pub epsilon: Option<Epsilon>,
    /// Whether these are the job's own settings.
    pub this_job: bool,
}

/// What an observer tries to infer, and from what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Inference {
    LabelsFromResidualSigns,
    LabelsFromBatchGradients,
    LabelsFromSums,
    LabelsFromGradients,
    LabelsFromWoe,
    LabelsFromOwnScores,
    ColumnsFromGradients,
    FeaturesFromTrainingScores,
    FeaturesFromHeldOutScores,
    LabelsFromNodes,
    BinsFromHistograms,
    LeavesFromScores,
    MembershipFromLoss,
    MembershipFromShadowModels,
}

/// Whether an inference was measured, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Measured,
    /// The observer's view does not hold what the inference needs.
    NotOffered,
    /// The view holds it, in a form that the audit has no inference for.
    NotTried,
}

impl Finding {
    /// Creates a finding with no measurements, whose status is `NotOffered`.
    pub fn new(scenario: Scenario, observer: &str, inference: Inference, rows: usize, baseline: f64) -> Self {
        let (observer, status) = (observer.into(), Status::NotOffered);
        Self {
            scenario,
            observer,
            inference,
            status,
            rows,
            found: None,
            anyway: None,
            recovered: None,
            baseline,
            auc: None,
            explained: None,
            bound: None,
        }
    }

    /// Returns whether the observer's view holds what the inference needs.
    pub fn is_exposed(&self) -> bool {
        self.status != Status::NotOffered
    }

    /// Returns what the protocol adds to what the final model gives.
    pub fn excess(&self) -> Option<f64> {
        Some(self.found? - self.anyway?)
    }

    /// Returns whether reports show it. They leave out the inference that the others are compared with, and
    /// any that another protocol than the job's does not offer.
    pub fn is_shown(&self) -> bool {
        self.inference != Inference::LabelsFromOwnScores && (self.scenario.this_job || self.is_exposed())
    }

    /// Describes the excess in a few words.
    pub fn verdict(&self) -> String {
        if let Some((auc, found)) = self.auc.zip(self.found).filter(|_| self.inference.is_of_membership()) {
            return format!("AUC {auc:.2}, {:.1}%", 100.0 * found);
        }
        match (self.excess(), self.status) {
            (Some(excess), _) => format!("{:+.1} points", 100.0 * excess),
            (_, Status::NotTried) => "exposed; not tried".into(),
            _ => "never sent".into(),
        }
    }
}

impl Scenario {
    /// Returns whether the two differ at most in their ε.
    pub fn is_like(self, other: Self) -> bool {
        (self.kind, self.protocol, self.optimizer) == (other.kind, other.protocol, other.optimizer)
    }
}

impl Status {
    pub fn of(offered: bool, tried: bool) -> Self {
        match (offered, tried) {
            (false, _) => Self::NotOffered,
            (true, false) => Self::NotTried,
            (true, true) => Self::Measured,
        }
    }
}

impl Inference {
    pub fn description(self) -> &'static str {
        match self {
            Self::LabelsFromResidualSigns => "labels from residual signs",
            Self::LabelsFromBatchGradients => "labels from mini-batch gradients",
            Self::LabelsFromSums => "labels from sums over rows",
            Self::LabelsFromGradients => "labels from all its gradients",
            Self::LabelsFromWoe => "labels from the WOE of its bins",
            Self::ColumnsFromGradients => "a column from its gradients",
            Self::LabelsFromOwnScores => "labels from its own scores",
            Self::FeaturesFromTrainingScores => "features from training scores",
            Self::FeaturesFromHeldOutScores => "listed rows from held-out scores",
            Self::LabelsFromNodes => "labels from shared nodes",
            Self::BinsFromHistograms => "bins from histograms",
            Self::LeavesFromScores => "leaves from held-out scores",
            Self::MembershipFromLoss => "membership from the loss",
            Self::MembershipFromShadowModels => "membership from shadow models",
        }
    }

    pub fn is_of_labels(self) -> bool {
        keyword(&self).starts_with("labels-")
    }

    pub fn is_of_membership(self) -> bool {
        matches!(self, Self::MembershipFromLoss | Self::MembershipFromShadowModels)
    }
}

impl Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ModelKind::Logistic => write!(f, "{}, {}", keyword(&self.protocol), keyword(&self.optimizer))?,
            ModelKind::Boost => write!(f, "{} trees", keyword(&self.protocol))?,
            kind => write!(f, "{}, {}", keyword(&self.protocol), keyword(&kind))?,
        }
        if let Some(epsilon) = self.epsilon {
            write!(f, ", ε = {}", epsilon.get())?;
        }
        if self.this_job { write!(f, " (this job)") } else { Ok(()) }
    }
}

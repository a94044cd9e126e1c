//! The metrics of a run, as `run.json` has them.

use serde::Serialize;
use verfed_core::format::count;
use verfed_data::gain::Gain;
use verfed_data::metrics::Metrics;
use verfed_data::target::Target;

/// The rate of positives below which accuracy says little, and precision leads.
const RARE: f64 = 0.05;

/// The joint model beside the label party's own. The difference is what the partnership is worth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The metrics of the joint model.
    pub joint: Metrics,
    /// The metrics of a model on the label party's columns alone.
    pub alone: Metrics,
    /// The joint model's gain in AUC, with its confidence interval.
    pub gain: Gain,
    /// The number of positives among the rows that were measured.
    pub positives: usize,
    pub(crate) rows: usize,
    /// The share of their weight that is positive.
    #[serde(skip)]
    rate: f64,
    /// The same on the training rows, if they were scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) train: Option<Pair>,
    /// The same on matched and unmatched rows together, of which the fallback scores the second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) whole_book: Option<Pair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<OtherScore>,
    /// The second model of `evaluate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) other: Option<OtherScore>,
}

/// The joint model beside the label party's own, on some rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pair {
    pub joint: Metrics,
    pub alone: Metrics,
    pub gain: Gain,
    pub positives: usize,
    pub rows: usize,
    #[serde(skip)]
    pub rate: f64,
}

/// Another score, on the measured rows that have one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct OtherScore {
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The joint model's AUC on the same rows, and its gain there.
    pub joint_auc: f64,
    pub gain: Gain,
    pub rows: usize,
}

/// What one of several partners adds to the others.
#[derive(Clone, Debug, Serialize)]
pub struct PartnerWorth {
    pub party: String,
    pub auc_without: f64,
    /// The joint model's gain over the one without it.
    pub gain: Gain,
}

impl Pair {
    /// Compares both models' probabilities for the same rows. Returns `None` unless both classes are present.
    pub fn of(joint: &[f64], alone: &[f64], labels: &Target) -> Option<Self> {
        Some(Self {
            joint: Metrics::of(joint, labels)?,
            alone: Metrics::of(alone, labels)?,
            gain: Gain::of(joint, alone, labels),
            positives: labels.classes().iter().filter(|&&label| label).count(),
            rows: labels.rows(),
            rate: labels.mean(|row| labels.value(row)),
        })
    }
}

impl OtherScore {
    /// Words the gain, with the rows that it was measured on unless those are `all`.
    pub fn result(&self, all: usize) -> String {
        let Self { gain, joint_auc, rows, .. } = self;
        if *rows == all {
            gain.to_string()
        } else {
            format!(
                "{gain}, on the {} that have one, where the joint AUC is {joint_auc:.4}",
                count(*rows, "row")
            )
        }
    }
}

impl Comparison {
    pub(crate) fn new(Pair { joint, alone, gain, positives, rows, rate }: Pair) -> Self {
        Self {
            joint,
            alone,
            gain,
            positives,
            rows,
            rate,
            train: None,
            whole_book: None,
            baseline: None,
            other: None,
        }
    }

    pub(crate) fn base_rate(&self) -> f64 {
        self.rate
    }

    pub(crate) fn is_rare(&self) -> bool {
        self.base_rate() < RARE
    }
}

//! The `[privacy]` table.

use serde::{Deserialize, Serialize};

use crate::concentrated::Concentrated;
use crate::ranges;

const DEFAULT_DELTA: f64 = 1e-6;

/// The settings for differential privacy of the labels.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrivacySettings {
    /// The budget of one run. Without one, labels are used as they are.
    pub label_epsilon: Option<Epsilon>,
    pub mechanism: Mechanism,
    #[serde(deserialize_with = "ranges::delta")]
    pub label_delta: Option<f64>,
    pub correction: Correction,
    /// The most budget that all runs together may spend on one person.
    #[serde(deserialize_with = "ranges::positive")]
    pub max_epsilon: Option<f64>,
}

/// The way in which labels are protected, as `mechanism` names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mechanism {
    /// Randomised response on each label.
    #[default]
    Flip,
    /// Gaussian noise on the sums by which labels enter a logistic model.
    Sums,
}

/// The budget of one draw.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Epsilon(f64);

/// The way in which a fit allows for flipped labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Correction {
    /// Fits the likelihood of the flipped labels.
    #[default]
    Likelihood,
    /// Takes the flipped labels as true, and then maps each probability back.
    Calibrate,
    None,
}

impl PrivacySettings {
    /// Returns ε, if labels are flipped and this is the correction for it.
    pub fn corrected_by(&self, correction: Correction) -> Option<Epsilon> {
        self.flip_epsilon().filter(|_| self.correction == correction)
    }

    /// Returns ε, if labels are flipped.
    pub fn flip_epsilon(&self) -> Option<Epsilon> {
        self.label_epsilon.filter(|_| self.mechanism == Mechanism::Flip)
    }

    /// Returns the budget, if sums get Gaussian noise.
    pub fn gaussian(&self) -> Option<Concentrated> {
        let epsilon = self.label_epsilon.filter(|_| self.mechanism == Mechanism::Sums)?;
        Some(Concentrated::within(epsilon.get(), self.label_delta.unwrap_or(DEFAULT_DELTA)))
    }
}

impl std::str::FromStr for Mechanism {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known =
            [Self::Flip, Self::Sums].into_iter().find(|mechanism| crate::format::keyword(mechanism) == name);
        known.ok_or("a mechanism is `flip` or `sums`")
    }
}

impl Epsilon {
    pub const ONE: Self = Self(1.0);

    pub fn get(self) -> f64 {
        self.0
    }

    /// Returns `p`, the chance that a label is flipped.
    pub fn flip_rate(self) -> f64 {
        1.0 / (1.0 + self.0.exp())
    }

    /// Returns `1 − 2p`, the share of a difference in probability that survives the flipping.
    pub fn signal(self) -> f64 {
        (self.0 / 2.0).tanh()
    }
}

impl TryFrom<f64> for Epsilon {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.01..=20.0).contains(&value).then_some(Self(value)).ok_or("epsilon must be from 0.01 to 20")
    }
}

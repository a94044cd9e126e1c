//! What a model predicts, and how its score becomes that prediction.

use verfed_core::PrivacySettings;

use crate::objective::{Objective, sigmoid};

/// The kind of outcome that a model is for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Family {
    #[default]
    Logistic,
    OneVsRest,
    Linear,
    Poisson,
    /// The variance is the mean to this power.
    Tweedie(f64),
    Survival,
}

/// A model's family, with what else turns its scores into predictions.
#[derive(Clone, PartialEq)]
pub struct Response {
    pub family: Family,
    /// The outcome that a score of 1 stands for in the linear family. It is 1 in any other.
    pub unit: f64,
    /// The names of the classes under one-vs-rest, which only the label party has.
    pub classes: Vec<String>,
    /// Whether the model's last input is an exposure, which multiplies the prediction.
    pub has_exposure: bool,
}

impl Family {
    /// Returns its name in a job.
    pub fn name(self) -> &'static str {
        match self {
            Self::Logistic => "logistic",
            Self::OneVsRest => "one-vs-rest",
            Self::Linear => "linear",
            Self::Poisson => "poisson",
            Self::Tweedie(_) => "tweedie",
            Self::Survival => "survival",
        }
    }

    /// Returns the objective that a fit minimises, for labels that are released under these settings.
    pub fn objective(self, privacy: &PrivacySettings) -> Objective {
        match self {
            Self::Logistic | Self::OneVsRest => Objective::logistic(privacy),
            Self::Linear => Objective::Linear,
            Self::Poisson => Objective::Poisson,
            Self::Tweedie(power) => Objective::Tweedie(power),
            Self::Survival => Objective::Survival,
        }
    }

    /// Returns whether its label is a number, and not a class or an event.
    pub fn has_numbers(self) -> bool {
        matches!(self, Self::Linear | Self::Poisson | Self::Tweedie(_))
    }

    /// Returns the name of its prediction in `scores.csv` and in a reply.
    pub fn prediction_name(self) -> &'static str {
        match self {
            Self::Logistic => "probability",
            Self::OneVsRest => "class",
            Self::Survival => "relative_hazard",
            Self::Linear | Self::Poisson | Self::Tweedie(_) => "prediction",
        }
    }
}

impl Response {
    /// Turns a score into a prediction, for an exposure of 1.
    pub fn predict(&self, score: f64) -> f64 {
        match self.family {
            Family::Logistic | Family::OneVsRest => sigmoid(score),
            Family::Linear => self.unit * score,
            Family::Poisson | Family::Tweedie(_) | Family::Survival => score.exp().min(f64::MAX),
        }
    }
}

impl Default for Response {
    fn default() -> Self {
        Self { family: Family::Logistic, unit: 1.0, classes: Vec::new(), has_exposure: false }
    }
}

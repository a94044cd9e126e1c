//! One party's part of a trained model.

use serde::{Deserialize, Serialize};
use verfed_core::{Epsilon, Error, Result};

use crate::encoding::{self, Feature};
use crate::forest::Forest;
use crate::objective::{Objective, calibrated};
use crate::scorecard::Scorecard;
use crate::table::{Column, Schema};

/// The coarsest default `score_step`, which moves a probability by at most 0.002.
pub const USUAL_STEP: f64 = 1.0 / 64.0;

/// Everything that a party needs to compute its part of a row's score.
#[derive(Clone)]
pub struct Predictor {
    /// How the column of each of its inputs is read.
    pub schema: Vec<Schema>,
    pub features: Vec<Feature>,
    /// The ε whose flipping a probability must be corrected for, after a naive fit.
    pub calibration: Option<Epsilon>,
    pub part: Part,
}

/// The kinds of model, as `model.kind` names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelKind {
    Logistic,
    Boost,
}

/// One party's fitted numbers, for each kind of model.
#[derive(Clone)]
pub enum Part {
    Logistic(Linear),
    Boost(Forest),
}

/// One party's part of a linear model.
#[derive(Clone, Default)]
pub struct Linear {
    pub intercept: f64,
    /// The weight of each encoded column of each feature, in order.
    pub weights: Vec<f64>,
    /// The crossed features that this party has a factor of.
    pub crosses: Vec<InteractionTerm>,
    pub scorecard: Option<Scorecard>,
    /// The step that a feature party rounds its parts to, unless it sets `score_step`.
    pub score_step: Option<f64>,
    /// The result of a feature party's test, in training, of whether its parts reveal a column.
    pub parts_test: Option<PartsTest>,
    /// The norm that a row of encoded columns is clipped to, if training clipped them.
    pub row_norm: Option<f64>,
}

/// The result of the guard on scores, which tests whether a party's parts reveal one of its columns.
#[derive(Clone)]
pub struct PartsTest {
    /// What the parts were rounded to.
    pub step: f64,
    /// The column that the parts reveal, if there is one.
    pub spelt_out: Option<String>,
}

/// One party's side of a crossed feature, which is the product of two parties' columns.
#[derive(Clone)]
pub struct InteractionTerm {
    /// The term's name, such as `bank.age × shop.spend`.
    pub name: String,
    pub partner: String,
    /// This party's column in the product.
    pub factor: Feature,
    pub weight: f64,
}

impl Predictor {
    /// Lists the columns that scoring reads: the features, and then the factors of crosses.
    pub fn inputs(&self) -> impl Iterator<Item = &Feature> {
        self.features.iter().chain(self.part.crosses().iter().map(|cross| &cross.factor))
    }

    /// Turns log odds into a probability, corrected for flipped labels if the fit needs that.
    pub fn probability(&self, log_odds: f64) -> f64 {
        let probability = self.part.objective().inverse_link(log_odds);
        self.calibration.map_or(probability, |epsilon| calibrated(probability, epsilon))
    }

    /// Undoes [`probability`](Self::probability).
    pub fn log_odds(&self, probability: f64) -> f64 {
        let fitted = self
            .calibration
            .map_or(probability, |epsilon| epsilon.flip_rate() + epsilon.signal() * probability);
        (fitted / (1.0 - fitted)).ln()
    }

    /// Returns the step that a feature party rounds its parts to, given its own `score_step`.
    pub fn score_step(&self, setting: Option<f64>) -> f64 {
        let default = match &self.part {
            Part::Logistic(linear) => linear.score_step,
            Part::Boost(_) => Some(USUAL_STEP),
        };
        setting.or(default).unwrap_or(0.0)
    }

    /// Computes the probabilities of a model that is all at one party.
    pub fn local_probabilities(&self, columns: &[&Column], rows: &[usize]) -> Result<Vec<f64>> {
        let log_odds = match &self.part {
            Part::Logistic(linear) => linear.parts(&self.features, columns, rows),
            Part::Boost(forest) => {
                let chunks = rows
                    .chunks(forest.rows_at_once())
                    .map(|rows| forest.log_odds(&forest.closed(columns, rows)));
                let damaged = || Error::own("the model is damaged: a tree's splits do not lead to one leaf");
                chunks.collect::<Option<Vec<_>>>().ok_or_else(damaged)?.concat()
            }
        };
        Ok(log_odds.into_iter().map(|score| self.probability(score)).collect())
    }

    pub(crate) fn is_sound(&self) -> bool {
        let inputs = self.inputs().map(|input| (&input.name, input.bins.kind()));
        inputs.eq(self.schema.iter().map(|schema| (&schema.name, schema.kind())))
            && self.inputs().all(Feature::is_sound)
            && self.part.fits(&self.features)
    }
}

impl Part {
    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Logistic(_) => ModelKind::Logistic,
            Self::Boost(_) => ModelKind::Boost,
        }
    }

    /// Returns the objective whose link turns this model's scores into predictions.
    pub fn objective(&self) -> Objective {
        match self {
            Self::Logistic(_) | Self::Boost(_) => Objective::Logistic,
        }
    }

    /// Returns the forest, if this is a part of sealed trees.
    pub fn sealed_forest(&self) -> Option<&Forest> {
        if let Self::Boost(forest @ Forest { sealed: Some(_), .. }) = self { Some(forest) } else { None }
    }

    pub fn crosses(&self) -> &[InteractionTerm] {
        if let Self::Logistic(linear) = self { &linear.crosses } else { &[] }
    }

    fn fits(&self, features: &[Feature]) -> bool {
        match self {
            Self::Logistic(Linear { weights, crosses, scorecard, .. }) => {
                weights.len() == features.iter().map(|feature| feature.columns().len()).sum::<usize>()
                    && crosses.iter().all(|cross| cross.factor.columns().len() == 1)
                    && scorecard.iter().all(|scorecard| scorecard.fits(features))
            }
            Self::Boost(forest) => forest.fits(features),
        }
    }
}

impl Linear {
    /// Computes this party's part of the given rows' scores, without crosses. `columns` holds each feature's
    /// values.
    pub fn parts(&self, features: &[Feature], columns: &[&Column], rows: &[usize]) -> Vec<f64> {
        let factors = self.row_norm.map(|norm| encoding::clip_factors(features, columns, rows, norm));
        let factors = factors.into_iter().flatten().chain(std::iter::repeat(1.0));
        let sums = encoding::weighted_sums(features, columns, &self.weights, rows);
        sums.into_iter().zip(factors).map(|(sum, factor)| sum * factor + self.intercept).collect()
    }
}

//! One party's part of a trained model.

use serde::{Deserialize, Serialize};
use verfed_core::Epsilon;

use crate::encoding::{self, Feature};
use crate::forest::Forest;
use crate::objective::calibrated;
use crate::response::{Family, Response};
use crate::scorecard::Scorecard;
use crate::table::{Column, ColumnKind, Schema};

/// The coarsest default `score_step`, which moves a probability by at most 0.002.
pub const USUAL_STEP: f64 = 1.0 / 64.0;

/// Everything that a party needs to compute its part of a row's score.
#[derive(Clone)]
pub struct Predictor {
    /// How the column of each of its inputs is read, and last that of the exposure if it has one.
    pub schema: Vec<Schema>,
    pub features: Vec<Feature>,
    /// The ε whose flipping a probability must be corrected for, after a naive fit.
    pub calibration: Option<Epsilon>,
    pub response: Response,
    pub part: Part,
}

/// The kinds of model, as `model.kind` names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    Logistic,
    OneVsRest,
    Linear,
    Poisson,
    Tweedie,
    Survival,
    Boost,
}

/// One party's fitted numbers, for each kind of model.
#[derive(Clone)]
pub enum Part {
    Linear(Linear),
    /// A model for each class, all on the same features and crosses.
    OneVsRest(Vec<Linear>),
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

    pub fn kind(&self) -> ModelKind {
        if matches!(self.part, Part::Boost(_)) {
            ModelKind::Boost
        } else {
            ModelKind::of_linear(self.response.family)
        }
    }

    /// Returns the schema of its exposure, if it has one.
    pub fn exposure(&self) -> Option<&Schema> {
        self.schema.last().filter(|_| self.response.has_exposure)
    }

    /// Turns a score into a prediction for an exposure of 1, corrected for flipped labels if the fit needs
    /// that.
    pub fn predict(&self, score: f64) -> f64 {
        let prediction = self.response.predict(score);
        self.calibration.map_or(prediction, |epsilon| calibrated(prediction, epsilon))
    }

    /// Undoes [`predict`](Self::predict), for a probability.
    pub fn log_odds(&self, probability: f64) -> f64 {
        let fitted = self
            .calibration
            .map_or(probability, |epsilon| epsilon.flip_rate() + epsilon.signal() * probability);
        (fitted / (1.0 - fitted)).ln()
    }

    /// Returns the step that a feature party rounds its parts to, given its own `score_step`.
    pub fn score_step(&self, setting: Option<f64>) -> f64 {
        let default = self.part.linear_models().first().map_or(Some(USUAL_STEP), |linear| linear.score_step);
        setting.or(default).unwrap_or(0.0)
    }

    pub(crate) fn is_sound(&self) -> bool {
        let inputs = self.inputs().map(|input| (&input.name, input.bins.kind()));
        let inputs = inputs.chain(self.exposure().map(|schema| (&schema.name, ColumnKind::Number)));
        let classes = if let Part::OneVsRest(models) = &self.part { models.len() } else { 0 };
        (self.response.family == Family::OneVsRest) == (classes >= 2)
            && [0, classes].contains(&self.response.classes.len())
            && self.response.has_exposure == self.exposure().is_some()
            && inputs.eq(self.schema.iter().map(|schema| (&schema.name, schema.kind())))
            && self.inputs().all(Feature::is_sound)
            && self.part.fits(&self.features)
    }
}

impl ModelKind {
    /// Returns the kind of a linear model of this family.
    pub fn of_linear(family: Family) -> Self {
        match family {
            Family::Logistic => Self::Logistic,
            Family::OneVsRest => Self::OneVsRest,
            Family::Linear => Self::Linear,
            Family::Poisson => Self::Poisson,
            Family::Tweedie(_) => Self::Tweedie,
            Family::Survival => Self::Survival,
        }
    }
}

impl Part {
    /// Makes a part of one linear model, or of one for each class.
    pub fn of_linear(mut models: Vec<Linear>) -> Self {
        if models.len() == 1 { Self::Linear(models.remove(0)) } else { Self::OneVsRest(models) }
    }

    /// Lists its linear models: one, one for each class, or none for trees.
    pub fn linear_models(&self) -> &[Linear] {
        match self {
            Self::Linear(linear) => std::slice::from_ref(linear),
            Self::OneVsRest(models) => models,
            Self::Boost(_) => &[],
        }
    }

    /// Keeps the result of the guard on scores, with the first of its linear models.
    pub fn keep_parts_test(&mut self, test: Option<PartsTest>) {
        match self {
            Self::Linear(linear) => linear.parts_test = test,
            Self::OneVsRest(models) => models[0].parts_test = test,
            Self::Boost(_) => {}
        }
    }

    /// Returns the forest, if this is a part of sealed trees.
    pub fn sealed_forest(&self) -> Option<&Forest> {
        if let Self::Boost(forest @ Forest { sealed: Some(_), .. }) = self { Some(forest) } else { None }
    }

    pub fn crosses(&self) -> &[InteractionTerm] {
        self.linear_models().first().map_or(&[], |linear| &linear.crosses)
    }

    fn fits(&self, features: &[Feature]) -> bool {
        let fits = |Linear { weights, crosses, scorecard, .. }: &Linear| {
            weights.len() == features.iter().map(|feature| feature.columns().len()).sum::<usize>()
                && crosses
                    .iter()
                    .map(|cross| &cross.factor.name)
                    .eq(self.crosses().iter().map(|cross| &cross.factor.name))
                && crosses.iter().all(|cross| cross.factor.columns().len() == 1 && cross.factor.is_sound())
                && scorecard.iter().all(|scorecard| scorecard.fits(features))
        };
        if let Self::Boost(forest) = self {
            forest.fits(features)
        } else {
            self.linear_models().iter().all(fits)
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

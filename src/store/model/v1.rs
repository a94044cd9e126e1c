//! Format 1 of `model.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::store::convert::{Stored, stored};
use crate::{bins, embedding, forest, job, model, prepare, scorecard};

#[derive(Deserialize, Serialize)]
pub(super) struct Model {
    format: u32,
    run: String,
    party: String,
    parties: Vec<String>,
    embeddings: BTreeMap<String, Protection>,
    features: Vec<Feature>,
    calibration: Option<Epsilon>,
    #[serde(flatten)]
    part: Part,
    reference: Option<Reference>,
}

#[derive(Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub(super) struct Epsilon(job::Epsilon);

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(in crate::store) enum Part {
    Logistic(Linear),
    Boost(Forest),
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Encoding {
    Number(Standardised),
    Category(OneHot),
    Woe { values: Vec<f64>, scaling: Scaling },
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Bins {
    Ranges { cuts: Vec<f64>, special: Vec<f64> },
    Groups { groups: Vec<Vec<String>>, rest: usize, special: Vec<String> },
}

stored! {
    struct Protection for embedding::Protection { clip: f64, epsilon: Option<f64>, delta: Option<f64> }

    struct Feature for prepare::Feature {
        name: String,
        #[serde(flatten)]
        encoding: Encoding,
        bins: Bins,
        sizes: Vec<usize>,
    }

    struct Standardised for prepare::Standardised {
        fill: f64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        special: Vec<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        clip: Option<[f64; 2]>,
        #[serde(flatten)]
        scaling: Scaling,
    }

    struct OneHot for prepare::OneHot {
        levels: Vec<Level>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        other: Option<Scaling>,
    }

    struct Level for prepare::Level {
        name: String,
        #[serde(flatten)]
        scaling: Scaling,
    }

    struct Scaling for prepare::Scaling { centre: f64, scale: f64 }

    struct Linear for model::Linear {
        intercept: f64,
        weights: Vec<f64>,
        crosses: Vec<CrossTerm>,
        scorecard: Option<Scorecard>,
    }

    struct CrossTerm for model::CrossTerm { name: String, partner: String, factor: Feature, weight: f64 }

    struct Scorecard for scorecard::Scorecard { factor: f64, base: i64, points: Vec<Vec<i64>> }

    struct Forest for forest::Forest { bins: Vec<Bins>, base: f64, trees: Vec<Tree> }

    struct Tree for forest::Tree { leaves: usize, splits: Vec<Split>, values: Vec<f64> }

    struct Split for forest::Split { feature: usize, left: Vec<u8>, span: [usize; 3] }

    struct Reference for model::Reference {
        alone: Option<Part>,
        scores: Option<(Bins, Vec<usize>)>,
        tallies: Vec<(String, Tally)>,
    }

    struct Tally for bins::Tally { rows: Vec<f64>, positives: Vec<f64> }
}

impl Stored for Model {
    type Working = model::Model;

    fn of(model: &model::Model) -> Self {
        Self {
            format: 1,
            run: model.run.clone(),
            party: model.party.clone(),
            parties: model.parties.clone(),
            embeddings: Stored::of(&model.embeddings),
            features: Stored::of(&model.predictor.features),
            calibration: Stored::of(&model.predictor.calibration),
            part: Stored::of(&model.predictor.part),
            reference: Stored::of(&model.reference),
        }
    }

    fn open(self) -> model::Model {
        model::Model {
            run: self.run,
            party: self.party,
            parties: self.parties,
            embeddings: self.embeddings.open(),
            predictor: model::Predictor {
                features: self.features.open(),
                calibration: self.calibration.open(),
                part: self.part.open(),
            },
            reference: self.reference.open(),
        }
    }
}

impl TryFrom<f64> for Epsilon {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        value.try_into().map(Self)
    }
}

impl Stored for Epsilon {
    type Working = job::Epsilon;

    fn of(epsilon: &job::Epsilon) -> Self {
        Self(*epsilon)
    }

    fn open(self) -> job::Epsilon {
        self.0
    }
}

impl Stored for Part {
    type Working = model::Part;

    fn of(part: &model::Part) -> Self {
        match part {
            model::Part::Logistic(linear) => Self::Logistic(Stored::of(linear)),
            model::Part::Boost(forest) => Self::Boost(Stored::of(forest)),
        }
    }

    fn open(self) -> model::Part {
        match self {
            Self::Logistic(linear) => model::Part::Logistic(linear.open()),
            Self::Boost(forest) => model::Part::Boost(forest.open()),
        }
    }
}

impl Stored for Encoding {
    type Working = prepare::Encoding;

    fn of(encoding: &prepare::Encoding) -> Self {
        match encoding {
            prepare::Encoding::Number(number) => Self::Number(Stored::of(number)),
            prepare::Encoding::Category(category) => Self::Category(Stored::of(category)),
            prepare::Encoding::Woe { values, scaling } => {
                Self::Woe { values: values.clone(), scaling: Stored::of(scaling) }
            }
        }
    }

    fn open(self) -> prepare::Encoding {
        match self {
            Self::Number(number) => prepare::Encoding::Number(number.open()),
            Self::Category(category) => prepare::Encoding::Category(category.open()),
            Self::Woe { values, scaling } => prepare::Encoding::Woe { values, scaling: scaling.open() },
        }
    }
}

impl Stored for Bins {
    type Working = bins::Bins;

    fn of(bins: &bins::Bins) -> Self {
        match bins.clone() {
            bins::Bins::Ranges { cuts, special } => Self::Ranges { cuts, special },
            bins::Bins::Groups { groups, rest, special } => Self::Groups { groups, rest, special },
        }
    }

    fn open(self) -> bins::Bins {
        match self {
            Self::Ranges { cuts, special } => bins::Bins::Ranges { cuts, special },
            Self::Groups { groups, rest, special } => bins::Bins::Groups { groups, rest, special },
        }
    }
}

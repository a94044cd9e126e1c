//! Format 2 of `model.json`. It adds a checksum and each column's schema, and keeps the parts of format 1
//! that did not change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use verfed_data::table::{self, aggregate};
use verfed_data::trained;
use verfed_data::{bins, encoding, fallback, forest, model, response};

use super::v1::{BinCounts, EmbeddingPrivacy, Epsilon, Level, Scaling, Scorecard, Standardised, Tree};
use crate::store::convert::{Stored, stored};

#[derive(Deserialize, Serialize)]
pub(super) struct File {
    pub format: u32,
    pub checksum: String,
    #[serde(flatten)]
    pub model: Model,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(in crate::store) enum Part {
    Logistic(Linear),
    OneVsRest { by_class: Vec<Linear> },
    Linear(Linear),
    Poisson(Linear),
    Tweedie(Linear),
    Survival(Linear),
    Boost(Forest),
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::store) enum Family {
    Logistic,
    OneVsRest,
    Linear,
    Poisson,
    Tweedie(f64),
    Survival,
}

#[derive(Deserialize, Serialize)]
pub(in crate::store) struct Predictor {
    schema: Vec<Schema>,
    features: Vec<Feature>,
    calibration: Option<Epsilon>,
    /// What the model predicts. It is absent for the probability of a label of two classes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    response: Option<Response>,
    #[serde(flatten)]
    part: Part,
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
pub(in crate::store) enum Others {
    Pooled(Scaling),
    Average,
    Commonest,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Bins {
    Ranges { cuts: Vec<f64>, special: Vec<f64> },
    Groups { groups: Vec<Vec<String>>, rest: usize, has_pool: bool, special: Vec<String> },
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(in crate::store) enum Content {
    Number { decimal: Option<Decimal>, unit: Option<Unit>, range: Option<[f64; 2]>, typical: f64 },
    Category { levels: Vec<String>, are_complete: bool, new_share: f64 },
}

#[derive(Deserialize, Serialize)]
pub(in crate::store) enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Unit {
    Plain,
    Percent,
    Currency(char),
}

/// A window without its end, which is found again for each later file.
#[derive(Deserialize, Serialize)]
pub(in crate::store) struct Window {
    column: String,
    days: Option<u64>,
}

/// Sorted fingerprints, in hex.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(in crate::store) struct Fingerprints(Vec<u8>);

stored! {
    struct Model for trained::Model {
        run: String,
        party: String,
        parties: Vec<String>,
        simulated: bool,
        converged: Option<bool>,
        embeddings: BTreeMap<String, EmbeddingPrivacy>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        spelt_ids: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        aggregation: Option<Recipe>,
        #[serde(flatten)]
        predictor: Predictor,
        reference: Option<Reference>,
    }

    struct Response for response::Response { family: Family, unit: f64, classes: Vec<String>, has_exposure: bool }

    struct Schema for table::Schema {
        name: String,
        missing: Vec<String>,
        missing_share: f64,
        #[serde(flatten)]
        content: Content,
    }

    struct Feature for encoding::Feature {
        name: String,
        #[serde(flatten)]
        encoding: Encoding,
        bins: Bins,
        sizes: Vec<usize>,
    }

    struct OneHot for encoding::OneHot { levels: Vec<Level>, others: Others, has_reference: bool }

    struct Linear for model::Linear {
        intercept: f64,
        weights: Vec<f64>,
        crosses: Vec<InteractionTerm>,
        scorecard: Option<Scorecard>,
        score_step: Option<f64>,
        parts_test: Option<PartsTest>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        row_norm: Option<f64>,
    }

    struct PartsTest for model::PartsTest { step: f64, spelt_out: Option<String> }

    struct InteractionTerm for model::InteractionTerm {
        name: String,
        partner: String,
        factor: Feature,
        weight: f64,
    }

    struct Forest for forest::Forest {
        bins: Vec<Bins>,
        sizes: Vec<Vec<usize>>,
        base: f64,
        trees: Vec<Tree>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sealed: Option<Vec<PartnerSplits>>,
    }

    struct Fallback for fallback::Fallback { #[serde(flatten)] predictor: Predictor }

    struct Recipe for aggregate::Recipe { window: Option<Window>, sources: Vec<Source> }

    struct Source for aggregate::Source { schema: Schema, levels: Vec<String> }

    struct PartnerSplits for forest::PartnerSplits { partner: usize, splits: Vec<[usize; 3]> }

    struct Reference for trained::Reference {
        alone: Option<Predictor>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fallback: Option<Fallback>,
        scores: Option<(Bins, Vec<usize>)>,
        tallies: Vec<(String, BinCounts)>,
        training_rows: Fingerprints,
    }
}

impl Stored for Window {
    type Working = aggregate::Window;

    fn of(window: &aggregate::Window) -> Self {
        Self { column: window.column.clone(), days: window.days }
    }

    fn open(self) -> aggregate::Window {
        aggregate::Window { column: self.column, days: self.days, until: None }
    }
}

impl Stored for Predictor {
    type Working = model::Predictor;

    fn of(model::Predictor { schema, features, calibration, response, part }: &model::Predictor) -> Self {
        let kind = match Family::of(&response.family) {
            Family::Logistic | Family::OneVsRest => Part::Logistic,
            Family::Linear => Part::Linear,
            Family::Poisson => Part::Poisson,
            Family::Tweedie(_) => Part::Tweedie,
            Family::Survival => Part::Survival,
        };
        Self {
            schema: Stored::of(schema),
            features: Stored::of(features),
            calibration: Stored::of(calibration),
            response: (*response != Default::default()).then(|| Stored::of(response)),
            part: match part {
                model::Part::Linear(linear) => kind(Stored::of(linear)),
                model::Part::OneVsRest(models) => Part::OneVsRest { by_class: Stored::of(models) },
                model::Part::Boost(forest) => Part::Boost(Stored::of(forest)),
            },
        }
    }

    fn open(self) -> model::Predictor {
        model::Predictor {
            schema: self.schema.open(),
            features: self.features.open(),
            calibration: self.calibration.open(),
            response: self.response.open().unwrap_or_default(),
            part: match self.part {
                Part::Logistic(linear)
                | Part::Linear(linear)
                | Part::Poisson(linear)
                | Part::Tweedie(linear)
                | Part::Survival(linear) => model::Part::Linear(linear.open()),
                Part::OneVsRest { by_class } => model::Part::OneVsRest(by_class.open()),
                Part::Boost(forest) => model::Part::Boost(forest.open()),
            },
        }
    }
}

impl Stored for Family {
    type Working = response::Family;

    fn of(family: &response::Family) -> Self {
        match *family {
            response::Family::Logistic => Self::Logistic,
            response::Family::OneVsRest => Self::OneVsRest,
            response::Family::Linear => Self::Linear,
            response::Family::Poisson => Self::Poisson,
            response::Family::Tweedie(power) => Self::Tweedie(power),
            response::Family::Survival => Self::Survival,
        }
    }

    fn open(self) -> response::Family {
        match self {
            Self::Logistic => response::Family::Logistic,
            Self::OneVsRest => response::Family::OneVsRest,
            Self::Linear => response::Family::Linear,
            Self::Poisson => response::Family::Poisson,
            Self::Tweedie(power) => response::Family::Tweedie(power),
            Self::Survival => response::Family::Survival,
        }
    }
}

impl Stored for Encoding {
    type Working = encoding::Encoding;

    fn of(encoding: &encoding::Encoding) -> Self {
        match encoding {
            encoding::Encoding::Number(number) => Self::Number(Stored::of(number)),
            encoding::Encoding::Category(category) => Self::Category(Stored::of(category)),
            encoding::Encoding::Woe { values, scaling } => {
                Self::Woe { values: values.clone(), scaling: Stored::of(scaling) }
            }
        }
    }

    fn open(self) -> encoding::Encoding {
        match self {
            Self::Number(number) => encoding::Encoding::Number(number.open()),
            Self::Category(category) => encoding::Encoding::Category(category.open()),
            Self::Woe { values, scaling } => encoding::Encoding::Woe { values, scaling: scaling.open() },
        }
    }
}

impl Stored for Others {
    type Working = encoding::Others;

    fn of(others: &encoding::Others) -> Self {
        match others {
            encoding::Others::Pooled(scaling) => Self::Pooled(Stored::of(scaling)),
            encoding::Others::Average => Self::Average,
            encoding::Others::Commonest => Self::Commonest,
        }
    }

    fn open(self) -> encoding::Others {
        match self {
            Self::Pooled(scaling) => encoding::Others::Pooled(scaling.open()),
            Self::Average => encoding::Others::Average,
            Self::Commonest => encoding::Others::Commonest,
        }
    }
}

impl Stored for Bins {
    type Working = bins::Bins;

    fn of(bins: &bins::Bins) -> Self {
        match bins.clone() {
            bins::Bins::Ranges { cuts, special } => Self::Ranges { cuts, special },
            bins::Bins::Groups { groups, rest, has_pool, special } => {
                Self::Groups { groups, rest, has_pool, special }
            }
        }
    }

    fn open(self) -> bins::Bins {
        match self {
            Self::Ranges { cuts, special } => bins::Bins::Ranges { cuts, special },
            Self::Groups { groups, rest, has_pool, special } => {
                bins::Bins::Groups { groups, rest, has_pool, special }
            }
        }
    }
}

impl Stored for Content {
    type Working = table::Content;

    fn of(content: &table::Content) -> Self {
        match content {
            table::Content::Numbers(numbers) => Self::Number {
                decimal: Stored::of(&numbers.decimal),
                unit: Stored::of(&numbers.unit),
                range: numbers.range,
                typical: numbers.typical,
            },
            table::Content::Levels(levels) => Self::Category {
                levels: levels.names.clone(),
                are_complete: levels.are_complete,
                new_share: levels.new_share,
            },
        }
    }

    fn open(self) -> table::Content {
        match self {
            Self::Number { decimal, unit, range, typical } => table::Content::Numbers(table::Numbers {
                decimal: decimal.open(),
                unit: unit.open(),
                range,
                typical,
            }),
            Self::Category { levels, are_complete, new_share } => {
                table::Content::Levels(table::Levels::new(levels, are_complete, new_share))
            }
        }
    }
}

impl Stored for Decimal {
    type Working = table::Decimal;

    fn of(mark: &table::Decimal) -> Self {
        if *mark == table::Decimal::Point { Self::Point } else { Self::Comma }
    }

    fn open(self) -> table::Decimal {
        if matches!(self, Self::Point) { table::Decimal::Point } else { table::Decimal::Comma }
    }
}

impl Stored for Unit {
    type Working = table::Unit;

    fn of(unit: &table::Unit) -> Self {
        match *unit {
            table::Unit::Plain => Self::Plain,
            table::Unit::Percent => Self::Percent,
            table::Unit::Currency(sign) => Self::Currency(sign),
        }
    }

    fn open(self) -> table::Unit {
        match self {
            Self::Plain => table::Unit::Plain,
            Self::Percent => table::Unit::Percent,
            Self::Currency(sign) => table::Unit::Currency(sign),
        }
    }
}

impl Stored for Fingerprints {
    type Working = Vec<[u8; 6]>;

    fn of(fingerprints: &Self::Working) -> Self {
        Self(fingerprints.as_flattened().into())
    }

    fn open(self) -> Self::Working {
        self.0.as_chunks().0.into()
    }
}

impl TryFrom<String> for Fingerprints {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::decode(text).map(Self)
    }
}

impl From<Fingerprints> for String {
    fn from(fingerprints: Fingerprints) -> Self {
        hex::encode(fingerprints.0)
    }
}

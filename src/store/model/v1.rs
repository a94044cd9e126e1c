//! Format 1 of `model.json`, and its migration. It has no schema, and gets the one that its features imply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use verfed_data::trained;
use verfed_data::{bins, embedding, encoding, forest, model, scorecard, table};

use crate::store::convert::{Stored, stored};

/// The share of rows under which a level was pooled, unless the job said otherwise.
const MIN_LEVEL: f64 = 0.01;

#[derive(Deserialize)]
pub(super) struct Model {
    run: String,
    party: String,
    parties: Vec<String>,
    embeddings: BTreeMap<String, EmbeddingPrivacy>,
    features: Vec<Feature>,
    calibration: Option<Epsilon>,
    #[serde(flatten)]
    part: Part,
    reference: Option<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    /// The label party's own model, on the same features as the joint one.
    alone: Option<Part>,
    scores: Option<(Bins, Vec<usize>)>,
    tallies: Vec<(String, BinCounts)>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Part {
    Logistic {
        intercept: f64,
        weights: Vec<f64>,
        crosses: Vec<InteractionTerm>,
        scorecard: Option<Scorecard>,
    },
    Boost {
        bins: Vec<Bins>,
        base: f64,
        trees: Vec<Tree>,
    },
}

#[derive(Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub(in crate::store) struct Epsilon(verfed_core::Epsilon);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Encoding {
    Number(Standardised),
    Category {
        levels: Vec<Level>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        other: Option<Scaling>,
    },
    Woe {
        values: Vec<f64>,
        scaling: Scaling,
    },
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Bins {
    Ranges { cuts: Vec<f64>, special: Vec<f64> },
    Groups { groups: Vec<Vec<String>>, rest: usize, special: Vec<String> },
}

stored! {
    struct EmbeddingPrivacy for embedding::EmbeddingPrivacy {
        clip: f64,
        epsilon: Option<f64>,
        delta: Option<f64>,
    }

    struct Feature for encoding::Feature {
        name: String,
        #[serde(flatten)]
        encoding: Encoding,
        bins: Bins,
        sizes: Vec<usize>,
    }

    struct Standardised for encoding::Standardised {
        fill: f64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        special: Vec<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        clip: Option<[f64; 2]>,
        #[serde(flatten)]
        scaling: Scaling,
    }

    struct Level for encoding::Level {
        name: String,
        #[serde(flatten)]
        scaling: Scaling,
    }

    struct Scaling for encoding::Scaling { centre: f64, scale: f64 }

    struct InteractionTerm for model::InteractionTerm {
        name: String,
        partner: String,
        factor: Feature,
        weight: f64,
    }

    struct Scorecard for scorecard::Scorecard { factor: f64, base: i64, points: Vec<Vec<i64>> }

    struct Tree for forest::Tree { leaves: usize, splits: Vec<Split>, values: Vec<f64> }

    struct Split for forest::Split { feature: usize, left: Vec<u8>, span: [usize; 3] }

    struct BinCounts for bins::BinCounts { rows: Vec<f64>, positives: Vec<f64> }
}

impl Model {
    pub fn migrate(self) -> trained::Model {
        let features = self.features.open();
        let predictor = |part: Part, calibration| {
            let mut predictor = model::Predictor {
                schema: Vec::new(),
                features: features.clone(),
                response: Default::default(),
                calibration,
                part: part.migrate(),
            };
            predictor.schema = predictor.inputs().map(implied_schema).collect();
            predictor
        };
        let reference = self.reference.map(|Reference { alone, scores, tallies }| trained::Reference {
            alone: alone.map(|part| predictor(part, None)),
            fallback: None,
            scores: scores.open(),
            tallies: tallies.open(),
            training_rows: Vec::new(),
        });
        trained::Model {
            run: self.run,
            party: self.party,
            parties: self.parties,
            simulated: false,
            converged: None,
            spelt_ids: true,
            aggregation: None,
            embeddings: self.embeddings.open(),
            predictor: predictor(self.part, self.calibration.open()),
            reference,
        }
    }
}

impl Part {
    fn migrate(self) -> model::Part {
        match self {
            Self::Logistic { intercept, weights, crosses, scorecard } => model::Part::Linear(model::Linear {
                intercept,
                weights,
                crosses: crosses.open(),
                scorecard: scorecard.open(),
                score_step: Some(1.0 / 64.0),
                parts_test: None,
                row_norm: None,
            }),
            Self::Boost { bins, base, trees } => {
                let sizes = vec![Vec::new(); bins.len()];
                model::Part::Boost(forest::Forest {
                    bins: bins.open(),
                    sizes,
                    base,
                    trees: trees.open(),
                    sealed: None,
                })
            }
        }
    }
}

fn implied_schema(feature: &encoding::Feature) -> table::Schema {
    let rows: f64 = feature.sizes.iter().map(|&size| size as f64).sum();
    let share = |size: Option<&usize>| size.map_or(0.0, |&size| size as f64 / rows.max(1.0));
    let content = match &feature.bins {
        bins::Bins::Ranges { cuts, .. } => {
            let mut sizes: Vec<_> = cuts.iter().map(|cut| cut.abs()).collect();
            sizes.sort_by(f64::total_cmp);
            let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
            table::Content::Numbers(table::Numbers { decimal: None, unit: None, range: None, typical })
        }
        bins::Bins::Groups { groups, rest, special, .. } => {
            let mut names: Vec<_> = groups.iter().flatten().chain(special).cloned().collect();
            let pooled = if let encoding::Encoding::Category(category) = &feature.encoding {
                names.extend(category.levels.iter().map(|level| level.name.clone()));
                category.pool().map_or(MIN_LEVEL, |pool| pool.centre)
            } else {
                share(feature.sizes.get(*rest))
            };
            names.sort();
            names.dedup();
            table::Content::Levels(table::Levels::new(names, false, pooled))
        }
    };
    table::Schema {
        name: feature.name.clone(),
        missing: Vec::new(),
        missing_share: share(feature.sizes.last()),
        content,
    }
}

impl TryFrom<f64> for Epsilon {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        value.try_into().map(Self)
    }
}

impl Stored for Epsilon {
    type Working = verfed_core::Epsilon;

    fn of(epsilon: &verfed_core::Epsilon) -> Self {
        Self(*epsilon)
    }

    fn open(self) -> verfed_core::Epsilon {
        self.0
    }
}

impl Stored for Encoding {
    type Working = encoding::Encoding;

    fn of(encoding: &encoding::Encoding) -> Self {
        match encoding {
            encoding::Encoding::Number(number) => Self::Number(Stored::of(number)),
            encoding::Encoding::Category(category) => Self::Category {
                levels: category.levels.iter().skip(category.has_reference.into()).map(Level::of).collect(),
                other: Stored::of(&category.pool()),
            },
            encoding::Encoding::Woe { values, scaling } => {
                Self::Woe { values: values.clone(), scaling: Stored::of(scaling) }
            }
        }
    }

    fn open(self) -> encoding::Encoding {
        match self {
            Self::Number(number) => encoding::Encoding::Number(number.open()),
            Self::Category { levels, other } => encoding::Encoding::Category(encoding::OneHot {
                levels: levels.open(),
                others: other.open().map_or(encoding::Others::Commonest, encoding::Others::Pooled),
                has_reference: false,
            }),
            Self::Woe { values, scaling } => encoding::Encoding::Woe { values, scaling: scaling.open() },
        }
    }
}

impl Stored for Bins {
    type Working = bins::Bins;

    fn of(bins: &bins::Bins) -> Self {
        match bins.clone() {
            bins::Bins::Ranges { cuts, special } => Self::Ranges { cuts, special },
            bins::Bins::Groups { groups, rest, special, .. } => Self::Groups { groups, rest, special },
        }
    }

    fn open(self) -> bins::Bins {
        match self {
            Self::Ranges { cuts, special } => bins::Bins::Ranges { cuts, special },
            // Group `rest` took every other level, whether or not it had a pool of rare ones.
            Self::Groups { groups, rest, special } => {
                bins::Bins::Groups { groups, rest, has_pool: true, special }
            }
        }
    }
}

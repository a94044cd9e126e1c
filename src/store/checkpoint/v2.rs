//! Format 2 of `checkpoint`: a `Start`, and then either a `Fit` with its steps, or an `Evaluation`.

use serde::{Deserialize, Serialize};
use verfed_crypto::Secret;
use verfed_data::model::ModelKind;
use verfed_data::{effects, scored};
use verfed_protocols::journal::{self, Epoch, SealedPass};

use super::records;
use super::v1::{GrownTree, Pass};
use crate::checkpoint::{self, Checkpoint, Digest, Identity, Saved};
use crate::store::convert::{Stored, stored};
use crate::store::model::v1::Tree;
use crate::{job, outcome, report};

#[derive(Deserialize, Serialize)]
pub(super) enum Record {
    Start { run: [u8; 16], settings: Vec<Setting>, rows: [u8; 32], spelt_ids: bool, common: Vec<usize> },
    Fit { columns: [u8; 32] },
    Step(Step),
    Evaluation { columns: [u8; 32], pending: Box<PendingEvaluation> },
}

#[derive(Deserialize, Serialize)]
pub(super) enum Step {
    SealedPass { pass: Pass, bound: f64 },
    Pass(Pass),
    Epoch { weights: Vec<f64>, loss: f64 },
    GrownTree(GrownTree),
    Tree(Tree),
    Format1Pass(Pass),
    SealedTree(SealedTree),
}

#[derive(Deserialize, Serialize)]
pub(in crate::store) enum Kind {
    Logistic,
    OneVsRest,
    Linear,
    Poisson,
    Tweedie,
    Survival,
    Boost,
}

stored! {
    struct Setting for job::Setting { key: String, value: String, is_default: bool }

    struct PendingEvaluation for checkpoint::PendingEvaluation {
        train: Vec<usize>,
        test: Vec<usize>,
        joint: Scored,
        is_bands_only: bool,
        has_scores_file: bool,
        without: Vec<Without>,
        training: Training,
        selection: Option<Selection>,
        warnings: Vec<String>,
        tables: TrainingTables,
    }

    struct Scored for scored::Scored {
        predictions: Vec<f64>,
        by_class: Vec<Vec<f64>>,
        points: Option<Vec<i64>>,
        reasons: Option<Vec<Vec<usize>>>,
        reason_names: Vec<String>,
    }

    struct Without for checkpoint::Without { partner: String, scored: Option<Scored> }

    struct Training for outcome::Training {
        kind: Kind,
        passes: usize,
        converged: Option<bool>,
        loss: Vec<f64>,
        validation_loss: Vec<f64>,
    }

    struct SealedTree for journal::SealedTree {
        tree: Tree,
        partner_splits: Vec<[usize; 3]>,
        validation_loss: Option<f64>,
    }

    struct Selection for outcome::Selection { candidates: usize, kept: usize }

    struct TrainingTables for report::TrainingTables {
        features: Vec<FeatureRow>,
        coefficients: Vec<CoefficientRow>,
        points: Vec<PointsRow>,
        party_importance: Vec<Importance>,
        column_importance: Vec<Importance>,
    }

    struct FeatureRow for report::FeatureRow {
        party: String,
        name: String,
        alias: String,
        iv: Option<f64>,
        vif: Option<f64>,
        missing_share: Option<f64>,
        fill: Option<f64>,
        reason: String,
        bins: Vec<BinRow>,
    }

    struct BinRow for report::BinRow {
        number: usize,
        values: Option<String>,
        rows: usize,
        classes: Option<[f64; 2]>,
        woe: Option<f64>,
        iv: Option<f64>,
        encoded: Option<f64>,
    }

    struct CoefficientRow for report::CoefficientRow {
        party: String,
        feature: String,
        level: String,
        coefficient: f64,
        scaling: Option<[f64; 2]>,
        effect: Option<f64>,
        class: Option<String>,
        uncertainty: Option<Uncertainty>,
    }

    struct Uncertainty for effects::Uncertainty { std_error: f64, p_value: f64, interval: [f64; 2] }

    struct PointsRow for report::PointsRow {
        party: String,
        feature: String,
        values: String,
        woe: Option<f64>,
        points: i64,
    }

    struct Importance for report::Importance { name: String, share: f64, splits: Option<usize> }
}

pub(super) fn read(body: &[u8], secret: &Secret) -> Option<Checkpoint> {
    let mut records = records::read(body, secret).map_while(|record| postcard::from_bytes(record).ok());
    let Record::Start { run, settings, rows, spelt_ids, common } = records.next()? else { return None };
    let saved = match records.next() {
        Some(Record::Fit { columns }) => {
            let step = |record| if let Record::Step(step) = record { Some(step.open()) } else { None };
            Saved::Fit { columns: Digest::Canonical(columns), steps: records.map_while(step).collect() }
        }
        Some(Record::Evaluation { columns, pending }) => Saved::Evaluation {
            columns: Some(columns),
            pending: Box::new(pending.open()),
            format_1_sections: None,
        },
        _ => Saved::Rows,
    };
    let identity = Identity { run, settings: settings.open(), rows: Digest::Canonical(rows), spelt_ids };
    Some(Checkpoint { identity, common, saved })
}

impl Record {
    pub fn start(Identity { run, settings, rows, spelt_ids }: &Identity, common: &[usize]) -> Self {
        let Digest::Canonical(rows) = *rows else { unreachable!("a run works out its own identity") };
        Self::Start {
            run: *run,
            settings: Stored::of(settings),
            rows,
            spelt_ids: *spelt_ids,
            common: common.into(),
        }
    }
}

impl Stored for Kind {
    type Working = ModelKind;

    fn of(kind: &ModelKind) -> Self {
        match kind {
            ModelKind::Logistic => Self::Logistic,
            ModelKind::OneVsRest => Self::OneVsRest,
            ModelKind::Linear => Self::Linear,
            ModelKind::Poisson => Self::Poisson,
            ModelKind::Tweedie => Self::Tweedie,
            ModelKind::Survival => Self::Survival,
            ModelKind::Boost => Self::Boost,
        }
    }

    fn open(self) -> ModelKind {
        match self {
            Self::Logistic => ModelKind::Logistic,
            Self::OneVsRest => ModelKind::OneVsRest,
            Self::Linear => ModelKind::Linear,
            Self::Poisson => ModelKind::Poisson,
            Self::Tweedie => ModelKind::Tweedie,
            Self::Survival => ModelKind::Survival,
            Self::Boost => ModelKind::Boost,
        }
    }
}

impl Stored for Step {
    type Working = journal::Step;

    fn of(step: &journal::Step) -> Self {
        match step {
            journal::Step::SealedPass(SealedPass { pass, bound }) => {
                Self::SealedPass { pass: Stored::of(pass), bound: *bound }
            }
            journal::Step::Pass(pass) => Self::Pass(Stored::of(pass)),
            journal::Step::Format1Pass(pass) => Self::Format1Pass(Stored::of(pass)),
            journal::Step::Epoch(Epoch { weights, loss }) => {
                Self::Epoch { weights: weights.clone(), loss: *loss }
            }
            journal::Step::GrownTree(tree) => Self::GrownTree(Stored::of(tree)),
            journal::Step::Tree(tree) => Self::Tree(Stored::of(tree)),
            journal::Step::SealedTree(tree) => Self::SealedTree(Stored::of(tree)),
        }
    }

    fn open(self) -> journal::Step {
        match self {
            Self::SealedPass { pass, bound } => {
                journal::Step::SealedPass(SealedPass { pass: pass.open(), bound })
            }
            Self::Pass(pass) => journal::Step::Pass(pass.open()),
            Self::Format1Pass(pass) => journal::Step::Format1Pass(pass.open()),
            Self::Epoch { weights, loss } => journal::Step::Epoch(Epoch { weights, loss }),
            Self::GrownTree(tree) => journal::Step::GrownTree(tree.open()),
            Self::Tree(tree) => journal::Step::Tree(tree.open()),
            Self::SealedTree(tree) => journal::Step::SealedTree(tree.open()),
        }
    }
}

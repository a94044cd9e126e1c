//! Format 1 of `checkpoint`, and its migration.
//!
//! Its records have no tags: a header, the common rows, a digest of the features, for trees a digest of
//! their layouts, and then steps of the kind that the job implies. A label party that has only its
//! evaluation left has a single record, under a secret of its own.

mod digests;

pub use digests::{data_digest, features_digest};

use serde::{Deserialize, Serialize};
use verfed_core::Role;
use verfed_crypto::Secret;
use verfed_data::forest;
use verfed_data::model::ModelKind;
use verfed_data::scored::Scored;
use verfed_protocols::journal::{self, Step};

use super::records;
use crate::checkpoint::{Checkpoint, Digest, Identity, PendingEvaluation, Saved};
use crate::job::Setting;
use crate::outcome;
use crate::store::convert::{Stored, stored};
use crate::store::model::v1::Tree;

/// The settings of a job that sets nothing. The format does not say which of a job's values were defaults.
const DEFAULTS: &str = r#"align.protocol="ot" align.hash="sha256" split.test=0.3 split.score_train=false
    prepare.encode="standard" prepare.max_missing=0.95 prepare.min_level=0.01
    bins.method="monotonic" bins.count=8 bins.min_share=0.05
    model.kind="logistic" model.intercept=true model.cipher="lattice" model.key_bits=2048
    model.protocol="sealed" model.laplace_scale=0.05 model.optimizer="lbfgs" model.epochs=30
    model.batch_size=32 model.staleness=0 model.trees=30 model.depth=4 model.bins=32 model.min_gain=0.0
    model.min_child_weight=1.0 model.row_sample=1.0 model.column_sample=1.0 model.validation=0.1
    model.local_trees=0 scorecard.points=600.0 scorecard.odds=20.0 scorecard.double=50.0
    privacy.correction="likelihood""#;

#[derive(Deserialize)]
struct Header {
    run: [u8; 16],
    /// Each setting's dotted key, and its value as JSON.
    terms: Vec<(String, String)>,
    data: [u8; 32],
}

#[derive(Deserialize)]
struct Evaluation {
    header: Header,
    common: Vec<usize>,
    /// JSON of the [`Training`], the [`Selection`] and the warnings.
    record: String,
    train: Vec<usize>,
    test: Vec<usize>,
    joint: Option<Vec<f64>>,
    /// The report's sections on training, as HTML.
    sections: Vec<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::store) enum Kind {
    Logistic,
    Boost,
}

/// A place in the roster.
#[derive(Deserialize, Serialize)]
pub(in crate::store) struct PartyId(usize);

stored! {
    struct Training for outcome::Training {
        kind: Kind,
        passes: usize,
        converged: Option<bool>,
        loss: Vec<f64>,
        #[serde(default)]
        validation_loss: Vec<f64>,
    }

    struct Selection for outcome::Selection { candidates: usize, kept: usize }

    struct Pass for journal::Pass { gradient: Vec<f64>, loss: f64 }

    struct GrownTree for forest::GrownTree { branches: Vec<Branch>, values: Vec<f64>, leaf_of: Vec<u16> }

    struct Branch for forest::Branch { column: ColumnId, gain: f64, left: Vec<bool>, span: [usize; 3] }

    struct ColumnId for forest::ColumnId { owner: Option<PartyId>, index: usize }
}

pub(super) fn read(body: &[u8], secret: &Secret, role: Role) -> Option<Checkpoint> {
    match records::read(body, &secret.derive("ending")).next() {
        Some(record) => postcard::from_bytes::<Evaluation>(record).ok()?.migrate(),
        None => read_training(records::read(body, secret), role),
    }
}

fn read_training<'a>(mut records: impl Iterator<Item = &'a [u8]>, role: Role) -> Option<Checkpoint> {
    let header: Header = postcard::from_bytes(records.next()?).ok()?;
    let common = postcard::from_bytes(records.next()?).ok()?;
    let trees = header.has("model.kind", "boost");
    let step = |record: &[u8]| match role {
        Role::Label if trees => postcard::from_bytes(record).map(GrownTree::open).map(Step::GrownTree),
        _ if trees => postcard::from_bytes(record).map(Tree::open).map(Step::Tree),
        _ if header.has("model.optimizer", "sgd") => {
            postcard::from_bytes(record).map(|(weights, loss)| Step::Epoch(journal::Epoch { weights, loss }))
        }
        // A sealed pass has more fields after its sums, which only that format's protocol needed.
        _ => postcard::from_bytes(record).map(Pass::open).map(Step::Format1Pass),
    };
    let saved = match records.next() {
        None => Saved::Rows,
        Some(features) => Saved::Fit {
            columns: Digest::Format1(features.try_into().ok()?),
            steps: records.skip(trees.into()).map_while(|record| step(record).ok()).collect(),
        },
    };
    Some(Checkpoint { identity: header.migrate(), common, saved })
}

impl Header {
    fn has(&self, key: &str, word: &str) -> bool {
        self.terms.contains(&(key.into(), format!("\"{word}\"")))
    }

    fn migrate(self) -> Identity {
        let trees = self.has("model.kind", "boost");
        let setting = |(key, value): (String, String)| {
            // Its trees were grown from open histograms, whatever the job said.
            let value = if trees && key == "model.protocol" { "\"secureboost\"".into() } else { value };
            let is_default = trees && key == "model.protocol"
                || DEFAULTS.split_whitespace().any(|term| term == format!("{key}={value}"));
            Setting { key, value, is_default }
        };
        let settings = self.terms.into_iter().filter(|(key, _)| Setting::affects_steps(key)).map(setting);
        Identity {
            run: self.run,
            settings: settings.collect(),
            rows: Digest::Format1(self.data),
            spelt_ids: true,
        }
    }
}

impl Evaluation {
    fn migrate(self) -> Option<Checkpoint> {
        let Self { header, common, record, train, test, joint, sections } = self;
        let (training, selection, warnings): (Training, Option<Selection>, _) =
            serde_json::from_str(&record).ok()?;
        let pending = PendingEvaluation {
            train,
            test,
            joint: Scored { predictions: joint?, ..Scored::default() },
            has_scores_file: true,
            without: Vec::new(),
            is_bands_only: false,
            training: training.open(),
            selection: selection.open(),
            warnings,
            tables: Default::default(),
        };
        // The digest of its data covers the columns too.
        let saved = Saved::Evaluation {
            columns: None,
            pending: Box::new(pending),
            format_1_sections: Some(sections),
        };
        Some(Checkpoint { identity: header.migrate(), common, saved })
    }
}

impl Stored for Kind {
    type Working = ModelKind;

    fn of(kind: &ModelKind) -> Self {
        match kind {
            ModelKind::Boost => Self::Boost,
            _ => Self::Logistic,
        }
    }

    fn open(self) -> ModelKind {
        match self {
            Self::Logistic => ModelKind::Logistic,
            Self::Boost => ModelKind::Boost,
        }
    }
}

impl Stored for PartyId {
    type Working = verfed_core::PartyId;

    fn of(party: &verfed_core::PartyId) -> Self {
        Self(party.index())
    }

    fn open(self) -> verfed_core::PartyId {
        verfed_core::PartyId::at(self.0)
    }
}

//! The `[model]` table as a job writes it, and which of its keys go together.

use serde::{Deserialize, Serialize};
use verfed_core::format::grouped;
use verfed_core::{Result, ranges, refuse};
use verfed_data::forest::MAX_LEAVES;
use verfed_data::model::ModelKind;
use verfed_data::response::Family;
use verfed_net::Terms;
use verfed_protocols::cross_product::Cipher;
use verfed_protocols::linear::{self, Optimizer, Protocol, SgdSettings};
use verfed_protocols::trees::{self, EarlyStopping};

use super::model::ModelSettings;

const MAX_DEPTH: usize = 12;
/// The most bins of a column. It leaves room in a byte for special and missing values.
const MAX_TREE_BINS: usize = 200;

/// The keys that a linear model refuses.
const TREE_KEYS: [&str; 10] = [
    "objective",
    "trees",
    "depth",
    "bins",
    "min_gain",
    "min_child_weight",
    "row_sample",
    "column_sample",
    "early_stopping",
    "local_trees",
];

/// Every key of `[model]`. The handshake and checkpoints compare these; a run reads [`ModelSettings`].
#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelTable {
    pub kind: ModelKind,
    pub objective: ObjectiveName,
    #[serde(deserialize_with = "ranges::power")]
    pub power: f64,
    pub standard_errors: bool,
    pub intercept: bool,
    #[serde(deserialize_with = "ranges::non_negative")]
    pub l2: Option<f64>,

    pub cipher: CipherName,
    #[serde(deserialize_with = "ranges::key_bits")]
    pub key_bits: usize,

    pub protocol: ProtocolName,
    #[serde(deserialize_with = "ranges::noise_scale")]
    pub laplace_scale: f64,
    #[serde(deserialize_with = "ranges::precision")]
    pub precision_bits: Option<u32>,

    pub optimizer: OptimizerName,
    #[serde(deserialize_with = "ranges::repetitions")]
    pub max_passes: Option<usize>,
    #[serde(deserialize_with = "ranges::positive")]
    pub learning_rate: Option<f64>,
    #[serde(deserialize_with = "ranges::repetitions")]
    pub epochs: usize,
    #[serde(deserialize_with = "ranges::count")]
    pub batch_size: usize,
    #[serde(deserialize_with = "ranges::zero_or_one")]
    pub staleness: usize,

    #[serde(deserialize_with = "ranges::repetitions")]
    pub trees: usize,
    #[serde(deserialize_with = "ranges::count")]
    pub depth: usize,
    #[serde(deserialize_with = "ranges::count")]
    pub bins: usize,
    #[serde(deserialize_with = "ranges::non_negative")]
    pub min_gain: f64,
    #[serde(deserialize_with = "ranges::non_negative")]
    pub min_child_weight: f64,
    #[serde(deserialize_with = "ranges::share")]
    pub row_sample: f64,
    #[serde(deserialize_with = "ranges::share")]
    pub column_sample: f64,
    #[serde(deserialize_with = "ranges::repetitions")]
    pub early_stopping: Option<usize>,
    #[serde(deserialize_with = "ranges::share_below_one")]
    pub validation: f64,
    pub local_trees: usize,
}

/// The value of `objective`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ObjectiveName {
    Logistic,
    Linear,
    Poisson,
    Tweedie,
}

/// The value of `cipher`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CipherName {
    Lattice,
    Paillier,
    Plain,
}

/// The value of `protocol`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProtocolName {
    Sealed,
    EncryptedResiduals,
    NoisyResiduals,
    Open,
    /// Trees from histograms that the label party sees.
    Secureboost,
}

/// The value of `optimizer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerName {
    Lbfgs,
    Sgd,
}

impl ModelTable {
    /// Returns the settings of the kind of model that the table names. It must have passed
    /// [`check`](Self::check).
    pub(super) fn settings(&self) -> ModelSettings {
        match self.kind {
            ModelKind::Boost => ModelSettings::Boost(self.tree_settings()),
            _ => ModelSettings::Linear(self.linear_settings()),
        }
    }

    /// Lists the keys that were set and that these choices do not use.
    pub(super) fn unused_keys(&self) -> Vec<&'static str> {
        let (sgd, boost) = (self.optimizer == OptimizerName::Sgd, self.kind == ModelKind::Boost);
        let unused = [
            ("cipher", self.cipher == CipherName::Paillier && self.protocol == ProtocolName::Open),
            ("key_bits", self.settings().paillier_bits().is_none()),
            ("laplace_scale", self.protocol != ProtocolName::NoisyResiduals),
            ("max_passes", sgd || boost),
            ("learning_rate", !sgd && !boost),
            ("epochs", !sgd),
            ("batch_size", !sgd),
            ("validation", self.early_stopping.is_none()),
        ];
        unused
            .into_iter()
            .filter(|&(key, is_unused)| is_unused && self.is_set(key))
            .map(|(key, _)| key)
            .collect()
    }

    /// Refuses keys that cannot work together.
    pub(super) fn check(&self, has_arbiter: bool) -> Result<()> {
        if self.is_set("power") && !matches!(self.family(), Family::Tweedie(_)) {
            refuse!(
                "`power` is a setting of Tweedie's loss, so it needs \"tweedie\" as the `kind` or the \
                 `objective`"
            );
        }
        if (1.99..2.0).contains(&self.power) && self.power != 1.99 {
            refuse!("`power` is at most 1.99, or exactly 2 for the gamma distribution");
        }
        if self.kind == ModelKind::Boost {
            return self.check_trees(has_arbiter);
        }
        if let Some(key) = TREE_KEYS.into_iter().find(|key| self.is_set(key)) {
            refuse!("`{key}` is a setting of trees, so it needs kind = \"boost\"");
        }
        if self.protocol == ProtocolName::Secureboost {
            refuse!("protocol = \"secureboost\" grows trees, so it needs kind = \"boost\"");
        }
        let (sealed, sgd) = (self.protocol == ProtocolName::Sealed, self.optimizer == OptimizerName::Sgd);
        if !sealed && (self.kind != ModelKind::Logistic || self.standard_errors) {
            let setting = if self.standard_errors {
                "`standard_errors`".into()
            } else {
                format!("kind = \"{}\"", self.family().name())
            };
            refuse!(
                "{setting} needs protocol = \"sealed\": the textbook protocols only fit a logistic model"
            );
        }
        if sealed && sgd {
            refuse!(
                "optimizer = \"sgd\" cannot go with protocol = \"sealed\": mini-batch gradients disclose \
                 labels however they are encrypted; use \"lbfgs\", or a textbook protocol such as \
                 \"encrypted-residuals\""
            );
        }
        if self.protocol == ProtocolName::NoisyResiduals && !sgd {
            refuse!(
                "protocol = \"noisy-residuals\" needs optimizer = \"sgd\": L-BFGS cannot converge on noisy \
                 gradients"
            );
        }
        if self.staleness > 0 && !sgd {
            refuse!("`staleness` needs optimizer = \"sgd\": each L-BFGS pass depends on the one before");
        }
        if sealed && self.precision_bits.is_some() {
            refuse!(
                "`precision_bits` cannot go with protocol = \"sealed\", which sends no scores or residuals \
                 to quantise"
            );
        }
        if has_arbiter
            && (self.protocol, self.cipher) != (ProtocolName::EncryptedResiduals, CipherName::Paillier)
        {
            refuse!(
                "an arbiter holds the Paillier key for the residuals, so it needs protocol = \
                 \"encrypted-residuals\" and cipher = \"paillier\"; the other protocols need no third party"
            );
        }
        Ok(())
    }

    /// Returns whether a key has another value than its default. A job may spell out the default of a key
    /// that it does not use.
    fn is_set(&self, key: &str) -> bool {
        Terms::of(self).get(key) != Terms::of(&Self::default()).get(key)
    }

    fn family(&self) -> Family {
        match (self.kind, self.objective) {
            (ModelKind::OneVsRest, _) => Family::OneVsRest,
            (ModelKind::Survival, _) => Family::Survival,
            (ModelKind::Linear, _) | (ModelKind::Boost, ObjectiveName::Linear) => Family::Linear,
            (ModelKind::Poisson, _) | (ModelKind::Boost, ObjectiveName::Poisson) => Family::Poisson,
            (ModelKind::Tweedie, _) | (ModelKind::Boost, ObjectiveName::Tweedie) => {
                Family::Tweedie(self.power)
            }
            (ModelKind::Logistic, _) | (ModelKind::Boost, ObjectiveName::Logistic) => Family::Logistic,
        }
    }

    fn linear_settings(&self) -> linear::Settings {
        let Self {
            standard_errors,
            l2,
            precision_bits,
            max_passes,
            laplace_scale,
            key_bits,
            epochs,
            batch_size,
            ..
        } = *self;
        let protocol = match self.protocol {
            ProtocolName::Sealed => Protocol::Sealed,
            ProtocolName::EncryptedResiduals => Protocol::EncryptedResiduals,
            ProtocolName::NoisyResiduals => Protocol::NoisyResiduals { laplace_scale, key_bits },
            ProtocolName::Open => Protocol::Open,
            ProtocolName::Secureboost => unreachable!("refused when the job was read"),
        };
        let learning_rate = self.learning_rate.unwrap_or(SgdSettings::default().learning_rate);
        let optimizer = match self.optimizer {
            OptimizerName::Lbfgs => Optimizer::Lbfgs { max_passes },
            OptimizerName::Sgd => Optimizer::Sgd(SgdSettings {
                learning_rate,
                epochs,
                batch_size,
                is_stale: self.staleness > 0,
            }),
        };
        // A baseline hazard takes the place of an intercept.
        let (family, intercept) = (self.family(), self.intercept && self.kind != ModelKind::Survival);
        linear::Settings {
            family,
            standard_errors,
            cipher: self.cipher(),
            intercept,
            l2,
            protocol,
            precision_bits,
            optimizer,
        }
    }

    fn tree_settings(&self) -> trees::Settings {
        let default = trees::Settings::default();
        trees::Settings {
            family: self.family(),
            cipher: self.cipher(),
            protocol: if self.protocol == ProtocolName::Secureboost {
                trees::Protocol::Secureboost
            } else {
                trees::Protocol::Sealed
            },
            intercept: self.intercept,
            l2: self.l2.unwrap_or(default.l2),
            learning_rate: self.learning_rate.unwrap_or(default.learning_rate),
            trees: self.trees,
            depth: self.depth,
            bins: self.bins,
            min_gain: self.min_gain,
            min_child_weight: self.min_child_weight,
            row_sample: self.row_sample,
            column_sample: self.column_sample,
            early_stopping: self
                .early_stopping
                .map(|patience| EarlyStopping { patience, validation: self.validation }),
            local_trees: self.local_trees,
        }
    }

    fn cipher(&self) -> Cipher {
        match self.cipher {
            CipherName::Lattice => Cipher::Lattice,
            CipherName::Paillier => Cipher::Paillier { key_bits: self.key_bits },
            CipherName::Plain => Cipher::Plain,
        }
    }

    fn check_trees(&self, has_arbiter: bool) -> Result<()> {
        let logistic = [
            ("this `protocol`", ![ProtocolName::Sealed, ProtocolName::Secureboost].contains(&self.protocol)),
            ("`optimizer`", self.optimizer != OptimizerName::Lbfgs),
            ("`staleness`", self.staleness > 0),
            ("`precision_bits`", self.precision_bits.is_some()),
            ("an arbiter", has_arbiter),
        ];
        if let Some((what, _)) = logistic.iter().find(|setting| setting.1) {
            refuse!("{what} belongs to logistic regression, and cannot go with kind = \"boost\"");
        }
        if self.standard_errors {
            refuse!("trees have no coefficients, so `standard_errors` cannot go with kind = \"boost\"");
        }
        if !self.intercept && self.objective != ObjectiveName::Logistic {
            refuse!("trees for a number start from its mean, so they cannot go with intercept = false");
        }
        if self.depth > MAX_DEPTH || self.trees << self.depth > MAX_LEAVES {
            refuse!(
                "`depth` is at most {MAX_DEPTH}, and `trees` × 2^`depth` at most {}",
                grouped(MAX_LEAVES)
            );
        }
        if !(2..=MAX_TREE_BINS).contains(&self.bins) {
            refuse!("`model.bins` must be from 2 to {MAX_TREE_BINS}");
        }
        if [self.row_sample, self.column_sample, self.validation].contains(&0.0) {
            refuse!("`row_sample`, `column_sample` and `validation` must be above 0");
        }
        if self.local_trees >= self.trees {
            refuse!("`local_trees` counts towards `trees`, so it must be smaller");
        }
        Ok(())
    }
}

impl Default for ModelTable {
    fn default() -> Self {
        let (sgd, trees) = (SgdSettings::default(), trees::Settings::default());
        Self {
            kind: ModelKind::Logistic,
            objective: ObjectiveName::Logistic,
            power: 1.5,
            standard_errors: false,
            intercept: true,
            l2: None,
            cipher: CipherName::Lattice,
            key_bits: 2048,

            protocol: ProtocolName::Sealed,
            laplace_scale: 0.05,
            precision_bits: None,
            optimizer: OptimizerName::Lbfgs,
            max_passes: None,
            learning_rate: None,
            epochs: sgd.epochs,
            batch_size: sgd.batch_size,
            staleness: 0,
            trees: trees.trees,
            depth: trees.depth,
            bins: trees.bins,
            min_gain: trees.min_gain,
            min_child_weight: trees.min_child_weight,
            row_sample: trees.row_sample,
            column_sample: trees.column_sample,
            early_stopping: None,
            validation: 0.1,
            local_trees: trees.local_trees,
        }
    }
}

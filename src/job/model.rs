//! The `[model]` table, and which of its settings go together.

use serde::{Deserialize, Serialize};

use super::values;
use crate::error::{Result, refuse};
use crate::words::grouped;

/// In a whole forest.
pub const MAX_LEAVES: usize = 1 << 20;
const MAX_DEPTH: usize = 12;
/// It leaves room in a byte for special and missing values.
const MAX_TREE_BINS: usize = 200;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub kind: Kind,
    pub intercept: bool,
    #[serde(deserialize_with = "values::non_negative")]
    pub l2: Option<f64>,

    pub cipher: Cipher,
    #[serde(deserialize_with = "values::key_bits")]
    pub key_bits: usize,
    /// As the job names it, if it does.
    #[serde(rename = "protocol", skip_serializing)]
    pub named_protocol: Option<Protocol>,
    #[serde(skip_deserializing)]
    pub protocol: Protocol,
    #[serde(deserialize_with = "values::noise_scale")]
    pub laplace_scale: f64,
    #[serde(deserialize_with = "values::precision")]
    pub precision_bits: Option<u32>,

    pub optimizer: Optimizer,
    #[serde(deserialize_with = "values::repetitions")]
    pub max_passes: Option<usize>,
    #[serde(deserialize_with = "values::positive")]
    pub learning_rate: Option<f64>,
    #[serde(deserialize_with = "values::repetitions")]
    pub epochs: usize,
    #[serde(deserialize_with = "values::count")]
    pub batch_size: usize,
    #[serde(deserialize_with = "values::zero_or_one")]
    pub staleness: usize,

    #[serde(deserialize_with = "values::repetitions")]
    pub trees: usize,
    #[serde(deserialize_with = "values::count")]
    pub depth: usize,
    #[serde(deserialize_with = "values::count")]
    pub bins: usize,
    #[serde(deserialize_with = "values::non_negative")]
    pub min_gain: f64,
    #[serde(deserialize_with = "values::non_negative")]
    pub min_child_weight: f64,
    #[serde(deserialize_with = "values::share")]
    pub row_sample: f64,
    #[serde(deserialize_with = "values::share")]
    pub column_sample: f64,
    #[serde(deserialize_with = "values::repetitions")]
    pub early_stopping: Option<usize>,
    #[serde(deserialize_with = "values::share_below_one")]
    pub validation: f64,
    pub local_trees: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Logistic,
    Boost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cipher {
    Lattice,
    Paillier,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Sealed,
    EncryptedResiduals,
    NoisyResiduals,
    Open,
    /// Trees from histograms that the label party sees.
    Secureboost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    Lbfgs,
    Sgd,
}

impl ModelSettings {
    pub fn learning_rate(&self) -> f64 {
        self.learning_rate.unwrap_or(if self.kind == Kind::Boost { 0.3 } else { 0.1 })
    }

    /// The settings that were changed and that these choices do not use.
    pub fn idle_keys(&self) -> Vec<&'static str> {
        let (default, sgd) = (Self::default(), self.optimizer == Optimizer::Sgd);
        let (noisy, boost) = (self.protocol == Protocol::NoisyResiduals, self.kind == Kind::Boost);
        let keys = [
            ("cipher", self.cipher == Cipher::Paillier && self.protocol == Protocol::Open),
            ("key_bits", self.key_bits != default.key_bits && !self.uses_paillier()),
            ("laplace_scale", self.laplace_scale != default.laplace_scale && !noisy),
            ("max_passes", self.max_passes.is_some() && (sgd || boost)),
            ("learning_rate", self.learning_rate.is_some() && !sgd && !boost),
            ("epochs", self.epochs != default.epochs && !sgd),
            ("batch_size", self.batch_size != default.batch_size && !sgd),
        ];
        let validation =
            ("validation", self.validation != default.validation && self.early_stopping.is_none());
        keys.into_iter().chain([validation]).filter_map(|(key, idle)| idle.then_some(key)).collect()
    }

    /// Fills in the protocol, whose default depends on the kind.
    pub(super) fn settle(&mut self) {
        let default = if self.kind == Kind::Boost { Protocol::Secureboost } else { Protocol::Sealed };
        self.protocol = self.named_protocol.unwrap_or(default);
    }

    /// Why a deployment may not train this model. Saved trees score whatever the job says.
    pub fn unnamed_protocol(&self) -> Option<&'static str> {
        (self.kind == Kind::Boost && self.named_protocol.is_none()).then_some(
            "these trees are grown from open histograms, which show the label party many rows' bins and a partner \
             which rows share a node, so they run only by name; add protocol = \"secureboost\" under [model]",
        )
    }

    /// Refuses a protocol that this release cannot train with.
    pub(super) fn check_training(&self) -> Result<()> {
        if (self.kind, self.protocol) == (Kind::Boost, Protocol::Sealed) {
            refuse!(
                "there are no sealed trees yet; use kind = \"logistic\", which is sealed, or accept open histograms \
                 with protocol = \"secureboost\""
            );
        }
        Ok(())
    }

    /// Refuses what cannot work.
    pub(super) fn check(&self, has_arbiter: bool) -> Result<()> {
        if self.kind == Kind::Boost {
            return self.check_trees(has_arbiter);
        }
        if let Some(key) = self.tree_keys().next() {
            refuse!("`{key}` is a setting of trees, so it needs kind = \"boost\"");
        }
        if self.protocol == Protocol::Secureboost {
            refuse!("protocol = \"secureboost\" grows trees, so it needs kind = \"boost\"");
        }
        let (sealed, sgd) = (self.protocol == Protocol::Sealed, self.optimizer == Optimizer::Sgd);
        if sealed && sgd {
            refuse!(
                "optimizer = \"sgd\" cannot go with protocol = \"sealed\": mini-batch gradients disclose labels \
                 however they are encrypted; use \"lbfgs\", or a textbook protocol such as \"encrypted-residuals\""
            );
        }
        if self.protocol == Protocol::NoisyResiduals && !sgd {
            refuse!(
                "protocol = \"noisy-residuals\" needs optimizer = \"sgd\": L-BFGS cannot converge on noisy gradients"
            );
        }
        if self.staleness > 0 && !sgd {
            refuse!("`staleness` needs optimizer = \"sgd\": each L-BFGS pass depends on the one before");
        }
        if sealed && self.precision_bits.is_some() {
            refuse!(
                "`precision_bits` cannot go with protocol = \"sealed\", which sends no scores or residuals to quantise"
            );
        }
        if has_arbiter && (self.protocol, self.cipher) != (Protocol::EncryptedResiduals, Cipher::Paillier) {
            refuse!(
                "an arbiter holds the Paillier key for the residuals, so it needs protocol = \"encrypted-residuals\" \
                 and cipher = \"paillier\"; the other protocols need no third party"
            );
        }
        Ok(())
    }

    /// Refuses what only a rehearsal may do.
    pub(super) fn check_deployment(&self) -> Result<()> {
        if self.cipher == Cipher::Plain {
            refuse!("cipher = \"plain\" encrypts nothing, so it runs only with --simulate");
        }
        if self.protocol == Protocol::Open {
            refuse!(
                "protocol = \"open\" sends every score and residual as it is, so it runs only with --simulate"
            );
        }
        if self.protocol == Protocol::NoisyResiduals && self.laplace_scale < 0.01 {
            refuse!(
                "a `laplace_scale` below 0.01 is all but protocol = \"open\", so it runs only with --simulate"
            );
        }
        if self.key_bits < 2048 && self.uses_paillier() {
            refuse!(
                "key_bits = {} is too weak for real data, so it runs only with --simulate",
                self.key_bits
            );
        }
        Ok(())
    }

    fn check_trees(&self, has_arbiter: bool) -> Result<()> {
        let logistic = [
            ("this `protocol`", ![Protocol::Sealed, Protocol::Secureboost].contains(&self.protocol)),
            ("`optimizer`", self.optimizer != Optimizer::Lbfgs),
            ("`staleness`", self.staleness > 0),
            ("`precision_bits`", self.precision_bits.is_some()),
            ("an arbiter", has_arbiter),
        ];
        if let Some((what, _)) = logistic.iter().find(|setting| setting.1) {
            refuse!("{what} belongs to logistic regression, and cannot go with kind = \"boost\"");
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

    /// Those that were changed.
    fn tree_keys(&self) -> impl Iterator<Item = &'static str> {
        let default = Self::default();
        let keys = [
            ("trees", self.trees != default.trees),
            ("depth", self.depth != default.depth),
            ("bins", self.bins != default.bins),
            ("min_gain", self.min_gain != default.min_gain),
            ("min_child_weight", self.min_child_weight != default.min_child_weight),
            ("row_sample", self.row_sample != default.row_sample),
            ("column_sample", self.column_sample != default.column_sample),
            ("early_stopping", self.early_stopping.is_some()),
            ("local_trees", self.local_trees != default.local_trees),
        ];
        keys.into_iter().filter_map(|(key, changed)| changed.then_some(key))
    }

    fn uses_paillier(&self) -> bool {
        match self.protocol {
            Protocol::Open => false,
            Protocol::NoisyResiduals => self.cipher != Cipher::Plain,
            _ => self.cipher == Cipher::Paillier,
        }
    }
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            kind: Kind::Logistic,
            intercept: true,
            l2: None,
            cipher: Cipher::Lattice,
            key_bits: 2048,
            named_protocol: None,
            protocol: Protocol::Sealed,
            laplace_scale: 0.05,
            precision_bits: None,
            optimizer: Optimizer::Lbfgs,
            max_passes: None,
            learning_rate: None,
            epochs: 30,
            batch_size: 32,
            staleness: 0,
            trees: 30,
            depth: 4,
            bins: 32,
            min_gain: 0.0,
            min_child_weight: 1.0,
            row_sample: 1.0,
            column_sample: 1.0,
            early_stopping: None,
            validation: 0.1,
            local_trees: 0,
        }
    }
}

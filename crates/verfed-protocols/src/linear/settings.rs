//! The settings of a linear model.

use verfed_data::response::Family;

use crate::cross_product::Cipher;

/// The `[model]` table of a linear model of any family, with its defaults filled in.
#[derive(Clone, Copy)]
pub struct Settings {
    pub family: Family,
    pub cipher: Cipher,
    pub intercept: bool,
    /// The penalty. If it is not set, it follows from the number of rows.
    pub l2: Option<f64>,
    pub protocol: Protocol,
    /// The fractional bits of the parts and residuals that a textbook protocol sends.
    pub precision_bits: Option<u32>,
    pub optimizer: Optimizer,
    pub standard_errors: bool,
}

/// How the parties compute a gradient. All but the first are textbook protocols, which disclose more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Sealed,
    EncryptedResiduals,
    /// Residuals get Laplace noise, and parts go under a Paillier key of `key_bits`.
    NoisyResiduals {
        laplace_scale: f64,
        key_bits: usize,
    },
    Open,
}

/// The method that minimises the objective.
#[derive(Clone, Copy)]
pub enum Optimizer {
    Lbfgs {
        max_passes: Option<usize>,
    },
    /// Mini-batch descent, which only a textbook protocol can run.
    Sgd(SgdSettings),
}

/// The settings of mini-batch stochastic gradient descent.
#[derive(Clone, Copy)]
pub struct SgdSettings {
    pub learning_rate: f64,
    pub epochs: usize,
    pub batch_size: usize,
    /// Whether a feature party sends the next batch's parts before it has this one's gradient.
    pub is_stale: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            family: Family::Logistic,
            cipher: Cipher::Lattice,
            intercept: true,
            l2: None,
            protocol: Protocol::Sealed,
            precision_bits: None,
            optimizer: Optimizer::Lbfgs { max_passes: None },
            standard_errors: false,
        }
    }
}

impl Default for SgdSettings {
    fn default() -> Self {
        Self { learning_rate: 0.1, epochs: 30, batch_size: 32, is_stale: false }
    }
}

//! The model that a party serves.

use std::sync::Arc;

use verfed_core::Result;
use verfed_data::bands::Bands;
use verfed_data::model::Predictor;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::Cipher;
use verfed_protocols::scoring::{JointScorer, Terms};

/// The model that a party serves, and the settings that it scores under.
pub struct ServedModel {
    pub predictor: Arc<Predictor>,
    pub cipher: Cipher,
    pub bands: Option<Bands>,
    pub terms: Terms,
}

impl ServedModel {
    /// Agrees with the peers of a new connection on what the label party gets.
    pub fn start(&self, context: &mut Context) -> Result<JointScorer> {
        JointScorer::start(context, self.cipher, &self.predictor, self.bands.as_ref(), self.terms)
    }
}

//! What a party saves of a training: its predictor, and what later rows are compared with.

use std::collections::BTreeMap;

use crate::bins::{BinCounts, Bins};
use crate::embedding::EmbeddingPrivacy;
use crate::fallback::Fallback;
use crate::forest::Forest;
use crate::model::{InteractionTerm, Predictor};
use crate::response::Family;
use crate::table::aggregate::Recipe;

/// One party's saved model: its predictor, and the facts of the run that trained it.
pub struct Model {
    /// The training run. Parts of different runs do not fit together.
    pub run: String,
    pub party: String,
    /// Everyone who holds a part, the label party first.
    pub parties: Vec<String>,
    /// Whether a simulation trained it. A model of format 1 does not say, and counts as real.
    pub simulated: bool,
    /// Whether L-BFGS converged, if that is known.
    pub converged: Option<bool>,
    /// What was done to each embedding before training.
    pub embeddings: BTreeMap<String, EmbeddingPrivacy>,
    /// Whether its noise is drawn for ids as they are spelt, as in format 1, and not for normalised ones.
    pub spelt_ids: bool,
    /// How the party's transactions were aggregated, if they were.
    pub aggregation: Option<Recipe>,
    pub predictor: Predictor,
    /// What later rows are compared with. Only the label party has it.
    pub reference: Option<Reference>,
}

/// The training results that `evaluate` and `drift` compare new rows with.
#[derive(Default)]
pub struct Reference {
    /// The label party's model without its partners.
    pub alone: Option<Predictor>,
    /// Its model for the people whom a partner lacks, if training made one.
    pub fallback: Option<Fallback>,
    /// Deciles of the predictions that training scored, and the rows in each.
    pub scores: Option<(Bins, Vec<usize>)>,
    /// The name and the counts of every party's features, if training counted them.
    pub tallies: Vec<(String, BinCounts)>,
    /// The sorted fingerprints of the rows that either model was trained on.
    pub training_rows: Vec<[u8; 6]>,
}

impl Model {
    /// Checks that a stored model is one that training could have made.
    pub fn is_sound(&self) -> bool {
        let reference =
            self.reference.as_ref().is_none_or(|Reference { alone, fallback, scores, tallies, .. }| {
                let deciles = |(bins, sizes): &(Bins, Vec<usize>)| {
                    matches!(bins, Bins::Ranges { .. }) && bins.is_sound() && bins.could_have(sizes)
                };
                let mut own = alone.iter().chain(fallback.iter().map(|fallback| &fallback.predictor));
                own.all(|own| own.is_sound() && own.part.crosses().is_empty())
                    && scores.iter().all(deciles)
                    && tallies.iter().all(|(_, counts)| counts.is_sound())
            });

        let is_partner =
            |cross: &InteractionTerm| self.parties.iter().skip(1).any(|name| *name == cross.partner);
        let has_turns = self.predictor.part.sealed_forest().is_none_or(|Forest { sealed, trees, .. }| {
            let turns = sealed.as_deref().unwrap_or_default();
            self.parties.first() != Some(&self.party)
                || turns.len() == trees.len()
                    && turns
                        .iter()
                        .zip(trees)
                        .all(|(turn, tree)| turn.partner < self.parties.len() - 1 && !tree.values.is_empty())
        });
        let response = &self.predictor.response;
        let own_models = self.reference.iter().flat_map(|reference| {
            reference.alone.iter().chain(reference.fallback.iter().map(|fallback| &fallback.predictor))
        });
        let names_classes = self.parties.first() != Some(&self.party)
            || response.family != Family::OneVsRest
            || !response.classes.is_empty();
        has_turns
            && names_classes
            && own_models
                .map(|own| &own.response)
                .all(|own| (own.family, &own.classes) == (response.family, &response.classes))
            && self.aggregation.iter().all(Recipe::is_sound)
            && self.predictor.is_sound()
            && self.predictor.part.crosses().iter().all(is_partner)
            && reference
    }
}

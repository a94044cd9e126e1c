//! What the feature parties let the label party have of a score.
//!
//! ```text
//! features → label   score terms   its step for sealed trees, and whether it gives only bands
//! label → features   score terms   with several feature parties, the strictest of them
//! ```

use serde::{Deserialize, Serialize};
use verfed_core::{PartyId, Result, refuse};
use verfed_data::model::{Part, Predictor};
use verfed_net::{Link, Message};

const SCORE_TERMS: Message<Terms> = Message::new("score terms");

/// The coarsest `score_step` that a job may set.
const MAX_STEP: f64 = 64.0;

/// One party's terms, or those that hold for all.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Terms {
    pub step: f64,
    pub bands_only: bool,
    /// Whether this party names its reasons. Each party decides that for itself.
    #[serde(skip)]
    pub names_reasons: bool,
}

impl Terms {
    /// Refuses a model that cannot be scored under these terms.
    pub fn check(self, predictor: &Predictor) -> Result<()> {
        if self.bands_only && matches!(&predictor.part, Part::Boost(forest) if forest.sealed.is_none()) {
            refuse!(
                "this model's trees are not sealed, so scoring them shows their leaves and cannot keep to \
                 `bands_only`"
            );
        }
        Ok(())
    }

    /// Agrees on the strictest of the feature parties' terms.
    pub(super) fn agree(self, link: &mut Link) -> Result<Self> {
        let (label, partners) = (link.roster().label_party(), link.roster().feature_parties());
        if link.me() != label {
            link.send(label, SCORE_TERMS, &self)?;
            return if partners.len() > 1 { self.stricter(link, label) } else { Ok(self) };
        }
        let all = partners.iter().try_fold(Self::default(), |all, &partner| all.stricter(link, partner))?;
        if partners.len() > 1 {
            link.broadcast(SCORE_TERMS, &all)?;
        }
        Ok(all)
    }

    /// Returns the stricter of these terms and those that a peer sends.
    fn stricter(self, link: &mut Link, peer: PartyId) -> Result<Self> {
        let Self { step, bands_only, .. } = link.receive(peer, SCORE_TERMS)?;
        if !(0.0..=MAX_STEP).contains(&step) {
            return Err(link.violation(peer, "a `score_step` past the limit"));
        }
        Ok(Self { step: self.step.max(step), bands_only: self.bands_only || bands_only, ..self })
    }
}

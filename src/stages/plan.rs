//! The settings of one fit.

use verfed_core::{PrivacySettings, Roster};
use verfed_crypto::Secret;
use verfed_data::objective::Objective;
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::features::{self, BinnedColumn};

use crate::job::{Agreement, ModelTable, Sharing};
use crate::policy::guard::Guard;
use crate::policy::notice;
use crate::policy::score_guard::ScoreGuard;

/// The settings of the stages from the split to the scores. `train` has one plan; a sweep or an audit varies
/// it.
#[derive(Clone)]
pub struct Plan {
    pub purpose: Purpose,
    pub agreement: Agreement,
    /// The disclosures of this purpose and this agreement, which the guards count.
    pub disclosures: Vec<Disclosure>,
    pub guard: Guard,
    pub sharing: Sharing,
    /// Whether the label party tells each partner the IV of its columns.
    pub shares_iv: bool,
    pub max_scored_rows: Option<usize>,
    /// The passes of this run's earlier fits, which the guard on sums counts too.
    pub earlier_passes: usize,
    pub is_node: bool,
    /// The source of this party's flips, split and samples.
    pub secret: Secret,
}

/// What the stages are run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A model that is trained, or applied.
    Model,
    /// A model for the audit, which follows one fit: it has no crosses, and is not fitted again.
    Audit,
    /// The bins and the selection alone, with no model.
    Features,
}

impl Plan {
    /// Gives a feature party's columns their aliases, unless it shares its names.
    pub fn hide_names(&self, columns: &mut [BinnedColumn]) {
        if !self.sharing.names {
            features::assign_aliases(columns, &self.secret);
        }
    }

    pub fn objective(&self) -> Objective {
        self.agreement.model.objective(&self.agreement.privacy)
    }

    pub fn score_guard(&self) -> ScoreGuard<'_> {
        ScoreGuard { guard: &self.guard, sharing: self.sharing, is_node: self.is_node }
    }

    /// Returns a copy with another model and other privacy, for a simulation that compares them. It compares
    /// scores, so it does without `bands_only`.
    pub fn varied(&self, roster: &Roster, model: ModelTable, privacy: PrivacySettings) -> Self {
        let agreement = self.agreement.varied(model, privacy);
        Self {
            disclosures: notice::of_training(roster, &agreement),
            agreement,
            sharing: Sharing { bands_only: false, ..self.sharing },
            shares_iv: false,
            ..self.clone()
        }
    }
}

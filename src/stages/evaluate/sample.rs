//! The scores and the true labels that a run measures.

use verfed_data::bands::Bands;
use verfed_data::response::Response;
use verfed_data::scored::Scored;
use verfed_data::target::Target;

use crate::checkpoint::Without;
use crate::stages::read::Baseline;

/// Some rows' true labels, their scores as they would be given, and those of the label party's own model.
pub(super) struct Sample {
    pub scored: Scored,
    pub alone: Scored,
    pub labels: Target,
}

/// All that is measured in one run.
pub(super) struct Samples<'a> {
    pub party: &'a str,
    pub response: &'a Response,
    pub bands: Option<&'a Bands>,
    /// Whether the joint model's probabilities only stand for bands.
    pub is_bands_only: bool,
    /// The common rows that no model was trained on.
    pub matched: &'a Sample,
    /// Those rows and then the other such rows, which the fallback scores.
    pub whole_book: Option<&'a Sample>,
    pub train: Option<&'a Sample>,
    /// The baseline of the matched rows and then of the unmatched ones, and whether its risk rises with it.
    pub baseline: Option<(Baseline, bool)>,
    /// A second model's scores of the matched rows, and whether those only stand for bands.
    pub other: Option<(Scored, bool)>,
    pub without: &'a [Without],
}

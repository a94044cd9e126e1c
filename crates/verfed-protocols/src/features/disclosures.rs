//! What binning and selection disclose.

use verfed_core::PrivacySettings;

use super::settings::SelectSettings;
use crate::disclosure::Learner::{FeatureParties, LabelParty};
use crate::disclosure::{Disclosure, Subject, Sums};

/// Lists what binning and selection disclose. `sends_woe` says whether any column is encoded by its WOE.
pub fn disclosures(select: &SelectSettings, privacy: &PrivacySettings, sends_woe: bool) -> Vec<Disclosure> {
    let (labels, _) = Subject::labels(privacy);
    let mut all = vec![
        Disclosure::new(
            LabelParty,
            Subject::Columns,
            "learns the rows and positives in each of the others' bins",
        ),
        Disclosure::new(FeatureParties, labels, "learns which bins merge and which columns are dropped"),
    ];
    if sends_woe {
        let predicate = "learns the WOE of its bins, and so each one's rate of positives";
        all.push(Disclosure::new(FeatureParties, labels, predicate).with_sums(Some(Sums::Bins)));
    }
    if select.needs_correlations() {
        let correlations =
            Disclosure::new(LabelParty, Subject::Columns, "learns the correlation of every pair of columns");
        all.push(correlations.with_sums(Some(Sums::CorrelatedColumns)));
    }
    all
}

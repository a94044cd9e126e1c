//! What growing trees from open histograms discloses.

use verfed_core::PrivacySettings;
use verfed_data::encoding::{Encode, PrepareSettings};

use super::settings::Settings;
use crate::disclosure::Learner::{FeatureParties, Holders, LabelParty};
use crate::disclosure::{Disclosure, Subject, Sums};

/// Lists what growing trees discloses.
///
/// Nodes and histograms are accepted by naming the protocol. Beyond that, a table must be as large as a
/// logistic fit's first pass needs, so each column counts as one sum.
pub fn disclosures(
    settings: &Settings,
    prepare: &PrepareSettings,
    privacy: &PrivacySettings,
) -> Vec<Disclosure> {
    let (subject, labels) = Subject::labels(privacy);
    let nodes = format!(
        "sees which training rows share a node, since these trees are not sealed, and that speaks about \
         {labels} and about the others' columns"
    );
    let histograms = "sees the side of each split that each training row takes, and histograms from which \
                      it can work out many rows' bins at the others";
    let mut all = vec![
        Disclosure::new(Holders, Subject::Columns, "learns the others' column counts")
            .with_sums(Some(Sums::Columns)),
        Disclosure::new(FeatureParties, subject, nodes)
            .with_sums((prepare.encode != Encode::Woe).then_some(Sums::Columns)),
        Disclosure::new(LabelParty, Subject::Columns, histograms),
    ];
    all.extend(settings.cipher.disclosure(privacy));
    all
}

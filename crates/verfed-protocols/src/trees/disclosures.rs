//! What growing trees discloses.

use verfed_core::PrivacySettings;
use verfed_data::encoding::{Encode, PrepareSettings};

use super::settings::{Protocol, Settings};
use crate::disclosure::Learner::{FeatureParties, Holders, LabelParty};
use crate::disclosure::{Disclosure, Subject, Sums};
use crate::units;

/// Lists what growing trees discloses.
///
/// Open nodes and histograms are accepted by naming their protocol. Under either protocol, a table must be as
/// large as a logistic fit's first pass needs, so each column counts as one sum.
pub fn disclosures(
    settings: &Settings,

    prepare: &PrepareSettings,
    privacy: &PrivacySettings,
) -> Vec<Disclosure> {
    let (subject, labels) = Subject::labels(privacy);
    let (at_partners, at_label_party) = match settings.protocol {
        Protocol::Sealed => (
            format!("learns its own splits and where they stand in each tree, which were chosen by {labels}"),
            match settings.early_stopping {
                Some(_) => "learns each leaf's value, who owns each split, and one validation loss a tree",
                None => "learns each leaf's value and who owns each split",
            },
        ),
        Protocol::Secureboost => (
            format!(
                "sees which training rows share a node, since these trees are not sealed, and that speaks \
                 about {labels} and about the others' columns"
            ),
            "sees the side of each split that each training row takes, and histograms from which it can \
             work out many rows' bins at the others",
        ),
    };
    let mut all = vec![
        Disclosure::new(Holders, Subject::Columns, "learns the others' column counts")
            .with_sums(Some(Sums::Columns)),
        Disclosure::new(FeatureParties, subject, at_partners)
            .with_sums((prepare.encode != Encode::Woe).then_some(Sums::Columns)),
        Disclosure::new(LabelParty, Subject::Columns, at_label_party)
            .named((settings.protocol == Protocol::Secureboost).then_some("secureboost")),
    ];
    all.push(units::disclosure(settings.family));
    all.extend(settings.cipher.disclosure(privacy));
    all
}

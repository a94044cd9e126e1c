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

/// Describes what `share_iv` discloses. An exact IV can be solved for the counts in the bins, so it counts as
/// those unless they are `counted` already.
pub fn iv_disclosure(privacy: &PrivacySettings, counted: bool) -> Disclosure {
    let predicate = "learns the IV of its columns, from which it may work out its bins' rates (`share_iv`)";
    Disclosure::new(FeatureParties, Subject::labels(privacy).0, predicate)
        .with_sums((!counted).then_some(Sums::Bins))
}

/// Lists what several label parties disclose to one another.
pub fn pooling_disclosures(label_parties: usize) -> Vec<Disclosure> {
    let totals = "learns those counts only as totals over the label parties, and the mean and missing share of \
                  each column that several of them have";
    let of_two = "can subtract its own figures from those totals, and so learns the other's";
    let of_pairs = "learns the other's mean and missing share of a column that only it and one other have";
    let all = [totals, if label_parties == 2 { of_two } else { of_pairs }].into_iter();
    all.map(|predicate| Disclosure::new(LabelParty, Subject::Totals, predicate)).collect()
}

//! What alignment and a count disclose.

use verfed_core::Roster;

use super::count::COUNT_DELTA;
use super::settings::AlignSettings;
use crate::disclosure::Learner::{Holders, LabelParty};
use crate::disclosure::{Disclosure, Subject};

/// Lists what alignment discloses.
pub fn disclosures(roster: &Roster) -> Vec<Disclosure> {
    let mut all = vec![
        Disclosure::new(Holders, Subject::Ids, "learns which ids are common, and how many the other has"),
        padding_disclosure(),
    ];
    if roster.feature_parties().len() > 1 {
        let predicate = "also learns which of its ids each feature party has";
        all.push(Disclosure::new(LabelParty, Subject::Ids, predicate));
    }
    all
}

/// Says what comparing the ids' padding discloses.
pub fn padding_disclosure() -> Disclosure {
    Disclosure::new(
        Holders,
        Subject::Ids,
        "learns the length of a partner's ids, if they are padded with zeros",
    )
}

/// Says what a count discloses: that of `--count-only`, or the one that `min_overlap` takes first.
pub fn count_disclosure(settings: &AlignSettings) -> Disclosure {
    let noise = settings
        .count_epsilon
        .map_or(String::new(), |epsilon| format!(" plus noise (ε = {}, δ = {COUNT_DELTA:e})", epsilon.get()));
    let predicate =
        format!("learns from a count the number of common ids{noise}, and how many the other has, but no id");
    Disclosure::new(Holders, Subject::Ids, predicate)
}

/// Says what a node's cached list discloses.
pub fn cached_disclosure() -> Disclosure {
    let predicate = "keeps a node's long list of ids in keyed form, and until that key is renewed learns how many \
                     ids join or leave, and can tell when one that it has brought before does";
    Disclosure::new(LabelParty, Subject::Ids, predicate)
}

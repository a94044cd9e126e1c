//! What scoring discloses.

use verfed_core::Roster;
use verfed_data::bands::Lookup;
use verfed_data::model::Part;

use crate::disclosure::Learner::{FeatureParties, LabelParty};
use crate::disclosure::{Disclosure, Subject, summed_partners};

/// The ways in which a model is scored.
#[derive(Clone, Copy)]
pub enum Scoring {
    Parts,
    PartsByClass,
    SealedTrees,
    OpenLeaves,
}

impl Scoring {
    pub fn of(part: &Part) -> Self {
        match part {
            Part::Linear(_) => Self::Parts,
            Part::OneVsRest(_) => Self::PartsByClass,
            Part::Boost(forest) if forest.sealed.is_some() => Self::SealedTrees,
            Part::Boost(_) => Self::OpenLeaves,
        }
    }
}

/// Says what scoring discloses, unless a partner gives only bands. `rows` says which are scored, as in "each
/// held-out row".
pub fn disclosure(roster: &Roster, scoring: Scoring, rows: &str) -> Disclosure {
    let partners = summed_partners(roster);
    let predicate = match scoring {
        Scoring::SealedTrees => format!("learns {rows}'s rounded score, and none of its leaves"),
        Scoring::Parts => format!("learns the rounded part that {partners} adds to {rows}'s score"),
        Scoring::PartsByClass => {
            format!("learns the rounded part that {partners} adds to {rows}'s score for each class")
        }
        Scoring::OpenLeaves => format!(
            "learns which leaves the splits of {partners} leave open for {rows}, and so its side of many \
             thresholds"
        ),
    };
    Disclosure::new(LabelParty, Subject::Columns, predicate)
        .named(matches!(scoring, Scoring::OpenLeaves).then_some("secureboost"))
}

/// Says what a partner's warnings about unusual values disclose.
pub fn doubts_disclosure() -> Disclosure {
    let predicate =
        "learns for which scored rows a partner has a value unlike those in training, and not which value";
    Disclosure::new(LabelParty, Subject::Columns, predicate)
}

/// Lists what finding the rows that a request names discloses.
pub fn lookup_disclosures(roster: &Roster, lookup: Lookup) -> Vec<Disclosure> {
    let (asked, list) = match lookup {
        Lookup::Known => (
            "sees when an id is asked for, and which only if every partner has it",
            "learns how many rows a partner serves and how many join or leave, and until the list's key is \
             renewed can tell when an id that it has asked for joins or leaves",
        ),
        Lookup::Blind => (
            "sees when an id is asked for, and never which",
            "holds a partner's part for every row under encryption, and learns roughly how many there are \
             and when they change",
        ),
    };
    let known = format!(
        "learns whether {} has each id that it asks for, and can ask for any",
        FeatureParties.name(roster)
    );
    vec![
        Disclosure::new(FeatureParties, Subject::Ids, asked),
        Disclosure::new(LabelParty, Subject::Ids, list),
        Disclosure::new(LabelParty, Subject::Ids, known),
    ]
}

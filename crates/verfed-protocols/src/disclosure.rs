//! What a protocol tells whom, as data. The notice, the report, `check` and the guards all read it.
//!
//! Each protocol returns its own from a function named `disclosures`. `docs/security.md` has the full
//! account.

use verfed_core::{Mechanism, PrivacySettings, Roster};

/// One thing that a party learns.
#[derive(Clone, Debug)]
pub struct Disclosure {
    pub learner: Learner,
    pub subject: Subject,
    /// The exact sums over the training rows that it consists of, if any.
    pub sums: Option<Sums>,
    /// The name under which a node must accept it, if it goes beyond what a sealed job discloses.
    pub name: Option<&'static str>,
    /// The rest of the sentence that states it, whose subject is the learner.
    predicate: String,
}

/// Who learns something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learner {
    LabelParty,
    FeatureParties,
    /// The label party and the feature parties.
    Holders,
    Arbiter,
}

/// Whose data a disclosure is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Ids,
    Labels,
    /// Labels under differential privacy, which need no guard.
    PrivateLabels,
    /// The columns of the parties other than the learner.
    Columns,
    /// Totals that disclose nothing about any single row.
    Totals,
}

/// How many sums a learner gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sums {
    /// One for each of its bins.
    Bins,
    /// One for each of its columns with each of another party's.
    CorrelatedColumns,
    /// One for each of its columns.
    Columns,
    /// One for each of its columns, in each pass.
    ColumnsEachPass,
    /// One for each pair of its own columns, in each model.
    OwnPairs,
    /// One for each pair of all parties' columns, in each model.
    AllPairs,
}

/// A learner's sizes in the step that is about to run. Those that play no part in it are zero.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub bins: usize,
    pub correlated_columns: usize,
    pub columns: usize,
    pub passes: usize,
    /// The pairs of its own columns and of all parties', over all models.
    pub pairs: [usize; 2],
}

impl Disclosure {
    /// Creates a disclosure without sums. `predicate` continues a sentence that starts with the learner.
    pub fn new(learner: Learner, subject: Subject, predicate: impl Into<String>) -> Self {
        Self { learner, subject, sums: None, name: None, predicate: predicate.into() }
    }

    pub fn with_sums(self, sums: Option<Sums>) -> Self {
        Self { sums, ..self }
    }

    /// Sets the name under which a node must accept it.
    pub fn named(self, name: Option<&'static str>) -> Self {
        Self { name, ..self }
    }

    /// Adds a clause to its sentence.
    pub fn and(self, clause: &str) -> Self {
        Self { predicate: format!("{}, {clause}", self.predicate), ..self }
    }

    /// Returns the sentence that a run prints and records.
    pub fn statement(&self, roster: &Roster) -> String {
        format!("{} {}", self.learner.name(roster), self.predicate)
    }
}

impl Learner {
    /// Names the learner, as the subject of a singular verb.
    pub fn name(self, roster: &Roster) -> &str {
        match (self, &roster.feature_parties()[..], roster.arbiter()) {
            (Self::LabelParty, ..) if roster.has_several_label_parties() => "each label party",
            (Self::LabelParty, ..) => roster.name(roster.label_party()),
            (Self::FeatureParties, &[partner], _) => roster.name(partner),
            (Self::FeatureParties, ..) => "each feature party",
            (Self::Holders, _, None) => "each party",
            (Self::Holders, ..) => "each party with a table",
            (Self::Arbiter, _, arbiter) => arbiter.map_or("an arbiter", |arbiter| roster.name(arbiter)),
        }
    }
}

impl Subject {
    /// Returns which labels a protocol is given under these settings, and the words for them.
    pub fn labels(privacy: &PrivacySettings) -> (Self, &'static str) {
        match (privacy.label_epsilon, privacy.mechanism) {
            (Some(_), Mechanism::Flip) => (Self::PrivateLabels, "the flipped labels"),
            (Some(_), Mechanism::Sums) => (Self::PrivateLabels, "the labels, under noise,"),
            (None, _) => (Self::Labels, "the labels"),
        }
    }
}

/// Counts the sums over `subject` that these disclosures give a learner of these sizes.
pub fn count_sums(disclosures: &[Disclosure], learner: Learner, subject: Subject, sizes: Sizes) -> usize {
    let applies = |disclosure: &&Disclosure| {
        disclosure.subject == subject && [learner, Learner::Holders].contains(&disclosure.learner)
    };
    let count = |sums| match sums {
        Sums::Bins => sizes.bins,
        Sums::CorrelatedColumns => sizes.correlated_columns,
        Sums::Columns => sizes.columns,
        Sums::ColumnsEachPass => sizes.columns * sizes.passes,
        Sums::OwnPairs => sizes.pairs[0],
        Sums::AllPairs => sizes.pairs[1],
    };
    disclosures.iter().filter(applies).filter_map(|disclosure| disclosure.sums).map(count).sum()
}

/// Names the feature parties as the owners of a summed part: `shop + telco`.
pub fn summed_partners(roster: &Roster) -> String {
    roster.holder_names()[1..].join(" + ")
}

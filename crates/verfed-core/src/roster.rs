//! Who takes part, and in which role.

use serde::{Deserialize, Serialize};

use crate::format::{quoted, suggestion};
use crate::{Result, refuse};

pub const MAX_PARTIES: usize = 32;

/// A party's part in a job: it holds the labels, features alone, or the key that decrypts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Label,
    Features,
    Arbiter,
}

/// A party's place in the roster, which is the same at every party.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct PartyId(usize);

/// The parties, in the order of their names. One holds the label, or else several do, beside one feature
/// party.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Roster {
    parties: Vec<(String, Role)>,
    arbiter_takes_part: bool,
    /// The one of several label parties that takes part in a step between two.
    sole_label_party: Option<PartyId>,
    /// The feature party that takes no part in a step.
    absent: Option<PartyId>,
}

impl PartyId {
    pub fn at(index: usize) -> Self {
        Self(index)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

impl Roster {
    /// Sorts the parties by name, and checks their number, names and roles.
    pub fn new(parties: impl IntoIterator<Item = (String, Role)>) -> Result<Self> {
        let mut parties: Vec<_> = parties.into_iter().collect();
        parties.sort_by(|a, b| a.0.cmp(&b.0));
        if parties.len() > MAX_PARTIES {
            refuse!("a job takes at most {MAX_PARTIES} parties");
        }
        for (index, (name, _)) in parties.iter().enumerate() {
            check_name(name, "a party")?;
            // Each party gets a folder, and some file systems ignore case.
            if parties[..index].iter().any(|(other, _)| other.to_lowercase() == name.to_lowercase()) {
                refuse!("two parties are called {}", quoted(name));
            }
        }
        let roster = Self { parties, arbiter_takes_part: true, sole_label_party: None, absent: None };
        match roster.label_parties().len() {
            0 => refuse!("one party must have role = \"label\""),
            labels if labels > 1 && roster.parties.len() > labels + 1 => {
                refuse!("several label parties can have only one partner, with role = \"features\"")
            }
            _ => {}
        }
        if roster.feature_parties().is_empty() {
            refuse!("at least one party must have role = \"features\"");
        }
        if roster.with_role(Role::Arbiter).count() > 1 {
            refuse!("at most one party can have role = \"arbiter\"");
        }
        Ok(roster)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = PartyId> + use<> {
        (0..self.parties.len()).map(PartyId)
    }

    /// Looks a party up by name. The error suggests the nearest one.
    pub fn find(&self, name: &str) -> Result<PartyId> {
        let names: Vec<_> = self.ids().map(|party| self.name(party)).collect();
        match names.iter().position(|&known| known == name) {
            Some(index) => Ok(PartyId(index)),
            None => refuse!("the job has no party {}; {}", quoted(name), suggestion(name, &names)),
        }
    }

    pub fn name(&self, party: PartyId) -> &str {
        &self.parties[party.0].0
    }

    pub fn role(&self, party: PartyId) -> Role {
        self.parties[party.0].1
    }

    /// Returns the label party, or the first of several.
    pub fn label_party(&self) -> PartyId {
        self.with_role(Role::Label).next().expect("checked when the roster was made")
    }

    pub fn label_parties(&self) -> Vec<PartyId> {
        self.with_role(Role::Label).collect()
    }

    pub fn has_several_label_parties(&self) -> bool {
        self.with_role(Role::Label).nth(1).is_some()
    }

    /// Returns the party that every other one connects to. It relays, adds up and commits first.
    ///
    /// This is the label party or, if there are several, their partner. Use it where the labels play no part.
    pub fn coordinator(&self) -> PartyId {
        if self.has_several_label_parties() { self.feature_parties()[0] } else { self.label_party() }
    }

    /// Lists the other parties that have a table.
    pub fn coordinated_parties(&self) -> Vec<PartyId> {
        if self.has_several_label_parties() { self.label_parties() } else { self.feature_parties() }
    }

    pub fn feature_parties(&self) -> Vec<PartyId> {
        self.with_role(Role::Features).collect()
    }

    /// Lists the parties that hold a part of a model, the label party first.
    pub fn holders(&self) -> Vec<PartyId> {
        self.with_role(Role::Label).chain(self.feature_parties()).collect()
    }

    pub fn holder_names(&self) -> Vec<String> {
        self.holders().into_iter().map(|holder| self.name(holder).into()).collect()
    }

    /// Returns the arbiter, if there is one and it takes part.
    pub fn arbiter(&self) -> Option<PartyId> {
        self.with_role(Role::Arbiter).next().filter(|_| self.arbiter_takes_part)
    }

    /// Leaves the arbiter out, for a command that has nothing to decrypt.
    pub fn without_arbiter(&self) -> Self {
        Self { arbiter_takes_part: false, ..self.clone() }
    }

    /// Leaves every other label party out, for a step between this one and the feature party.
    pub fn with_sole_label_party(&self, party: PartyId) -> Self {
        Self { sole_label_party: Some(party), ..self.clone() }
    }

    /// Leaves one of several feature parties out.
    pub fn without(&self, party: PartyId) -> Self {
        Self { absent: Some(party), ..self.clone() }
    }

    /// Lists the parties that `party` connects to, in a star around the coordinator.
    pub fn peers_of(&self, party: PartyId) -> Vec<PartyId> {
        match self.role(party) {
            _ if party == self.coordinator() => {
                self.coordinated_parties().into_iter().chain(self.arbiter()).collect()
            }
            Role::Arbiter if !self.arbiter_takes_part => Vec::new(),
            _ => vec![self.coordinator()],
        }
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = PartyId> {
        let sole = self.sole_label_party.filter(|_| role == Role::Label);
        self.ids()
            .filter(|&party| Some(party) != self.absent)
            .filter(move |&party| self.role(party) == role && sole.is_none_or(|sole| sole == party))
    }
}

/// Checks that a name is safe as a folder's name, and as the part of a feature's name before the dot. `what`
/// says in the error what it would name.
pub fn check_name(name: &str, what: &str) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if !(1..=40).contains(&name.chars().count()) || !name.chars().all(allowed) || name.starts_with('-') {
        refuse!("{} cannot name {what}: use up to 40 letters, digits, `_` and `-`", quoted(name));
    }
    Ok(())
}

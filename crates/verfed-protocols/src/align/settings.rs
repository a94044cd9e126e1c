//! The settings of alignment.

use serde::de::Error;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use verfed_core::{Epsilon, Result, Roster, ranges, refuse};
use verfed_crypto::Hash;
use verfed_data::table::{Country, IdRules, Normalise};

/// The `[align]` table.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlignSettings {
    pub protocol: AlignProtocol,
    pub hash: AlignHash,
    #[serde(deserialize_with = "rules")]
    pub normalise: Vec<Normalise>,
    pub country: Option<Country>,
    /// The fewest common ids with which a job goes on. If it is set, the parties count first.
    #[serde(deserialize_with = "ranges::count")]
    pub min_overlap: Option<usize>,
    /// The ε that makes a count differentially private.
    pub count_epsilon: Option<Epsilon>,
}

/// The oblivious pseudorandom function that alignment uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignProtocol {
    #[default]
    Ot,
    Ecdh,
    Rsa,
}

/// The hash function that alignment uses.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignHash {
    #[default]
    Sha256,
    Sm3,
}

impl AlignSettings {
    pub fn id_rules(&self) -> IdRules<'_> {
        IdRules { hash: self.hash.function(), normalise: &self.normalise, country: self.country }
    }

    /// Refuses settings that do not fit each other or the roster.
    pub fn check(&self, roster: &Roster) -> Result<()> {
        if roster.feature_parties().len() > 1 && (self.min_overlap.is_some() || self.count_epsilon.is_some())
        {
            refuse!("`min_overlap` and `count_epsilon` need a count, which only two parties can make");
        }
        if self.country.is_some() && !self.normalise.contains(&Normalise::Phone) {
            refuse!("`country` is for phone numbers, and needs normalise = \"phone\"");
        }
        Ok(())
    }
}

impl AlignHash {
    pub fn function(self) -> Hash {
        match self {
            Self::Sha256 => Hash::Sha256,
            Self::Sm3 => Hash::Sm3,
        }
    }
}

/// Reads one rule, or a list of them.
fn rules<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Normalise>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Names {
        One(String),
        List(Vec<String>),
    }
    let rule = |name: String| Normalise::deserialize(StrDeserializer::<D::Error>::new(name.trim()));
    let rules = Names::deserialize(input).and_then(|names| {
        match names {
            Names::One(name) => vec![name],
            Names::List(names) => names,
        }
        .into_iter()
        .map(rule)
        .collect()
    });
    rules.map_err(|_| {
        D::Error::custom(
            "this is \"lowercase\", \"digits\", \"phone\" or \"none\", or a list with one for each id column",
        )
    })
}

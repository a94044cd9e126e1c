//! The `[align]` table.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use verfed_crypto::Hash;

use super::{Epsilon, Roster, values};
use crate::error::{Result, refuse};
use crate::table::{Country, IdRules, Normalise};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlignSettings {
    pub protocol: AlignProtocol,
    pub hash: AlignHash,
    #[serde(deserialize_with = "rules")]
    pub normalise: Vec<Normalise>,
    pub country: Option<Country>,
    #[serde(deserialize_with = "values::count")]
    pub min_overlap: Option<usize>,
    pub count_epsilon: Option<Epsilon>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignProtocol {
    #[default]
    Ot,
    Ecdh,
    Rsa,
}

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

    pub(super) fn check(&self, roster: &Roster) -> Result<()> {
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

/// One rule, or a list of them.
fn rules<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Normalise>, D::Error> {
    let rule = |name: String| toml::Value::String(name).try_into();
    let rules: Result<_, _> = values::names(input)?.into_iter().map(rule).collect();
    rules.map_err(|_| {
        D::Error::custom(
            "this is \"lowercase\", \"digits\", \"phone\" or \"none\", or a list with one for each id column",
        )
    })
}

//! The `[prepare]` table.

use serde::{Deserialize, Serialize};
use verfed_core::format::quoted;
use verfed_core::{PartyId, Result, Roster, ranges, refuse};

use crate::bins::{LevelLimit, MAX_LEVELS};
use crate::table::MIN_LEVEL_ROWS;

const MAX_CROSSES: usize = 16;

/// The `[prepare]` table: which columns become features, and how they are encoded.
#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrepareSettings {
    pub encode: Encode,
    #[serde(deserialize_with = "ranges::share")]
    pub max_missing: f64,
    #[serde(deserialize_with = "ranges::share")]
    pub min_level: Option<f64>,
    #[serde(deserialize_with = "ranges::positive")]
    pub clip_sigma: Option<f64>,
    pub crosses: Vec<[String; 2]>,
}

/// The encodings, as `encode` names them.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Encode {
    Standard,
    Woe,
}

/// A column of the label party times a column of a feature party.
pub struct CrossedPair {
    pub partner: PartyId,
    pub label_column: String,
    pub partner_column: String,
}

impl PrepareSettings {
    /// Returns the limits on a category's levels, for so many training rows.
    pub fn level_limit(&self, rows: usize) -> LevelLimit {
        match self.min_level {
            None => LevelLimit { rows: MIN_LEVEL_ROWS, levels: MAX_LEVELS },
            Some(share) => {
                LevelLimit { rows: ((share * rows as f64).ceil() as usize).max(1), levels: usize::MAX }
            }
        }
    }

    /// Parses `crosses`, and checks that each joins a column of the label party with one of a feature party.
    pub fn crossed_pairs(&self, roster: &Roster) -> Result<Vec<CrossedPair>> {
        if self.crosses.len() > MAX_CROSSES {
            refuse!("a job takes at most {MAX_CROSSES} `crosses`");
        }
        let side = |name: &String| match name.split_once('.') {
            Some((party, column)) => Ok((roster.find(party)?, column.to_owned())),
            None => refuse!("write {} in `crosses` as PARTY.COLUMN", quoted(name)),
        };
        let pair = |[first, second]: &[String; 2]| {
            let mut sides = [side(first)?, side(second)?];
            sides.sort_by_key(|side| side.0 != roster.label_party());
            let [(label, label_column), (partner, partner_column)] = sides;
            if label != roster.label_party() || !roster.feature_parties().contains(&partner) {
                refuse!(
                    "cannot cross {} with {}: one column must be the label party's, and the other a feature \
                     party's",
                    quoted(first),
                    quoted(second)
                );
            }
            Ok(CrossedPair { partner, label_column, partner_column })
        };
        self.crosses.iter().map(pair).collect()
    }
}

impl Default for PrepareSettings {
    fn default() -> Self {
        Self {
            encode: Encode::Standard,
            max_missing: 0.95,
            min_level: None,
            clip_sigma: None,
            crosses: Vec::new(),
        }
    }
}

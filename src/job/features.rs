//! The `[prepare]`, `[bins]`, `[select]` and `[scorecard]` tables.

use serde::{Deserialize, Serialize};

use super::{PartyId, Roster, values};
use crate::error::{Result, refuse};
use crate::table::MIN_LEVEL_ROWS;
use crate::words::quoted;

/// Of one column, unless `min_level` is set. Each costs as much as a column.
pub const MAX_LEVELS: usize = 200;
const MAX_CROSSES: usize = 16;

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrepareSettings {
    pub encode: Encode,
    #[serde(deserialize_with = "values::share")]
    pub max_missing: f64,
    #[serde(deserialize_with = "values::share")]
    pub min_level: Option<f64>,
    #[serde(deserialize_with = "values::positive")]
    pub clip_sigma: Option<f64>,
    pub crosses: Vec<[String; 2]>,
}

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

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct BinSettings {
    pub method: Method,
    #[serde(deserialize_with = "values::bin_count")]
    pub count: usize,
    #[serde(deserialize_with = "values::share")]
    pub min_share: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Monotonic,
    Chimerge,
    Quantile,
    Width,
}

/// How the rate of positives runs as a column's value rises.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    #[default]
    Auto,
    Ascending,
    Descending,
    None,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectSettings {
    #[serde(deserialize_with = "values::non_negative")]
    pub min_iv: Option<f64>,
    #[serde(deserialize_with = "values::count")]
    pub top: Option<usize>,
    #[serde(deserialize_with = "values::share")]
    pub max_correlation: Option<f64>,
    #[serde(deserialize_with = "values::at_least_one")]
    pub max_vif: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScorecardSettings {
    #[serde(deserialize_with = "values::non_negative")]
    pub points: f64,
    #[serde(deserialize_with = "values::positive")]
    pub odds: f64,
    #[serde(deserialize_with = "values::at_least_one")]
    pub double: f64,
}

/// Which levels of a category stand by themselves. The others are pooled.
#[derive(Clone, Copy)]
pub struct LevelLimit {
    /// The fewest rows of a level, and of the pool.
    pub rows: usize,
    /// The most levels.
    pub levels: usize,
}

impl PrepareSettings {
    /// For so many training rows.
    pub fn level_limit(&self, rows: usize) -> LevelLimit {
        match self.min_level {
            None => LevelLimit { rows: MIN_LEVEL_ROWS, levels: MAX_LEVELS },
            Some(share) => {
                LevelLimit { rows: ((share * rows as f64).ceil() as usize).max(1), levels: usize::MAX }
            }
        }
    }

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
                    "cannot cross {} with {}: one column must be the label party's, and the other a feature party's",
                    quoted(first),
                    quoted(second)
                );
            }
            Ok(CrossedPair { partner, label_column, partner_column })
        };
        self.crosses.iter().map(pair).collect()
    }
}

impl SelectSettings {
    pub fn is_set(&self) -> bool {
        self.min_iv.is_some() || self.top.is_some() || self.needs_correlations()
    }

    pub fn needs_correlations(&self) -> bool {
        self.max_correlation.is_some() || self.max_vif.is_some()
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

impl Default for BinSettings {
    fn default() -> Self {
        Self { method: Method::Monotonic, count: 8, min_share: 0.05 }
    }
}

impl Default for ScorecardSettings {
    fn default() -> Self {
        Self { points: 600.0, odds: 20.0, double: 50.0 }
    }
}

//! Everything in a job outside the `private` tables.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{
    AlignSettings, BinSettings, Correction, Encode, Kind, ModelSettings, PrepareSettings, PrivacySettings,
    Protocol, Role, Roster, ScorecardSettings, SelectSettings, Setting, Terms, values,
};
use crate::error::{Result, refuse};
use crate::fingerprint::Fingerprint;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Agreement {
    pub parties: BTreeMap<String, Party>,
    #[serde(default)]
    pub link: LinkSettings,
    #[serde(default)]
    pub align: AlignSettings,
    #[serde(default)]
    pub split: SplitSettings,
    #[serde(default)]
    pub prepare: PrepareSettings,
    #[serde(default)]
    pub bins: BinSettings,
    #[serde(default)]
    pub select: SelectSettings,
    #[serde(default)]
    pub model: ModelSettings,
    #[serde(default)]
    pub scorecard: ScorecardSettings,
    #[serde(default)]
    pub privacy: PrivacySettings,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Party {
    pub role: Role,
    /// Not compared: behind a gateway, a party is reached by another name than it gives itself.
    #[serde(default, skip_serializing, deserialize_with = "values::address")]
    pub address: Option<String>,
    pub fingerprint: Option<Fingerprint>,
    #[serde(rename = "private", skip_serializing)]
    _private: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinkSettings {
    #[serde(deserialize_with = "values::seconds")]
    timeout: f64,
    #[serde(deserialize_with = "values::seconds")]
    wait: f64,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitSettings {
    #[serde(deserialize_with = "values::share_below_one")]
    pub test: f64,
    pub score_train: bool,
}

impl Agreement {
    pub fn terms(&self) -> Terms {
        Terms::of(self)
    }

    /// The terms by which a checkpoint knows its job.
    pub fn settings(&self) -> Vec<Setting> {
        self.terms().settings(&Self::default().terms())
    }

    /// Whether training counts the labels in bins.
    pub fn needs_bins(&self) -> bool {
        self.prepare.encode == Encode::Woe || self.select.is_set()
    }

    /// The settings that were changed and that training does not use.
    pub fn idle_keys(&self) -> Vec<&'static str> {
        let (woe, privacy) = (self.prepare.encode == Encode::Woe, self.privacy);
        let others = [
            ("[bins]", self.bins != BinSettings::default() && !self.needs_bins()),
            ("[scorecard]", self.scorecard != ScorecardSettings::default() && !woe),
            ("correction", privacy.correction != Correction::default() && privacy.label_epsilon.is_none()),
        ];
        let others = others.into_iter().filter_map(|(key, idle)| idle.then_some(key));
        self.model.idle_keys().into_iter().chain(others).collect()
    }

    /// Refuses settings under which saved models score, but no right model can be trained.
    pub fn check_training(&self) -> Result<()> {
        let is_scorecard = (self.model.kind, self.prepare.encode) == (Kind::Logistic, Encode::Woe);
        if is_scorecard && self.privacy.corrected_by(Correction::Calibrate).is_some() {
            refuse!(
                "with correction = \"calibrate\", a scorecard's points would stand for the odds of the flipped label; \
                 use \"likelihood\", the default"
            );
        }
        self.model.check_training()
    }

    /// Refuses what only a rehearsal may do.
    pub fn check_deployment(&self) -> Result<()> {
        self.model.check_deployment()
    }

    pub(super) fn check(&self, roster: &Roster) -> Result<()> {
        self.align.check(roster)?;
        self.model.check(roster.arbiter().is_some())?;
        if !self.prepare.crossed_pairs(roster)?.is_empty() {
            if self.model.kind == Kind::Boost {
                refuse!(
                    "`crosses` cannot go with kind = \"boost\": trees combine the parties' columns by themselves"
                );
            }
            if self.model.protocol != Protocol::Sealed {
                refuse!(
                    "`crosses` need protocol = \"sealed\": the scores that the others send would give the product away"
                );
            }
            if self.prepare.encode == Encode::Woe {
                refuse!(
                    "`crosses` cannot go with encode = \"woe\": no party could list a product in its table of points"
                );
            }
        }
        let pinned: Vec<_> = self.parties.iter().filter(|(_, party)| party.fingerprint.is_some()).collect();
        for (index, (name, party)) in pinned.iter().enumerate() {
            if let Some((twin, _)) =
                pinned[..index].iter().find(|other| other.1.fingerprint == party.fingerprint)
            {
                refuse!("{twin} and {name} have the same fingerprint; each party needs its own key");
            }
        }
        Ok(())
    }
}

impl LinkSettings {
    /// The silence after which a peer is given up.
    pub fn timeout(self) -> Duration {
        Duration::from_secs_f64(self.timeout)
    }

    /// How long the others may take to start.
    pub fn wait(self) -> Duration {
        Duration::from_secs_f64(self.wait)
    }
}

impl Default for LinkSettings {
    fn default() -> Self {
        Self { timeout: 30.0, wait: 600.0 }
    }
}

impl Default for SplitSettings {
    fn default() -> Self {
        Self { test: 0.3, score_train: false }
    }
}

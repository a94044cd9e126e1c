//! Everything in a job outside the `private` tables.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use verfed_core::format::quoted;
use verfed_core::{Correction, Mechanism, PrivacySettings, Result, Role, Roster, refuse};
use verfed_data::bands::{Lookup, ScoreSettings};
use verfed_data::bins::BinSettings;
use verfed_data::encoding::{Encode, PrepareSettings};
use verfed_data::model::ModelKind;
use verfed_data::response::Family;
use verfed_data::scorecard::ScorecardSettings;
use verfed_net::{Fingerprint, LinkSettings, Terms};
use verfed_protocols::align::{AlignProtocol, AlignSettings};
use verfed_protocols::features::SelectSettings;
use verfed_protocols::holdout::SplitSettings;

use super::model::ModelSettings;
use super::model_table::{ModelTable, ProtocolName};
use super::setting::Setting;
use super::values;

/// The settings that every party's copy of a job must share.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Agreement {
    pub parties: BTreeMap<String, PartyEntry>,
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
    #[serde(default, rename = "model")]
    model_table: ModelTable,
    /// The checked settings that `model_table` resolves to.
    #[serde(skip)]
    pub model: ModelSettings,
    #[serde(default)]
    pub score: ScoreSettings,
    #[serde(default)]
    pub scorecard: ScorecardSettings,
    #[serde(default)]
    pub privacy: PrivacySettings,
}

/// One party's entry under `[parties]`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PartyEntry {
    pub role: Role,
    /// The address at which peers dial the party. It is not compared, since behind a gateway a party is
    /// reached by another name than it gives itself.
    #[serde(default, skip_serializing, deserialize_with = "values::address")]
    pub address: Option<String>,
    pub fingerprint: Option<Fingerprint>,
    /// The data set that the party offers, if it is a node.
    pub dataset: Option<String>,
    #[serde(rename = "private", skip_serializing)]
    _private: Option<IgnoredAny>,
}

impl Agreement {
    /// Returns the terms that the handshake compares.
    pub fn terms(&self) -> Terms {
        Terms::of(self)
    }

    /// Returns the terms by which a checkpoint recognises its job.
    pub fn settings(&self) -> Vec<Setting> {
        Setting::all(&self.terms(), &Self::default().terms())
    }

    /// Returns whether training counts the labels in bins.
    pub fn needs_bins(&self) -> bool {
        self.prepare.encode == Encode::Woe || self.select.is_set()
    }

    /// Lists the settings that were changed and that training does not use.
    pub fn unused_keys(&self) -> Vec<&'static str> {
        let (woe, privacy) = (self.prepare.encode == Encode::Woe, self.privacy);
        let others = [
            ("[bins]", self.bins != BinSettings::default() && !self.needs_bins()),
            ("[scorecard]", self.scorecard != ScorecardSettings::default() && !woe),
            ("correction", privacy.correction != Correction::default() && privacy.flip_epsilon().is_none()),
            ("label_delta", privacy.label_delta.is_some() && privacy.mechanism != Mechanism::Sums),
        ];
        let others = others.into_iter().filter_map(|(key, is_unused)| is_unused.then_some(key));
        self.model_table.unused_keys().into_iter().chain(others).collect()
    }

    /// Refuses settings that a saved model can score under, but that cannot train a correct model.
    pub fn check_training(&self) -> Result<()> {
        let is_scorecard = (self.model.kind(), self.prepare.encode) == (ModelKind::Logistic, Encode::Woe);
        if is_scorecard && self.privacy.corrected_by(Correction::Calibrate).is_some() {
            refuse!(
                "with correction = \"calibrate\", a scorecard's points would stand for the odds of the \
                 flipped label; use \"likelihood\", the default"
            );
        }
        if self.privacy.mechanism == Mechanism::Sums { self.check_noisy_sums() } else { Ok(()) }
    }

    /// Refuses settings under which labels would be read otherwise than through `Xᵀy`, or the noise
    /// unbounded.
    pub fn check_noisy_sums(&self) -> Result<()> {
        let uncovered = [
            ("kind = \"boost\"", self.model.kind() == ModelKind::Boost),
            ("another `protocol` than \"sealed\"", !self.model.is_sealed()),
            ("encode = \"woe\"", self.prepare.encode == Encode::Woe),
            ("the rules of [select]", self.select.is_set()),
            ("`crosses`", !self.prepare.crosses.is_empty()),
            ("`standard_errors`", self.model_table.standard_errors),
            ("l2 = 0", self.model_table.l2 == Some(0.0)),
            ("`partner_worth`", self.score.partner_worth),
        ];
        match uncovered.into_iter().find(|setting| setting.1) {
            Some((setting, _)) => {
                refuse!("mechanism = \"sums\" does not cover {setting}; remove that, or use \"flip\"")
            }
            None => Ok(()),
        }
    }

    /// Refuses what has a meaning only for labels of two classes, and what standard errors do not cover.
    fn check_family(&self) -> Result<()> {
        let (family, setting) = (self.model.family(), self.model.family_setting());
        let of_two_classes = [
            (self.prepare.encode == Encode::Woe, "encode = \"woe\"", "WOE compares two classes"),
            (
                self.select.is_set(),
                "the rules of [select]",
                "they rank columns by IV, which compares two classes; `select.drop` works for any",
            ),
            (
                self.privacy.label_epsilon.is_some(),
                "`label_epsilon`",
                "label privacy covers only labels of yes or no",
            ),
            (self.score.bands.is_some(), "`bands`", "they are cuts in one probability"),
            (
                family == Family::OneVsRest && self.score.lookup == Lookup::Blind,
                "lookup = \"blind\"",
                "it holds one part for each row, and not one for each class",
            ),
        ];
        if let Some((_, what, why)) =
            of_two_classes.into_iter().find(|setting| setting.0 && family != Family::Logistic)
        {
            refuse!("{what} cannot go with {setting}: {why}");
        }
        if self.model_table.standard_errors && !self.prepare.crosses.is_empty() {
            refuse!("`standard_errors` cannot go with `crosses`: no party has a crossed column");
        }
        Ok(())
    }

    pub fn model_table(&self) -> &ModelTable {
        &self.model_table
    }

    /// Returns a copy with another model and other privacy, for a simulation that compares them.
    pub fn varied(&self, model_table: ModelTable, privacy: PrivacySettings) -> Self {
        Self { model: model_table.settings(), model_table, privacy, ..self.clone() }
    }

    /// Returns the partner and its data set, if the job may align against that node's cached list.
    pub(crate) fn cached_dataset<'a>(&'a self, roster: &'a Roster) -> Option<(&'a str, &'a str)> {
        let &[_, _] = &roster.holder_names()[..] else { return None };
        let partner = roster.name(*roster.feature_parties().first()?);
        let dataset = self.parties[partner].dataset.as_deref()?;
        (self.align.protocol == AlignProtocol::Ecdh).then_some((partner, dataset))
    }

    /// Refuses settings that cannot work together, and works out the model's.
    pub(super) fn resolve(&mut self, roster: &Roster) -> Result<()> {
        self.align.check(roster)?;

        if roster.has_several_label_parties() && self.select.needs_correlations() {
            refuse!("`max_correlation` and `max_vif` need one label party, and this job has several");
        }
        for name in &self.select.drop {
            let Some((party, _)) = name.split_once('.') else {
                refuse!("write {} in `select.drop` as PARTY.COLUMN", quoted(name))
            };
            roster.find(party)?;
        }
        if self.score.partner_worth && (roster.arbiter().is_some() || !self.prepare.crosses.is_empty()) {
            refuse!("`partner_worth` cannot go with `crosses` or an arbiter");
        }
        self.model_table.check(roster.arbiter().is_some())?;
        self.model = self.model_table.settings();
        self.check_family()?;
        if self.score.lookup == Lookup::Blind
            && (self.model.kind() == ModelKind::Boost || !self.prepare.crosses.is_empty())
        {
            refuse!("lookup = \"blind\" needs a linear model without `crosses`");
        }
        if !self.prepare.crossed_pairs(roster)?.is_empty() {
            if self.model.kind() == ModelKind::Boost {
                refuse!(
                    "`crosses` cannot go with kind = \"boost\": trees combine the parties' columns by \
                     themselves"
                );
            }
            if self.model_table.protocol != ProtocolName::Sealed {
                refuse!(
                    "`crosses` need protocol = \"sealed\": the scores that the others send would give the \
                     product away"
                );
            }
            if self.prepare.encode == Encode::Woe {
                refuse!(
                    "`crosses` cannot go with encode = \"woe\": no party could list a product in its table \
                     of points"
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

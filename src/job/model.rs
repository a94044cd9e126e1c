//! The settings of each kind of model, and what a run needs to know of any kind.

use verfed_core::{PrivacySettings, Result, Roster, refuse};
use verfed_data::encoding::{Estimator, PrepareSettings};
use verfed_data::model::ModelKind;
use verfed_data::objective::Objective;
use verfed_data::response::Family;
use verfed_data::target::Target;
use verfed_protocols::cross_product::Cipher;
use verfed_protocols::disclosure::Disclosure;
use verfed_protocols::linear::{self, Protocol};
use verfed_protocols::scoring::Scoring;
use verfed_protocols::trees;
use verfed_protocols::units::Units;
use verfed_protocols::widths::MAX_WIDTH;

/// The job's kind of model, with the settings that it has.
#[derive(Clone, Copy)]
pub enum ModelSettings {
    Linear(linear::Settings),
    Boost(trees::Settings),
}

impl ModelSettings {
    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Linear(settings) => ModelKind::of_linear(settings.family),
            Self::Boost(_) => ModelKind::Boost,
        }
    }

    /// Returns the objective that a fit minimises, for labels that are released under these settings.
    pub fn objective(&self, privacy: &PrivacySettings) -> Objective {
        self.family().objective(privacy)
    }

    pub fn family(&self) -> Family {
        match self {
            Self::Linear(settings) => settings.family,
            Self::Boost(settings) => settings.family,
        }
    }

    pub fn is_linear(&self) -> bool {
        matches!(self, Self::Linear(_))
    }

    /// Returns the units that it is fitted in, for this target.
    pub fn units(&self, target: &Target) -> Units {
        let has_intercept = match self {
            Self::Linear(settings) => settings.intercept,
            Self::Boost(settings) => settings.intercept,
        };
        Units::of(target, self.objective(&PrivacySettings::default()), has_intercept)
    }

    /// Returns the setting that gives it its family, for a message.
    pub fn family_setting(&self) -> String {
        format!("{} = \"{}\"", if self.is_linear() { "kind" } else { "objective" }, self.family().name())
    }

    /// Returns what decides how its columns are encoded.
    pub fn estimator(&self) -> Estimator {
        match self {
            Self::Linear(settings) if settings.l2 == Some(0.0) => Estimator::UnpenalisedLinear,
            Self::Linear(_) => Estimator::Linear,
            Self::Boost(_) => Estimator::Trees,
        }
    }

    pub fn cipher(&self) -> Cipher {
        match self {
            Self::Linear(settings) => settings.cipher,
            Self::Boost(settings) => settings.cipher,
        }
    }

    /// Returns the size of the Paillier key that the fit uses, if it uses one.
    pub fn paillier_bits(&self) -> Option<usize> {
        match (self.linear_protocol(), self.cipher()) {
            (Some(Protocol::Open), _) | (_, Cipher::Plain) => None,
            (Some(Protocol::NoisyResiduals { key_bits, .. }), _) | (_, Cipher::Paillier { key_bits }) => {
                Some(key_bits)
            }
            (_, Cipher::Lattice) => None,
        }
    }

    /// Returns the `l2` that a fit on this many rows uses.
    pub fn penalty(&self, privacy: &PrivacySettings, rows: usize) -> f64 {
        match self {
            Self::Linear(settings) => settings.l2.unwrap_or(linear::default_penalty(
                rows,
                self.objective(privacy),
                Units::default(),
            )),
            Self::Boost(settings) => settings.l2,
        }
    }

    /// Estimates the bytes of one pass or tree with one partner, if both have `width` columns.
    pub fn traffic(&self, rows: usize, width: usize) -> Result<u64> {
        match self {
            Self::Linear(settings) => linear::traffic(settings, rows, width.min(MAX_WIDTH)),
            Self::Boost(settings) => trees::traffic(settings, rows, width),
        }
    }

    /// Lists what the fit discloses.
    pub fn disclosures(
        &self,
        roster: &Roster,
        prepare: &PrepareSettings,
        privacy: &PrivacySettings,
    ) -> Vec<Disclosure> {
        match self {
            Self::Linear(settings) => linear::disclosures(roster, settings, prepare, privacy),
            Self::Boost(settings) => trees::disclosures(settings, prepare, privacy),
        }
    }

    /// Returns how a model that is trained under these settings is scored.
    pub fn scoring(&self) -> Scoring {
        match self {
            Self::Linear(settings) if settings.family == Family::OneVsRest => Scoring::PartsByClass,
            Self::Linear(_) => Scoring::Parts,
            Self::Boost(_) if self.is_sealed() => Scoring::SealedTrees,
            Self::Boost(_) => Scoring::OpenLeaves,
        }
    }

    pub fn is_sealed(&self) -> bool {
        match self {
            Self::Linear(settings) => settings.protocol == Protocol::Sealed,
            Self::Boost(settings) => settings.protocol == trees::Protocol::Sealed,
        }
    }

    /// Refuses what only a simulation may do.
    pub fn check_deployment(&self) -> Result<()> {
        if self.cipher() == Cipher::Plain {
            refuse!("cipher = \"plain\" encrypts nothing, so it runs only with --simulate");
        }
        if self.linear_protocol() == Some(Protocol::Open) {
            refuse!(
                "protocol = \"open\" sends every score and residual as it is, so it runs only with --simulate"
            );
        }
        if matches!(self.linear_protocol(), Some(Protocol::NoisyResiduals { laplace_scale: ..0.01, .. })) {
            refuse!(
                "a `laplace_scale` below 0.01 is all but protocol = \"open\", so it runs only with --simulate"
            );
        }
        if let Some(key_bits @ ..2048) = self.paillier_bits() {
            refuse!("key_bits = {key_bits} is too weak for real data, so it runs only with --simulate");
        }
        Ok(())
    }

    fn linear_protocol(&self) -> Option<Protocol> {
        if let Self::Linear(settings) = self { Some(settings.protocol) } else { None }
    }
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self::Linear(linear::Settings::default())
    }
}

//! Label differential privacy, by randomised response or by noise on sums.
//!
//! Two types keep true labels out of messages. Protocols take only [`Labels`]. [`TrueLabels`] give those only
//! under the ε that they were read with, unless the run is [`Simulated`]. Reading the true values takes a
//! [`Closed`], which exists only once the link can carry nothing more. Under noise on sums, [`Labels`] are
//! all negative, and only `linear::noisy_sums` reads the true ones.

mod copies;

use std::collections::HashMap;

use rayon::prelude::*;
use verfed_core::{Epsilon, PrivacySettings};
use verfed_crypto::Secret;
use verfed_data::target::Target;
use verfed_net::{Closed, Simulated};

/// The labels as the label party's file has them.
pub struct TrueLabels {
    target: Target,
    epsilon: Option<Epsilon>,
    /// Whether they enter a fit only through noisy sums.
    are_withheld: bool,
    /// The party's `label_version`.
    version: String,
    /// The rows whose coin was first flipped under another spelling of their id, and that spelling.
    earlier_names: HashMap<usize, String>,
}

/// Labels that other parties' messages may depend on, with the ε at which they were flipped.
pub struct Labels {
    target: Target,
    epsilon: Option<Epsilon>,
    are_withheld: bool,
}

/// A party's role in a step, with what only a label holder brings to it.
#[derive(Clone, Copy)]
pub enum Holder<T> {
    Label(T),
    Features,
}

impl TrueLabels {
    pub fn new(target: Target, settings: &PrivacySettings, version: &str) -> Self {
        Self {
            target,
            epsilon: settings.flip_epsilon(),
            are_withheld: settings.gaussian().is_some(),
            version: version.into(),
            earlier_names: HashMap::new(),
        }
    }

    /// Switches to fresh coins for flipping labels, after the ledger was restarted on purpose.
    pub fn restart_coins(&mut self, restart: &str) {
        self.version += &format!(" (ledger {restart})");
    }

    /// Makes these rows keep their earlier coins, by the names that the ledger found for them.
    pub fn keep_names(&mut self, names: HashMap<usize, String>) {
        self.earlier_names = names;
    }

    /// Flips each label with probability `1/(1 + e^ε)`, if the job has an ε.
    ///
    /// The coin is a keyed hash of the id and the label, so a rerun flips the same rows and tells a
    /// partner nothing new.
    pub fn release(&self, ids: &[&str], secret: &Secret) -> Labels {
        let are_withheld = self.are_withheld;
        let Some(epsilon) = self.epsilon else {
            let target =
                if are_withheld { Target::binary(vec![false; ids.len()]) } else { self.target.clone() };
            return Labels { target, epsilon: None, are_withheld };
        };
        let coins = [b"0", b"1"].map(|label| self.coin(epsilon, secret).derive(label));
        let threshold = (epsilon.flip_rate() * 2f64.powi(128)) as u128;
        let respond = |(row, (&label, id)): (usize, (&bool, &&str))| {
            label ^ (coins[usize::from(label)].number(self.name(row, id).as_bytes()) < threshold)
        };
        Labels {
            target: Target::binary(
                self.target.classes().par_iter().zip(ids).enumerate().map(respond).collect(),
            ),
            epsilon: Some(epsilon),
            are_withheld,
        }
    }

    /// Returns whether every label is the same, which is a fault in the label column.
    pub fn are_all_alike(&self) -> bool {
        self.target.is_constant()
    }

    /// Names the classes, if there are several.
    pub fn class_names(&self) -> &[String] {
        self.target.class_names()
    }

    /// Copies the labels under other settings, for a simulation that compares them.
    pub fn with_settings(&self, settings: &PrivacySettings, _: Simulated) -> Self {
        Self {
            earlier_names: self.earlier_names.clone(),
            ..Self::new(self.target.clone(), settings, &self.version)
        }
    }

    /// Returns the true labels, for the label party's own evaluation.
    pub fn open(&self, _: &Closed) -> &Target {
        &self.target
    }

    /// Returns the true labels, for sums that get noise before anyone sees them.
    pub(crate) fn for_noisy_sums(&self) -> &[bool] {
        self.target.classes()
    }

    /// Returns the name that a row's coin is flipped for: its id, or an earlier spelling of it.
    pub fn name<'a>(&'a self, row: usize, id: &'a str) -> &'a str {
        self.earlier_names.get(&row).map_or(id, String::as_str)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Returns the name under which the ledger records the coin of this ε. The name does not disclose the
    /// coin.
    pub fn coin_name(&self, epsilon: Epsilon, secret: &Secret) -> String {
        hex::encode(&self.coin(epsilon, secret).hash(b"name")[..16])
    }

    /// Returns a function that encrypts a row's label under a one-time pad for its name. The ledger uses it
    /// to notice that a label has changed.
    pub fn padded(&self, epsilon: Epsilon, secret: &Secret) -> impl Fn(usize, &str) -> bool + Sync {
        let pad = self.coin(epsilon, secret).derive("ledger pad");
        move |row, name| (pad.number(name.as_bytes()) & 1 == 1) ^ self.target.classes()[row]
    }

    /// Derives the coin of this ε and version. If two releases shared a coin, a partner would know the truth
    /// wherever they differed.
    fn coin(&self, epsilon: Epsilon, secret: &Secret) -> Secret {
        secret.derive("label coin").derive(epsilon.get().to_le_bytes()).derive(&self.version)
    }
}

impl Labels {
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Returns whether each row is positive.
    #[inline]
    pub fn classes(&self) -> &[bool] {
        self.target.classes()
    }

    pub fn epsilon(&self) -> Option<Epsilon> {
        self.epsilon
    }

    /// Returns whether they are all negative in place of the true ones, which enter through noisy sums.
    pub fn are_withheld(&self) -> bool {
        self.are_withheld
    }

    /// Returns the labels of one model: these, or under one-vs-rest those of that class.
    pub fn of_model(&self, class: usize) -> Self {
        self.with_target(if self.target.class_names().is_empty() {
            self.target.clone()
        } else {
            self.target.one_vs_rest(class)
        })
    }

    /// Returns the same labels in other units.
    pub(crate) fn with_target(&self, target: Target) -> Self {
        Self { target, ..*self }
    }

    /// Picks the labels of these rows, in their order.
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self { target: self.target.pick(rows), ..*self }
    }
}

impl<T> Holder<T> {
    pub fn as_ref(&self) -> Holder<&T> {
        match self {
            Self::Label(labels) => Holder::Label(labels),
            Self::Features => Holder::Features,
        }
    }

    /// Returns the labels, if this party has them, for a step that is otherwise the same in both roles.
    pub fn labels(self) -> Option<T> {
        match self {
            Self::Label(labels) => Some(labels),
            Self::Features => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use verfed_testing::private;

    use super::*;

    const ROWS: usize = 40_000;

    /// Returns which rows are flipped.
    fn flips(label: bool, epsilon: f64, version: &str, secret: &[u8]) -> Vec<bool> {
        let names: Vec<_> = (0..ROWS).map(|row| row.to_string()).collect();
        let ids: Vec<_> = names.iter().map(String::as_str).collect();
        let released = TrueLabels::new(Target::binary(vec![label; ROWS]), &private(epsilon), version)
            .release(&ids, &Secret::new(secret));
        released.classes().iter().map(|&released| released != label).collect()
    }

    /// Asserts a rate to within 3.3 standard errors, which a fair coin misses once in a thousand.
    fn assert_rate(events: impl Iterator<Item = bool>, expected: f64) {
        let rate = events.filter(|&event| event).count() as f64 / ROWS as f64;
        assert!(
            (rate - expected).abs() < 3.3 * (expected * (1.0 - expected) / ROWS as f64).sqrt(),
            "{rate} for {expected}"
        );
    }

    #[test]
    fn both_classes_flip_at_the_published_rates() {
        for (epsilon, rate) in [(0.1, 0.475), (0.5, 0.378), (1.0, 0.269), (2.0, 0.119)] {
            for label in [false, true] {
                assert_rate(flips(label, epsilon, "y", b"secret").into_iter(), rate);
            }
        }
    }

    #[test]
    fn a_rerun_flips_the_same_rows_and_anything_else_flips_independently() {
        let first = flips(true, 1.0, "y", b"secret");
        assert!(first == flips(true, 1.0, "y", b"secret"));
        for other in [
            flips(false, 1.0, "y", b"secret"),
            flips(true, 1.0001, "y", b"secret"),
            flips(true, 1.0, "z", b"secret"),
            flips(true, 1.0, "y", b"other"),
        ] {
            assert_rate(first.iter().zip(other).map(|(&first, other)| first && other), 0.269 * 0.269);
        }
    }
}

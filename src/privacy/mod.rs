//! Label differential privacy, by randomised response.
//!
//! Two types keep true labels out of messages. Protocols take only [`Labels`], and [`TrueLabels`]
//! give those only under the ε that they were read with, unless shown that the run is [`Simulated`].
//! The true values come out only for a [`Closed`], which exists once the link can carry nothing more.

mod ledger;
mod names;

use std::collections::HashMap;
use std::ops::Deref;

pub use ledger::{Draw, Entry, Ledger, Partner, Restart, Spending, TrueRun};
pub use names::{Alias, Spellings};
use rayon::prelude::*;
use verfed_crypto::Secret;

use crate::job::{Epsilon, PrivacySettings};
use crate::key::Simulated;
use crate::link::Closed;
use crate::table::Values;

/// A column with more values than this is a predictor, however well it separates the classes.
const MAX_COPY_VALUES: usize = 10;

pub struct TrueLabels {
    values: Vec<bool>,
    epsilon: Option<Epsilon>,
    /// The party's `label_version`.
    version: String,
    /// The rows whose coin was first flipped under another spelling of their id, and that spelling.
    earlier_names: HashMap<usize, String>,
}

/// Labels that other parties' messages may depend on.
pub struct Labels {
    values: Vec<bool>,
    epsilon: Option<Epsilon>,
}

impl TrueLabels {
    pub fn new(values: Vec<bool>, settings: &PrivacySettings, version: &str) -> Self {
        Self {
            values,
            epsilon: settings.label_epsilon,
            version: version.into(),
            earlier_names: HashMap::new(),
        }
    }

    /// Has the labels flipped with the coins of a ledger that was started on purpose.
    pub fn flip_since(&mut self, restart: &Restart) {
        self.version += &format!(" (ledger {})", restart.name);
    }

    /// Has these rows flipped as they were before, by what [`Ledger::earlier_names`] found.
    pub fn keep_names(&mut self, names: HashMap<usize, String>) {
        self.earlier_names = names;
    }

    /// Flips each label with probability `1/(1 + e^ε)`, if the job has an ε.
    ///
    /// The coin is a keyed hash of the id and the label, so a rerun flips the same rows and tells a
    /// partner nothing new.
    pub fn release(&self, ids: &[&str], secret: &Secret) -> Labels {
        let Some(epsilon) = self.epsilon else {
            return Labels { values: self.values.clone(), epsilon: None };
        };
        let coins = [b"0", b"1"].map(|label| self.coin(epsilon, secret).derive(label));
        let threshold = (epsilon.flip_rate() * 2f64.powi(128)) as u128;
        let respond = |(row, (&label, id)): (usize, (&bool, &&str))| {
            label ^ (coins[usize::from(label)].number(self.name(row, id).as_bytes()) < threshold)
        };
        Labels {
            values: self.values.par_iter().zip(ids).enumerate().map(respond).collect(),
            epsilon: Some(epsilon),
        }
    }

    /// Whether there is only one class, which is a fault in the label column.
    pub fn are_all_alike(&self) -> bool {
        self.values.windows(2).all(|pair| pair[0] == pair[1])
    }

    /// Whether a column of the same rows spells out the labels: each of its few values has one class, or it
    /// is missing for exactly one class. It takes 20 rows of each class to tell.
    pub fn are_copied_by(&self, column: &Values) -> bool {
        let spell_out = |value: &dyn Fn(usize) -> Option<u64>| {
            let (mut seen, mut rows) = (Vec::new(), [0; 2]);
            for (value, label) in
                self.values.iter().enumerate().filter_map(|(row, &label)| Some((value(row)?, label)))
            {
                if seen.contains(&(value, !label)) || seen.len() > MAX_COPY_VALUES {
                    return false;
                }
                seen.extend(Some((value, label)).filter(|pair| !seen.contains(pair)));
                rows[usize::from(label)] += 1;
            }
            rows.iter().all(|&rows| rows >= 20)
        };
        let value = |row: usize| match column {
            _ if column.is_missing(row) => None,
            Values::Numbers(numbers) => Some(numbers[row].to_bits()),
            Values::Categories { codes, .. } => Some(codes[row].into()),
        };
        spell_out(&value) || spell_out(&|row| Some(column.is_missing(row).into()))
    }

    /// The same labels under other settings, for a rehearsal that compares them.
    pub fn under(&self, settings: &PrivacySettings, _: Simulated) -> Self {
        Self {
            earlier_names: self.earlier_names.clone(),
            ..Self::new(self.values.clone(), settings, &self.version)
        }
    }

    /// For the label party's own evaluation.
    pub fn open(&self, _: &Closed) -> &[bool] {
        &self.values
    }

    /// What a row's coin is flipped for.
    fn name<'a>(&'a self, row: usize, id: &'a str) -> &'a str {
        self.earlier_names.get(&row).map_or(id, String::as_str)
    }

    /// Each ε and version has its own coin. With a shared one, wherever two releases differed, a
    /// partner would know the truth.
    fn coin(&self, epsilon: Epsilon, secret: &Secret) -> Secret {
        secret.derive("label coin").derive(epsilon.get().to_le_bytes()).derive(&self.version)
    }
}

impl Labels {
    pub fn epsilon(&self) -> Option<Epsilon> {
        self.epsilon
    }

    pub fn pick(&self, rows: &[usize]) -> Self {
        Self { values: rows.iter().map(|&row| self.values[row]).collect(), epsilon: self.epsilon }
    }
}

impl Deref for Labels {
    type Target = [bool];

    fn deref(&self) -> &[bool] {
        &self.values
    }
}

/// Undoes the flipping in a probability that was fitted to flipped labels: `(q − p)/(1 − 2p)`.
pub fn calibrated(probability: f64, epsilon: Epsilon) -> f64 {
    // Short of 0 and 1, where one mistake would cost an infinite log loss.
    const MARGIN: f64 = 1e-3;
    ((probability - epsilon.flip_rate()) / epsilon.signal()).clamp(MARGIN, 1.0 - MARGIN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::private;

    const ROWS: usize = 40_000;

    /// Which rows are flipped.
    fn flips(label: bool, epsilon: f64, version: &str, secret: &[u8]) -> Vec<bool> {
        let names: Vec<_> = (0..ROWS).map(|row| row.to_string()).collect();
        let ids: Vec<_> = names.iter().map(String::as_str).collect();
        let released = TrueLabels::new(vec![label; ROWS], &private(epsilon), version)
            .release(&ids, &Secret::new(secret));
        released.iter().map(|&released| released != label).collect()
    }

    /// Within 3.3 standard errors, which a fair coin misses once in a thousand.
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

    #[test]
    fn calibration_inverts_the_flipping() {
        // A true 0.9 is seen as 0.269 + 0.462 × 0.9.
        assert!((calibrated(0.6848, Epsilon::ONE) - 0.9).abs() < 1e-3);
        assert_eq!([calibrated(0.1, Epsilon::ONE), calibrated(0.9, Epsilon::ONE)], [0.001, 0.999]);
    }
}

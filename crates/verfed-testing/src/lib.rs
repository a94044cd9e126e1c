//! Seeds, rosters and settings that the tests of every crate share.

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use verfed_core::{PrivacySettings, Role, Roster};
use verfed_crypto::Prg;

/// How long a test's link may be silent, so that a deadlock fails and does not hang.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// A property test's configuration, with a fixed seed.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A repeatable random generator.
pub fn generator(seed: usize) -> Prg {
    Prg::from_seed(&[seed as u8; 32])
}

/// A roster of `bank`, with the label, and then `shop1`, `shop2`, …
pub fn roster(feature_parties: usize) -> Roster {
    let shops = (1..=feature_parties).map(|number| (format!("shop{number}"), Role::Features));
    Roster::new(shops.chain([("bank".into(), Role::Label)])).unwrap()
}

/// The settings of label privacy at this ε.
pub fn private(epsilon: f64) -> PrivacySettings {
    PrivacySettings { label_epsilon: Some(epsilon.try_into().unwrap()), ..Default::default() }
}

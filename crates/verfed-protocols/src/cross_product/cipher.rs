//! The choice of encryption.

use verfed_core::PrivacySettings;

use crate::disclosure::{Disclosure, Learner, Subject};

/// The encryption that a product runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cipher {
    Lattice,
    Paillier {
        key_bits: usize,
    },
    /// No encryption, for simulations and tests.
    Plain,
}

impl Cipher {
    /// Says what this cipher discloses beyond a protocol's results.
    pub fn disclosure(self, privacy: &PrivacySettings) -> Option<Disclosure> {
        let (subject, labels) =
            Subject::labels(&PrivacySettings { label_epsilon: privacy.flip_epsilon(), ..*privacy });
        let predicate =
            format!("reads every message, as cipher = \"plain\" encrypts nothing, which discloses {labels}");
        (self == Self::Plain).then(|| Disclosure::new(Learner::FeatureParties, subject, predicate))
    }
}

//! How the textbook protocols bring the feature parties' parts of the scores to the label party.
//!
//! ```text
//! features → label   parts             with several feature parties, masked so that only their sum shows
//!
//! label → features   public key        under `noisy-residuals`, once, and then
//! features → label   encrypted parts   in place of the parts. The label party decrypts them all.
//! ```

use verfed_core::Result;
use verfed_crypto::Engine;
use verfed_crypto::paillier::{PublicKey, SecretKey};
use verfed_net::Array;

use super::settings::{Protocol, Settings};
use crate::context::Context;
use crate::cross_product::Cipher;
use crate::fixed_point::{FixedPoint, accumulate};

const PARTS: Array<u8> = Array::new("parts");
const PUBLIC_KEY: Array<u8> = Array::new("public key");
const ENCRYPTED_PARTS: Array<u8> = Array::new("encrypted parts");

/// One party's format and key for sending or receiving parts.
pub(super) struct Parts {
    format: FixedPoint,
    key_bits: usize,
    secret_key: Option<SecretKey>,
    public_key: Option<PublicKey>,
}

impl Parts {
    pub fn start(context: &mut Context, settings: &Settings) -> Result<Self> {
        let (label, partners) =
            (context.link.roster().label_party(), context.link.roster().feature_parties());
        let format = format(settings, partners.len());
        let mut parts = Self { format, key_bits: 0, secret_key: None, public_key: None };
        let Some(key_bits) = key_bits(settings) else { return Ok(parts) };
        parts.key_bits = key_bits;
        if context.link.me() == label {
            let key = context.crypto(|rng| SecretKey::generate(Engine::current(), key_bits, rng));
            context.link.broadcast_array(PUBLIC_KEY, &key.public_key())?;
            parts.secret_key = Some(key);
        } else {
            let bytes = context.link.receive_array(label, PUBLIC_KEY, PublicKey::bytes(key_bits))?;
            let key = PublicKey::from_bytes(Engine::current(), key_bits, &bytes);
            parts.public_key =
                Some(key.ok_or_else(|| context.link.violation(label, "an invalid public key"))?);
        }
        Ok(parts)
    }

    pub fn send(&self, context: &mut Context, parts: &[f64]) -> Result<()> {
        let (label, mut integers) = (context.link.roster().label_party(), self.format.quantise(parts));
        context.masks.mask_for_sum(&mut integers);
        match &self.public_key {
            Some(key) => {
                let encrypted = context.crypto(|rng| key.encrypt_values(&integers, rng));
                context.link.send_array(label, ENCRYPTED_PARTS, &encrypted)
            }
            None => context.link.send_array(label, PARTS, &self.format.write(&integers)),
        }
    }

    /// Receives the sum of the feature parties' parts, for each of `rows` rows.
    pub fn receive(&self, context: &mut Context, rows: usize) -> Result<Vec<f64>> {
        let mut totals = vec![0i64; rows];
        for partner in context.link.roster().feature_parties() {
            let integers = match &self.secret_key {
                Some(key) => {
                    let size = PublicKey::values_bytes(self.key_bits, rows);
                    let encrypted = context.link.receive_array(partner, ENCRYPTED_PARTS, size)?;
                    context.crypto(|_| key.decrypt_values(rows, &encrypted))
                }
                None => self
                    .format
                    .read(&context.link.receive_array(partner, PARTS, self.format.bytes(rows))?)
                    .collect(),
            };
            accumulate(&mut totals, integers);
        }
        Ok(totals.into_iter().map(|total| self.format.real(total)).collect())
    }
}

pub(super) fn traffic(settings: &Settings, rows: usize) -> u64 {
    let encrypted = key_bits(settings).map(|key_bits| PublicKey::values_bytes(key_bits, rows));
    encrypted.unwrap_or_else(|| format(settings, 1).bytes(rows)) as u64
}

pub(super) fn format(settings: &Settings, feature_parties: usize) -> FixedPoint {
    match settings.precision_bits {
        Some(bits) => FixedPoint::new(bits, 63.0, feature_parties),
        None => FixedPoint::new(44, 8191.0, feature_parties),
    }
}

/// Returns the size of the Paillier key that the parts go under, if they are encrypted.
fn key_bits(settings: &Settings) -> Option<usize> {
    match settings.protocol {
        Protocol::NoisyResiduals { key_bits, .. } if settings.cipher != Cipher::Plain => Some(key_bits),
        _ => None,
    }
}

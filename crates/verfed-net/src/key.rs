//! A party's keys: the one that it connects with, and the secret behind its private choices.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::SigningKey;
use serde::{Deserialize, Serialize};
use verfed_crypto::{Prg, Secret};
use zeroize::Zeroizing;

use crate::fingerprint::Fingerprint;

/// A party's Ed25519 key and its long-lived secret, with the record of its privacy ledger.
pub struct Key {
    pkcs8: Zeroizing<Vec<u8>>,
    signer: Arc<dyn SigningKey>,
    secret: Zeroizing<[u8; 32]>,
    simulated: Option<Simulated>,
    ledger: Option<LedgerRecord>,
}

/// The length and digest of a privacy ledger, as its key records them.
#[derive(Clone)]
pub struct LedgerRecord {
    /// The ledger's path when it last grew. This is only for messages, so a ledger can be moved.
    pub path: String,
    /// The length of its entries.
    pub bytes: usize,
    pub digest: String,
}

/// Proof that a run is a simulation, in which nothing leaves the process.
#[derive(Clone, Copy)]
pub struct Simulated(());

/// An Ed25519 signature, with the public key to check it by.
#[derive(Clone, Deserialize, Serialize)]
pub struct Signature {
    public_key: Vec<u8>,
    bytes: Vec<u8>,
}

impl Key {
    /// Makes a fresh TLS key, and a secret that the seed and the name fix. Anyone can work it out.
    pub fn simulated(party: &str, seed: u64) -> Self {
        let secret = Secret::new(&seed.to_le_bytes()).derive("simulation").hash(party.as_bytes());
        Self { simulated: Some(Simulated(())), ..Self::new(Zeroizing::new(secret)) }
    }

    pub fn generate() -> Self {
        Self::new(Zeroizing::new(Prg::from_entropy().bytes()))
    }

    /// Replaces the TLS key with a fresh one, and keeps the secret and the ledger's record.
    pub fn rotated(self) -> Self {
        Self::new(self.secret).with_ledger(self.ledger)
    }

    pub fn ledger(&self) -> Option<&LedgerRecord> {
        self.ledger.as_ref()
    }

    pub fn with_ledger(self, ledger: Option<LedgerRecord>) -> Self {
        Self { ledger, ..self }
    }

    /// Returns the TLS key as PKCS #8, and the secret.
    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.pkcs8, &*self.secret]
    }

    /// Returns the proof of a simulation, if this key is [`simulated`](Self::simulated).
    pub fn simulation(&self) -> Option<Simulated> {
        self.simulated
    }

    pub fn signer(&self) -> Arc<dyn SigningKey> {
        self.signer.clone()
    }

    /// Returns the public key as a DER `SubjectPublicKeyInfo`.
    pub fn public_key(&self) -> Vec<u8> {
        self.signer.public_key().expect("an Ed25519 key knows its public half").to_vec()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.public_key())
    }

    /// Signs a message. The key also signs for TLS, whose messages start with 64 spaces; `message` must not.
    pub fn sign(&self, message: &[u8]) -> Signature {
        let pair = Ed25519KeyPair::from_pkcs8(&self.pkcs8).expect("checked when the key was read");
        Signature { public_key: self.public_key(), bytes: pair.sign(message).as_ref().into() }
    }

    pub fn secret(&self) -> Secret {
        Secret::new(&*self.secret)
    }

    /// Rebuilds a key from its [`parts`](Self::parts), or returns `None` unless the first is an Ed25519 key.
    pub fn from_parts(pkcs8: Zeroizing<Vec<u8>>, secret: Zeroizing<[u8; 32]>) -> Option<Self> {
        let signer =
            rustls::crypto::aws_lc_rs::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(&pkcs8[..])).ok()?;
        Some(Self { pkcs8, signer, secret, simulated: None, ledger: None })
    }

    fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        let pkcs8 = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        let pkcs8 = pkcs8.expect("the operating system provides random bytes");
        Self::from_parts(Zeroizing::new(pkcs8.as_ref().to_vec()), secret).expect("a fresh key is valid")
    }
}

impl Signature {
    /// Tells whether the key with this fingerprint signed `message`.
    pub fn verify(&self, signer: Fingerprint, message: &[u8]) -> bool {
        Fingerprint::of(&self.public_key) == signer
            && UnparsedPublicKey::new(&ED25519, &self.public_key).verify(message, &self.bytes).is_ok()
    }
}

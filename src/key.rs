//! A party's key file: the key that it connects with, and the secret behind its private choices.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::SigningKey;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use verfed_crypto::{Prg, Secret};
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;

/// Writes a new key file, readable by its owner alone, and returns its fingerprint.
/// An existing file is never replaced.
pub fn keygen(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let key = Key::new(Zeroizing::new(Prg::from_entropy().bytes()));
    key.stage(path)?.persist_noclobber(path).map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => Error::own(format!(
            "{} already exists, and a key is never overwritten; to renew its TLS key, use --rotate",
            path.display()
        )),
        _ => Error::unwritable(path, failure.error),
    })?;
    Ok(key.fingerprint().to_string())
}

/// Renews the TLS key in a key file, keeps its noise secret, and returns the new fingerprint.
pub fn rotate_key(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let key = Key::new(Key::load(path)?.secret);
    key.stage(path)?.persist(path).map_err(|failure| Error::unwritable(path, failure.error))?;
    Ok(key.fingerprint().to_string())
}

pub struct Key {
    pkcs8: Zeroizing<Vec<u8>>,
    signer: Arc<dyn SigningKey>,
    secret: Zeroizing<[u8; 32]>,
    simulated: Option<Simulated>,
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

const FORMAT: u32 = 1;

#[derive(Deserialize, ZeroizeOnDrop)]
struct Stored {
    format: u32,
    #[serde(default)]
    tls: String,
    #[serde(default)]
    secret: String,
}

impl Key {
    /// A fresh TLS key, and a secret that the seed and the name fix. Anyone can work it out.
    pub fn simulated(party: &str, seed: u64) -> Self {
        let secret = Secret::new(&seed.to_le_bytes()).derive("simulation").hash(party.as_bytes());
        Self { simulated: Some(Simulated(())), ..Self::new(Zeroizing::new(secret)) }
    }

    pub fn load(path: &Path) -> Result<Self> {
        let bytes = Zeroizing::new(fs::read(path).map_err(|cause| Error::unreadable(path, cause))?);
        // The parser's own message would quote the file.
        let damaged = || Error::unreadable(path, "it is not a key file as `verfed keygen` writes one");
        let stored: Stored = toml::from_slice(&bytes).map_err(|_| damaged())?;
        if stored.format != FORMAT {
            return Err(Error::newer_format(path, "key", stored.format));
        }
        let pkcs8 = Zeroizing::new(hex::decode(&stored.tls).map_err(|_| damaged())?);
        let secret = Zeroizing::new(hex::FromHex::from_hex(&stored.secret).map_err(|_| damaged())?);
        Self::from_parts(pkcs8, secret).ok_or_else(damaged)
    }

    pub fn simulation(&self) -> Option<Simulated> {
        self.simulated
    }

    pub fn signer(&self) -> Arc<dyn SigningKey> {
        self.signer.clone()
    }

    /// As a DER `SubjectPublicKeyInfo`.
    pub fn public_key(&self) -> Vec<u8> {
        self.signer.public_key().expect("an Ed25519 key knows its public half").to_vec()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.public_key())
    }

    /// The key also signs for TLS, whose messages start with 64 spaces; `message` must not.
    pub fn sign(&self, message: &[u8]) -> Signature {
        let pair = Ed25519KeyPair::from_pkcs8(&self.pkcs8).expect("checked when the key was read");
        Signature { public_key: self.public_key(), bytes: pair.sign(message).as_ref().into() }
    }

    pub fn secret(&self) -> Secret {
        Secret::new(&*self.secret)
    }

    fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        let pkcs8 = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        let pkcs8 = pkcs8.expect("the operating system provides random bytes");
        Self::from_parts(Zeroizing::new(pkcs8.as_ref().to_vec()), secret).expect("a fresh key is valid")
    }

    fn from_parts(pkcs8: Zeroizing<Vec<u8>>, secret: Zeroizing<[u8; 32]>) -> Option<Self> {
        let signer =
            rustls::crypto::aws_lc_rs::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(&pkcs8[..])).ok()?;
        Some(Self { pkcs8, signer, secret, simulated: None })
    }

    /// Writes the key beside `path`. A temporary file is owner-only from the start.
    fn stage(&self, path: &Path) -> Result<NamedTempFile> {
        let [tls, secret] =
            [&self.pkcs8[..], &self.secret[..]].map(|bytes| Zeroizing::new(hex::encode(bytes)));
        let write = || {
            let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            writeln!(file, "# A Verfed key. Keep this file private; share only the fingerprint:")?;
            writeln!(file, "# {}", self.fingerprint())?;
            writeln!(file, "format = {FORMAT}\ntls = \"{}\"\nsecret = \"{}\"", *tls, *secret)?;
            file.as_file().sync_all().map(|()| file)
        };
        write().map_err(|cause| Error::unwritable(path, cause))
    }
}

impl Signature {
    pub fn is_by(&self, signer: Fingerprint, message: &[u8]) -> bool {
        Fingerprint::of(&self.public_key) == signer
            && UnparsedPublicKey::new(&ED25519, &self.public_key).verify(message, &self.bytes).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotating_changes_the_fingerprint_and_keeps_the_secret() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bank.key");
        let first = keygen(&path).unwrap();
        let before = Key::load(&path).unwrap();
        let second = rotate_key(&path).unwrap();
        let after = Key::load(&path).unwrap();
        assert_ne!(first, second);
        assert_eq!([before.fingerprint().to_string(), after.fingerprint().to_string()], [first, second]);
        assert_eq!(before.secret().hash(b"x"), after.secret().hash(b"x"));
    }

    #[test]
    fn a_damaged_file_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bank.key");
        fs::write(&path, "format = 1\nsecret = \"c0ffee").unwrap();
        let message = Key::load(&path).err().unwrap().to_string();
        assert!(message.contains("not a key file") && !message.contains("c0ffee"), "{message}");
    }
}

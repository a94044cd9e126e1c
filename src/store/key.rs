//! The key file: a few lines of TOML, readable by their owner alone.
//!
//! Format 2 adds a checksum, and the key's record of its ledger. A file of format 1 becomes one of format 2
//! when it is next written.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Error, Result};
use verfed_net::{self, Key};
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::convert::{Stored, stored};
use super::replace::{Lock, stage};
use super::version::unknown_format;

const FORMAT: u32 = 2;

/// Writes a new key file, readable by its owner alone, and returns its fingerprint.
/// An existing file is never replaced.
pub fn keygen(path: impl AsRef<Path>) -> Result<String> {
    let (path, key) = (path.as_ref(), Key::generate());
    let staged = stage(path, &[text(&key).as_bytes()]).map_err(|cause| Error::unwritable(path, cause))?;
    staged.persist_noclobber(path).map_err(|failure| match failure.error.kind() {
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
    let rotated = update(path, |key| Ok(key.rotated()))?;
    rotated.map(|key| key.fingerprint().to_string()).map_err(|cause| Error::unwritable(path, cause))
}

/// Reads a key file, and refuses one that is damaged.
pub fn load(path: &Path) -> Result<Key> {
    let bytes = Zeroizing::new(fs::read(path).map_err(|cause| Error::unreadable(path, cause))?);
    // The parser's own message would quote the file.
    let damaged = || {
        let cause =
            "it is damaged, or is not a key file as `verfed keygen` writes one; restore it from a backup";
        Error::unreadable(path, cause)
    };
    let mut file: KeyFile = toml::from_slice(&bytes).map_err(|_| damaged())?;
    match (file.format, &file.checksum) {
        (1, None) => {}
        (FORMAT, Some(checksum)) if *checksum == file.checksum() => {}
        (..=FORMAT, _) => return Err(damaged()),
        (format, _) => return Err(unknown_format(path, "key", format)),
    }
    let pkcs8 = Zeroizing::new(hex::decode(&file.tls).map_err(|_| damaged())?);
    let secret = Zeroizing::new(hex::FromHex::from_hex(&file.secret).map_err(|_| damaged())?);
    let key = Key::from_parts(pkcs8, secret).ok_or_else(damaged)?;
    Ok(key.with_ledger(file.ledger.take().open()))
}

/// Reads, changes and writes the file under its lock. The inner error says why it cannot be written.
pub(super) fn update(path: &Path, change: impl FnOnce(Key) -> Result<Key>) -> Result<io::Result<Key>> {
    // A key that came through a pipe cannot be read again.
    if !path.metadata().map_err(|cause| Error::unreadable(path, cause))?.is_file() {
        return Ok(Err(io::Error::other("it is not a regular file")));
    }
    let lock = Lock::take(path);
    let key = change(load(path)?)?;
    Ok(lock.and_then(|lock| lock.replace(&[text(&key).as_bytes()])).map(|()| key))
}

fn text(key: &Key) -> Zeroizing<String> {
    let ([tls, secret], ledger) = (key.parts().map(hex::encode), key.ledger().map(Stored::of));
    let mut file = KeyFile { format: FORMAT, tls, secret, checksum: None, ledger };
    file.checksum = Some(file.checksum());
    let values = Zeroizing::new(toml::to_string(&file).expect("a key is plain data"));
    let comment = format!(
        "# A Verfed key. Keep this file private; share only the fingerprint:\n# {}\n",
        key.fingerprint()
    );
    Zeroizing::new([comment.as_str(), values.as_str()].concat())
}

#[derive(Deserialize, Serialize, ZeroizeOnDrop)]
struct KeyFile {
    format: u32,
    /// An Ed25519 key as PKCS #8, in hex.
    #[serde(default)]
    tls: String,
    /// 32 bytes, in hex.
    #[serde(default)]
    secret: String,
    /// The checksum of every other value.
    checksum: Option<String>,
    #[zeroize(skip)]
    ledger: Option<LedgerRecord>,
}

stored! {
    struct LedgerRecord for verfed_net::LedgerRecord { path: String, bytes: usize, digest: String }
}

impl KeyFile {
    /// Hashes the values and not the text, so that line ends and comments may change.
    fn checksum(&self) -> String {
        let values = serde_json::to_vec(&(&self.tls, &self.secret, &self.ledger));
        hex::encode(&Sha256::digest(&*Zeroizing::new(values.expect("a key is plain data")))[..16])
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
        let before = load(&path).unwrap();
        let second = rotate_key(&path).unwrap();
        let after = load(&path).unwrap();
        assert_ne!(first, second);
        assert_eq!([before.fingerprint().to_string(), after.fingerprint().to_string()], [first, second]);
        assert_eq!(before.secret().hash(b"x"), after.secret().hash(b"x"));
    }

    #[test]
    fn a_damaged_file_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bank.key");
        fs::write(&path, "format = 1\nsecret = \"c0ffee").unwrap();
        let message = load(&path).err().unwrap().to_string();
        assert!(message.contains("not a key file") && !message.contains("c0ffee"), "{message}");
    }
}

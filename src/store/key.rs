//! The key file: a few lines of TOML, readable by their owner alone.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::Deserialize;
use tempfile::NamedTempFile;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::unknown_format;
use crate::error::{Error, Result};
use crate::key::Key;

const FORMAT: u32 = 1;

#[derive(Deserialize, ZeroizeOnDrop)]
struct KeyFile {
    format: u32,
    /// An Ed25519 key as PKCS #8, in hex.
    #[serde(default)]
    tls: String,
    /// 32 bytes, in hex.
    #[serde(default)]
    secret: String,
}

/// Writes a new key file, readable by its owner alone, and returns its fingerprint.
/// An existing file is never replaced.
pub fn keygen(path: impl AsRef<Path>) -> Result<String> {
    let (path, key) = (path.as_ref(), Key::generate());
    stage(&key, path)?.persist_noclobber(path).map_err(|failure| match failure.error.kind() {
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
    let key = load(path)?.rotated();
    stage(&key, path)?.persist(path).map_err(|failure| Error::unwritable(path, failure.error))?;
    Ok(key.fingerprint().to_string())
}

pub fn load(path: &Path) -> Result<Key> {
    let bytes = Zeroizing::new(fs::read(path).map_err(|cause| Error::unreadable(path, cause))?);
    // The parser's own message would quote the file.
    let damaged = || Error::unreadable(path, "it is not a key file as `verfed keygen` writes one");
    let file: KeyFile = toml::from_slice(&bytes).map_err(|_| damaged())?;
    if file.format != FORMAT {
        return Err(unknown_format(path, "key", file.format));
    }
    let pkcs8 = Zeroizing::new(hex::decode(&file.tls).map_err(|_| damaged())?);
    let secret = Zeroizing::new(hex::FromHex::from_hex(&file.secret).map_err(|_| damaged())?);
    Key::from_parts(pkcs8, secret).ok_or_else(damaged)
}

/// Writes the key beside `path`. A temporary file is owner-only from the start.
fn stage(key: &Key, path: &Path) -> Result<NamedTempFile> {
    let [tls, secret] = key.parts().map(|bytes| Zeroizing::new(hex::encode(bytes)));
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        writeln!(file, "# A Verfed key. Keep this file private; share only the fingerprint:")?;
        writeln!(file, "# {}", key.fingerprint())?;
        writeln!(file, "format = {FORMAT}\ntls = \"{}\"\nsecret = \"{}\"", *tls, *secret)?;
        file.as_file().sync_all().map(|()| file)
    };
    write().map_err(|cause| Error::unwritable(path, cause))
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

//! Reading and writing the files of a node's store.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use verfed_core::{Error, Result};

use crate::store::replace;

/// Tells whether a text is an id that Verfed could have made, and so is safe as the name of a file.
pub fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Makes a folder and its parents, for their owner alone.
pub fn make_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|cause| Error::unwritable(path, cause))
}

/// Lists a folder's entries in order. One that is not there has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Reads a JSON file, or returns `None` if it is not there.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::unreadable(path, cause)),
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| Error::unreadable(path, cause)),
    }
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    write_bytes(path, &serde_json::to_vec_pretty(value).expect("the store holds plain data"))
}

pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    make_folder(path.parent().expect("a file of the store is in a folder"))?;
    replace::whole(path, &[bytes]).map_err(|cause| Error::unwritable(path, cause))
}

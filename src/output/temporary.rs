//! Temporary files, which are renamed once they are whole.

use std::path::Path;
use std::{fs, io};

use tempfile::NamedTempFile;

/// Creates a file to be renamed to `name`. Outputs hold people's ids and scores, so they keep its owner-only
/// mode. Its own name is fixed, so that a rerun replaces what a killed run left.
pub fn temporary(folder: &Path, name: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let partial = format!(".{name}.partial");
    fs::remove_file(folder.join(&partial)).ok();
    tempfile::Builder::new().prefix(&partial).rand_bytes(0).tempfile_in(folder)
}

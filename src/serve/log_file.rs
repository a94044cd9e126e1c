//! The files that a service only appends to.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use verfed_core::{Error, Result};

/// Opens a log, which only its owner can read.
pub fn open(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map_err(|cause| Error::unwritable(path, cause))
}

/// Reads the first bytes of a file. One that is absent has none.
pub fn head(path: &Path, length: usize) -> Vec<u8> {
    let mut head = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(length as u64).read_to_end(&mut head)).ok();
    }
    head
}

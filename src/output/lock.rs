//! The lock by which one run at a time has an output folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use verfed_core::{Result, refuse};

const FILE: &str = ".verfed.lock";

/// An exclusive lock on a folder. The system releases it when its process ends, so a killed run blocks
/// nobody.
pub(super) struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    /// Locks the folder. Returns `None` if it cannot be written, or its file system has no locks.
    pub fn take(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        loop {
            let opened = fs::create_dir_all(folder)
                .and_then(|()| File::options().append(true).create(true).open(&path));
            let Ok(file) = opened else { return Ok(None) };
            match file.try_lock() {
                Ok(()) if has_name(&file, &path) => return Ok(Some(Self { path, file })),
                // Its last holder removed it just after it was opened.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => refuse!(
                    "{} is in use by another run; wait for that to end, or use another --out",
                    folder.display()
                ),
                Err(TryLockError::Error(_)) => return Ok(None),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if cfg!(unix) && has_name(&self.file, &self.path) {
            fs::remove_file(&self.path).ok();
        }
    }
}

/// Returns whether `path` still names this open file.
#[cfg(unix)]
fn has_name(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino()))
}

/// Returns true, since the file is removed only on Unix.
#[cfg(not(unix))]
fn has_name(_: &File, _: &Path) -> bool {
    true
}

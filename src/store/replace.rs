//! Replacing a file so that a crash leaves the old file or the new one, and never part of either.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The right to replace a file. Another run that wants it waits until this is dropped.
pub struct Lock {
    path: PathBuf,
    _held: File,
}

impl Lock {
    /// Waits for the lock, which is on `.NAME.lock` beside the file, since the file itself is replaced.
    pub(super) fn take(path: &Path) -> io::Result<Self> {
        // A link stays a link, even to a file that is yet to be written.
        let target = || fs::read_link(path).map(|target| folder(path).join(target));
        let path = fs::canonicalize(path).or_else(|_| target()).unwrap_or(path.into());
        let name = format!(".{}.lock", path.file_name().unwrap_or_default().display());
        let held = OpenOptions::new().append(true).create(true).open(folder(&path).join(name))?;
        give_owner_of(&path, &held);
        held.lock().map(|()| Self { path, _held: held })
    }

    /// Writes these parts in the file's place. It keeps its permissions, and its owner where that is allowed.
    pub(super) fn replace(&self, parts: &[&[u8]]) -> io::Result<()> {
        let file = stage(&self.path, parts)?;
        if let Ok(old) = self.path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        give_owner_of(&self.path, file.as_file());
        persist(file, &self.path)
    }
}

/// Writes a file that only one writer has, so that it appears whole.
pub(super) fn whole(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let file = stage(path, parts)?;
    give_owner_of(folder(path), file.as_file());
    persist(file, path)
}

fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.persist(path)?;
    // Not every system can sync a folder.
    File::open(folder(path)).and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

/// Writes a temporary file beside `path`. It is owner-only from the start.
pub(super) fn stage(path: &Path, parts: &[&[u8]]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder(path))?;
    for part in parts {
        file.write_all(part)?;
    }
    file.as_file().sync_all().map(|()| file)
}

/// Gives `file` the owner of `path` where that is allowed, so that one run as root does not lock the owner
/// out.
#[cfg(unix)]
fn give_owner_of(path: &Path, file: &File) {
    use std::os::unix::fs::{MetadataExt, fchown};
    path.metadata().and_then(|old| fchown(file, Some(old.uid()), Some(old.gid()))).ok();
}

#[cfg(not(unix))]
fn give_owner_of(_: &Path, _: &File) {}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

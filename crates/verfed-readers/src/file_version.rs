//! Telling whether a table's files have changed.

use std::path::PathBuf;
use std::time::SystemTime;

/// The metadata of each of a source's files, which differs once one has been written to or replaced.
#[derive(Clone, Default, PartialEq)]
pub struct FileVersion(Vec<(PathBuf, Option<SystemTime>, u64, Revision)>);

/// The metadata that tells apart two versions of a file that have the same size and time of modification.
#[derive(Clone, PartialEq)]
struct Revision {
    created: Option<SystemTime>,
    /// The device, the inode and the time of its last change, which no program can set.
    #[cfg(unix)]
    inode: (u64, u64, i64, i64),
}

impl FileVersion {
    /// Reads the version of those of these paths that are regular files.
    pub(crate) fn of(files: Vec<PathBuf>) -> Self {
        let version = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
            Some((path, metadata.modified().ok(), metadata.len(), Revision::of(&metadata)))
        };
        Self(files.into_iter().filter_map(version).collect())
    }

    /// Returns when the latest of the files was written.
    pub fn modified(&self) -> Option<SystemTime> {
        self.0.iter().filter_map(|file| file.1).max()
    }

    /// Returns the size of the files together, if there are any.
    pub(crate) fn bytes(&self) -> Option<u64> {
        self.0.iter().map(|file| file.2).reduce(u64::saturating_add)
    }

    /// Tells whether the source has no file.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Revision {
    fn of(metadata: &std::fs::Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            created: metadata.created().ok(),
            #[cfg(unix)]
            inode: (metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

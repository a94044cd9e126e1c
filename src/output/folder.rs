//! A party's output folder, with the files that a run has staged in it.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;
use verfed_core::{Error, Result, refuse};

use super::lock::Lock;
use super::manifest::{Manifest, Origin};
use super::spreadsheet::{CsvWriter, write_csv};
use super::temporary::temporary;

/// A folder whose new files stay under temporary names until [`commit`](Self::commit).
pub struct Folder {
    path: PathBuf,
    /// The paths that the run reads, with links resolved.
    inputs: Vec<PathBuf>,
    manifest: Manifest,
    staged: Vec<(NamedTempFile, String)>,
    superseded: Vec<String>,
    /// The folder's lock. It is the last field, so that it is released after the staged files have been
    /// removed.
    _lock: Option<Lock>,
}

impl Folder {
    /// Holds the folder until it is dropped. The only error is that another run holds it: one that cannot
    /// be written is reported by [`claim`](Self::claim).
    pub fn lock<'a>(path: PathBuf, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let lock = Lock::take(&path)?;
        let inputs = inputs.into_iter().map(resolved).collect();
        Ok(Self {
            path,
            inputs,
            manifest: Manifest::default(),
            staged: Vec::new(),
            superseded: Vec::new(),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks, before any work is done, that `command` can write these files here.
    pub fn claim(&mut self, command: &str, names: &[&str]) -> Result<()> {
        temporary(&self.path, "probe").map_err(|cause| Error::unwritable(&self.path, cause))?;
        let (here, shown) = (resolved(&self.path), self.path.display());
        if let Some(table) = self.inputs.iter().find(|input| here.starts_with(input)) {
            refuse!(
                "{shown} is within {}, which this run reads as a table; use another --out",
                table.display()
            );
        }
        self.manifest = Manifest::load(&self.path);
        if let Some(other) = self.manifest.command.replace(command.into()).filter(|other| other != command) {
            refuse!("{shown} holds the results of `{other}`; give `{command}` an --out of its own");
        }
        for name in names {
            self.check(name)?;
        }
        Ok(())
    }

    /// Notes whether this run is a deployment, and returns whether the last one here was.
    pub fn set_deployed(&mut self, deployed: bool) -> bool {
        std::mem::replace(&mut self.manifest.deployed, deployed)
    }

    /// Marks a file as Verfed's, whatever it comes to hold.
    pub fn reserve(&mut self, name: &str) -> Result<()> {
        self.check(name)?;
        self.manifest.reserve(name);
        self.manifest.save(&self.path)
    }

    /// Writes a file under a temporary name, until the commit.
    pub fn stage(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.check(name)?;
        let written = temporary(&self.path, name).and_then(|file| {
            let mut buffered = BufWriter::with_capacity(1 << 16, file.as_file());
            write(&mut buffered)?;
            buffered.into_inner()?.sync_all()?;
            Ok(file)
        });
        let file = written.map_err(|cause| Error::unwritable(&self.path.join(name), cause))?;
        self.staged.push((file, name.into()));
        Ok(())
    }

    /// Writes a file at once, ahead of those that are staged.
    pub fn save(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        self.stage(name, |out| out.write_all(contents))?;
        let file = self.staged.split_off(self.staged.len() - 1);
        self.publish(file)
    }

    pub fn stage_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.stage(name, |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    /// Stages a table that is written a cell or a row at a time.
    pub fn stage_csv(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut CsvWriter) -> csv::Result<()>,
    ) -> Result<()> {
        self.stage(name, |out| write_csv(out, write))
    }

    /// Stages a table of a fixed width.
    pub fn stage_sheet<const N: usize>(
        &mut self,
        name: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<()> {
        self.stage_csv(name, |table| {
            table.write_record(header)?;
            for row in rows {
                table.write_record(row)?;
            }
            Ok(())
        })
    }

    /// Marks an earlier run's files of these names for removal at the commit, so that none passes for this
    /// run's. Anybody else's stay.
    pub fn supersede(&mut self, names: &[&str]) {
        self.superseded.extend(names.iter().map(|&name| name.into()));
    }

    /// Does the same for all of Verfed's files whose names start with this.
    pub fn supersede_all(&mut self, prefix: &str) {
        self.superseded.extend(self.manifest.names().filter(|name| name.starts_with(prefix)).cloned());
    }

    /// Gives the files their names, in the order in which they were staged.
    pub fn commit(&mut self) -> Result<()> {
        let staged = std::mem::take(&mut self.staged);
        self.superseded.retain(|old| staged.iter().all(|(_, name)| name != old));
        self.publish(staged)?;
        for name in std::mem::take(&mut self.superseded) {
            let old = self.path.join(&name);
            if old.exists() && self.check(&name).is_ok() {
                fs::remove_file(&old).map_err(|cause| Error::unwritable(&old, cause))?;
                self.manifest.forget(&name);
                self.manifest.save(&self.path)?;
            }
        }
        Ok(())
    }

    /// Refuses a name that is an input's, or that of a file which Verfed did not write.
    pub fn check(&self, name: &str) -> Result<()> {
        let target = self.path.join(name);
        let why = match self.manifest.origin(&self.path, name) {
            _ if self.inputs.contains(&resolved(&target)) => "is one of this run's inputs",
            None | Some(Origin::Verfed) => return Ok(()),
            Some(Origin::Edited) => "has been changed since Verfed wrote it",
            Some(Origin::Foreign) => "was not written by Verfed",
        };
        refuse!(
            "{} {why}, and the run would replace it; move it away, or use another --out",
            target.display()
        )
    }

    /// Gives these files their names. The manifest first lists the old contents and the new, so that it is
    /// true wherever the run is cut.
    fn publish(&mut self, files: Vec<(NamedTempFile, String)>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        for (file, name) in &files {
            self.manifest.add(name, file.path()).map_err(|cause| Error::unreadable(file.path(), cause))?;
        }
        self.manifest.save(&self.path)?;
        for (file, name) in files {
            let target = self.path.join(&name);
            file.persist(&target).map_err(|failure| Error::unwritable(&target, failure.error))?;
            self.manifest.keep_latest(&name);
        }
        // Peers are about to hear that the files are here, so their names must outlast a power cut.
        // Some systems cannot sync a folder.
        fs::File::open(&self.path).and_then(|folder| folder.sync_all()).ok();
        self.manifest.save(&self.path)
    }
}

/// Resolves the links in a path, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let by_parent = || Some(resolved(path.parent()?).join(path.file_name()?));
    path.canonicalize().ok().or_else(by_parent).unwrap_or_else(|| path.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claimed(path: &Path) -> Folder {
        let mut folder = Folder::lock(path.into(), []).unwrap();
        folder.claim("train", &["a", "b"]).unwrap();
        folder
    }

    #[test]
    fn nothing_appears_before_the_commit_and_nothing_is_left_after_a_failure() {
        let root = tempfile::tempdir().unwrap();
        claimed(root.path()).save("a", b"old").unwrap();
        let files = || fs::read_dir(root.path()).unwrap().count();
        let (before, mut folder) = (files(), claimed(root.path()));
        folder.stage("a", |out| out.write_all(b"new")).unwrap();
        let error = folder.stage("b", |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        assert!(error.to_string().contains("no storage space"), "{error}");
        drop(folder);
        assert_eq!(fs::read_to_string(root.path().join("a")).unwrap(), "old");
        assert_eq!(files(), before);
    }

    #[test]
    fn a_commit_that_stops_half_way_leaves_files_that_the_next_run_may_replace() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = claimed(root.path());
        for name in ["a", "b"] {
            folder.save(name, b"old").unwrap();
        }
        for name in ["a", "obstacle", "b"] {
            folder.stage(name, |out| out.write_all(b"new")).unwrap();
        }
        fs::create_dir(root.path().join("obstacle")).unwrap();
        assert!(folder.commit().is_err());
        drop(folder);
        assert_eq!(["a", "b"].map(|name| fs::read(root.path().join(name)).unwrap()), [b"new", b"old"]);
        claimed(root.path());
    }
}

//! Output files, which appear whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// A folder whose new files stay under temporary names until [`commit`](Self::commit).
pub struct Folder {
    path: PathBuf,
    staged: Vec<(NamedTempFile, PathBuf)>,
    superseded: Vec<PathBuf>,
}

pub type CsvWriter<'a> = csv::Writer<&'a mut dyn Write>;

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self { path, staged: Vec::new(), superseded: Vec::new() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds out now, and not after the work, whether files can be written here.
    pub fn probe(&self) -> Result<()> {
        temporary(&self.path, "probe").map(drop).map_err(|cause| Error::unwritable(&self.path, cause))
    }

    pub fn stage(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let target = self.path.join(name);
        let written = temporary(&self.path, name).and_then(|file| {
            let mut buffered = BufWriter::with_capacity(1 << 16, file.as_file());
            write(&mut buffered)?;
            buffered.into_inner()?.sync_all()?;
            Ok(file)
        });
        self.staged.push((written.map_err(|cause| Error::unwritable(&target, cause))?, target));
        Ok(())
    }

    pub fn stage_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.stage(name, |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    /// A table for programs: its cells are written as they are.
    pub fn stage_csv(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut CsvWriter) -> csv::Result<()>,
    ) -> Result<()> {
        self.stage(name, |out| write_csv(out, write))
    }

    /// A table for spreadsheets: none of its cells is a formula.
    pub fn stage_sheet<const N: usize>(
        &mut self,
        name: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<()> {
        self.stage_csv(name, |table| {
            table.write_record(header)?;
            rows.into_iter().try_for_each(|row| table.write_record(row.map(inert)))
        })
    }

    /// An earlier run's files of these names go at the commit, so that none passes for this run's.
    pub fn supersede(&mut self, names: &[&str]) {
        self.superseded.extend(names.iter().map(|name| self.path.join(name)));
    }

    /// Gives the files their names, in the order in which they were staged.
    pub fn commit(&mut self) -> Result<()> {
        for (file, target) in self.staged.drain(..) {
            self.superseded.retain(|old| *old != target);
            file.persist(&target).map_err(|failure| Error::unwritable(&target, failure.error))?;
        }
        let mut old = self.superseded.drain(..).filter(|old| old.exists());
        old.try_for_each(|old| fs::remove_file(&old).map_err(|cause| Error::unwritable(&old, cause)))
    }
}

/// A file to be renamed to `name`. Outputs hold people's ids and scores, so they keep its owner-only mode.
/// Its own name is fixed, so that a rerun replaces what a killed run left.
pub fn temporary(folder: &Path, name: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let partial = format!(".{name}.partial");
    fs::remove_file(folder.join(&partial)).ok();
    tempfile::Builder::new().prefix(&partial).rand_bytes(0).tempfile_in(folder)
}

pub fn write_csv(
    out: &mut dyn Write,
    write: impl FnOnce(&mut CsvWriter) -> csv::Result<()>,
) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    write(&mut table)?;
    table.flush()
}

/// A leading apostrophe makes a spreadsheet take the cell as text.
pub fn inert(cell: String) -> String {
    let formula =
        cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !cell.parse().is_ok_and(f64::is_finite);
    if formula { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_appears_before_the_commit_and_nothing_is_left_after_a_failure() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a"), "old").unwrap();
        let mut folder = Folder::new(root.path().into());
        folder.stage("a", |out| out.write_all(b"new")).unwrap();
        let error = folder.stage("b", |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        assert!(error.to_string().contains("no storage space"), "{error}");
        drop(folder);
        assert_eq!(fs::read_to_string(root.path().join("a")).unwrap(), "old");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_sheet_holds_no_formula_and_keeps_negative_numbers() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::new(root.path().into());
        folder.stage_sheet("t", ["a", "b", "c"], [["=1+1", "-0.5", "-A1"].map(String::from)]).unwrap();
        folder.commit().unwrap();
        assert_eq!(fs::read_to_string(root.path().join("t")).unwrap(), "a,b,c\n'=1+1,-0.5,'-A1\n");
    }
}

//! `checkpoint`: what a party needs to resume `train`.

mod records;
pub mod v1;
mod v2;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use verfed_core::{Error, Result, Role};
use verfed_crypto::Secret;
use verfed_protocols::journal::{Journal, Step};

use super::convert::Stored;
use super::version::unknown_format;
use crate::checkpoint::{Checkpoint, Identity, PendingEvaluation};
use crate::output;

pub const FILE: &str = "checkpoint";

const FORMAT: u32 = 2;

/// Loads the checkpoint in a party's folder. Returns `None` if there is none that was written whole under
/// this secret.
pub fn load(folder: &Path, secret: &Secret, role: Role) -> Result<Option<Checkpoint>> {
    let path = folder.join(FILE);
    let file = match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::unreadable(&path, cause))?,
    };
    match records::format(&file) {
        None => Ok(None),
        Some((1, body)) => Ok(v1::read(body, secret, role)),
        Some((2, body)) => Ok(v2::read(body, secret)),
        Some((format, _)) => Err(unknown_format(&path, "checkpoint", format)),
    }
}

/// Replaces the checkpoint with one of the aligned rows.
pub fn save_rows(folder: &Path, secret: &Secret, identity: &Identity, common: &[usize]) -> Result<()> {
    replace(folder, secret, [v2::Record::start(identity, common)]).map(drop)
}

/// Replaces the checkpoint with one of a fit, whose journal replays `steps` and adds the later ones.
pub fn save_fit(
    folder: &Path,
    secret: &Secret,
    (identity, common): (&Identity, &[usize]),
    columns: [u8; 32],
    steps: Vec<Step>,
) -> Result<Journal> {
    let record = |step: &Step| v2::Record::Step(Stored::of(step));
    let head = [v2::Record::start(identity, common), v2::Record::Fit { columns }];
    let mut file = replace(folder, secret, head.into_iter().chain(steps.iter().map(record)))?;
    let (path, secret) = (folder.join(FILE), secret.clone());
    Ok(Journal::new(steps, move |step| {
        file.write_all(&records::frame(&record(step), &secret))
            .map_err(|cause| Error::unwritable(&path, cause))
    }))
}

/// Replaces the checkpoint with what the label party needs to finish alone.
pub fn save_evaluation(
    folder: &Path,
    secret: &Secret,
    (identity, common): (&Identity, &[usize]),
    columns: [u8; 32],
    pending: &PendingEvaluation,
) -> Result<()> {
    let evaluation = v2::Record::Evaluation { columns, pending: Box::new(Stored::of(pending)) };
    replace(folder, secret, [v2::Record::start(identity, common), evaluation]).map(drop)
}

/// Writes the file whole or not at all, and leaves it open for more records.
fn replace(folder: &Path, secret: &Secret, all: impl IntoIterator<Item = v2::Record>) -> Result<File> {
    let path = folder.join(FILE);
    let write = || -> io::Result<File> {
        let mut file = output::temporary(folder, FILE)?;
        file.write_all(&records::preamble(FORMAT))?;
        for record in all {
            file.write_all(&records::frame(&record, secret))?;
        }
        file.as_file().sync_all()?;
        Ok(file.persist(&path)?)
    };
    write().map_err(|cause| Error::unwritable(&path, cause))
}

#[cfg(test)]
mod tests {
    use verfed_protocols::journal::Epoch;

    use super::*;
    use crate::checkpoint::{Digest, Saved};

    fn epoch(loss: f64) -> Step {
        Step::Epoch(Epoch { weights: Vec::new(), loss })
    }

    /// Loads the losses of the saved epochs.
    fn losses(folder: &Path, secret: &[u8]) -> Option<Vec<f64>> {
        let loss = |step| if let Step::Epoch(Epoch { loss, .. }) = step { loss } else { f64::NAN };
        Some(match load(folder, &Secret::new(secret), Role::Label).unwrap()?.saved {
            Saved::Fit { steps, .. } => steps.into_iter().map(loss).collect(),
            _ => Vec::new(),
        })
    }

    #[test]
    fn a_file_cut_anywhere_gives_back_its_whole_steps() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), folder.path().join(FILE));
        let identity = Identity {
            run: [1; 16],
            settings: Vec::new(),
            rows: Digest::Canonical([2; 32]),
            spelt_ids: false,
        };
        let mut journal =
            save_fit(folder, &Secret::new(b"key"), (&identity, &[4, 2]), [3; 32], vec![epoch(1.0)]).unwrap();
        for loss in [2.0, 3.0] {
            journal.record(|| Some(epoch(loss))).unwrap();
        }
        assert_eq!(losses(folder, b"key"), Some(vec![1.0, 2.0, 3.0]));
        assert_eq!(losses(folder, b"other"), None);

        let (whole, mut seen) = (fs::read(&path).unwrap(), Vec::new());
        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            seen.push(losses(folder, b"key"));
        }
        seen.dedup();
        let steps = |count| Some([1.0, 2.0, 3.0][..count].to_vec());
        assert_eq!(seen, [None, steps(0), steps(1), steps(2), steps(3)]);
    }

    #[test]
    fn a_newer_format_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), records::preamble(FORMAT + 1)).unwrap();
        let refusal = load(folder.path(), &Secret::new(b"key"), Role::Label).err().unwrap();
        assert!(refusal.to_string().contains("needs a newer Verfed"));
    }
}

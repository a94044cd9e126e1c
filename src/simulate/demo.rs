//! The built-in example: the Wisconsin breast cancer data, credited in `data/README.md`.

use std::path::{Path, PathBuf};

use verfed_core::{Progress, Result};
use verfed_data::table::Layout;
use verfed_readers::{Dialect, read_text};

use super::split::Split;
use crate::output::Folder;

const DATA: &str = include_str!("../../data/breast_cancer.csv");
const LABEL: &str = "diagnosis";

/// Writes the example's two party files and its job into `folder`, and returns the job's path.
///
/// A hospital has the diagnosis and 15 measurements, and a lab has 15 more. Files that someone has
/// changed are replaced only with `force`.
pub fn demo_job(folder: impl AsRef<Path>, force: bool) -> Result<PathBuf> {
    let mut progress = Progress::new("demo", None);
    let table = read_text("breast_cancer.csv", DATA.as_bytes(), &Layout::around(LABEL), Dialect::default())?;
    let split = Split::new(LABEL).positive("malignant").force(force);
    let split = split.party("hospital", ["mean_radius..smoothness_error"]).party("lab", ["*"]);
    split.write_table(&table, Folder::lock(folder.as_ref().into(), [])?, &mut progress)
}

//! `model.json`: one party's part of a trained model.

mod checksum;
pub(super) mod v1;
mod v2;

#[cfg(any(test, fuzzing))]
pub use checksum::renewed as with_renewed_checksum;

use std::fs;
use std::path::Path;

use serde::Deserialize;
use verfed_core::{Error, Result};
use verfed_data::trained::Model;

use super::convert::Stored;
use super::version::unknown_format;
use crate::output::Folder;

pub const FILE: &str = "model.json";

/// Reads a model of any format, and refuses one that is damaged.
pub fn load(path: &Path) -> Result<Model> {
    let bytes = fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
    let damaged = |cause| {
        let why = format!("it is not a whole Verfed model ({cause}); restore it from a copy, or train again");
        Error::unreadable(path, why)
    };
    let Version { format, checksum } =
        serde_json::from_slice(&bytes).map_err(|cause| damaged(cause.to_string()))?;
    let model = match format {
        1 => serde_json::from_slice(&bytes).map(v1::Model::migrate),
        2 => serde_json::from_slice(&bytes).map(|file: v2::File| file.model.open()),
        _ => return Err(unknown_format(path, "model", format)),
    };
    let model = model.map_err(|cause| damaged(cause.to_string()))?;
    if !model.is_sound() {
        return Err(damaged("its numbers do not fit its features".into()));
    } else if checksum.is_some_and(|stated| stated != checksum::of(&String::from_utf8_lossy(&bytes))) {
        return Err(damaged("it is damaged or was edited, so its checksum does not match".into()));
    }
    Ok(model)
}

/// Stages `model.json`.
pub fn stage(model: &Model, folder: &mut Folder) -> Result<()> {
    folder.stage(FILE, |out| out.write_all(text(model).as_bytes()))
}

/// Saves a feature party's new part beside its old one, until the commit.
///
/// The label party commits first. If the link is cut just then, the feature party cannot know which model
/// counts, so it must hold both.
pub fn save_pending(model: &Model, folder: &mut Folder) -> Result<()> {
    folder.save(&pending_file(&model.run), text(model).as_bytes())
}

/// Lists the runs of which a party's folder holds a pending part.
pub fn pending_runs(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let run = |name: &str| Some(name.strip_prefix("model.pending-")?.strip_suffix(".json")?.to_owned());
    names.filter_map(|name| run(name.to_str()?)).collect()
}

/// Returns the name of the file for a run's pending part.
pub fn pending_file(run: &str) -> String {
    format!("model.pending-{run}.json")
}

/// The fields that are read before the format is known.
#[derive(Deserialize)]
struct Version {
    format: u32,
    checksum: Option<String>,
}

/// Returns the text of `model.json` in the latest format, with its checksum.
pub fn text(model: &Model) -> String {
    let file = v2::File { format: 2, checksum: String::new(), model: Stored::of(model) };
    checksum::renewed(&serde_json::to_string_pretty(&file).expect("a model is plain data"))
}

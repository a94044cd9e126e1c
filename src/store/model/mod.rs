//! `model.json`: one party's part of a trained model.

pub(super) mod v1;
mod v2;

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::convert::Stored;
use super::unknown_format;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::output::Folder;

pub const FILE: &str = "model.json";

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub fn load(path: &Path) -> Result<Model> {
    let bytes = fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
    let damaged = |cause| Error::unreadable(path, format!("it is not a whole Verfed model ({cause})"));
    let model = match serde_json::from_slice(&bytes).map_err(|cause| damaged(cause.to_string()))? {
        Version { format: 1 } => serde_json::from_slice(&bytes).map(v1::Model::migrate),
        Version { format: 2 } => serde_json::from_slice(&bytes).map(|file: v2::File| file.model.open()),
        Version { format } => return Err(unknown_format(path, "model", format)),
    };
    let model = model.map_err(|cause| damaged(cause.to_string()))?;
    if model.is_sound() { Ok(model) } else { Err(damaged("its numbers do not fit its features".into())) }
}

pub fn stage(model: &Model, folder: &mut Folder) -> Result<()> {
    folder.stage_json(FILE, &v2::File { format: 2, model: Stored::of(model) })
}

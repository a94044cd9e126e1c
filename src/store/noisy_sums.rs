//! The file of a party's noisy sums. A rerun takes them from here, and so spends nothing.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verfed_core::{Error, Result, refuse};

use super::replace::Lock;
use super::version::unknown_format;

const FORMAT: u32 = 1;

/// This party's block of one draw.
#[derive(Deserialize, Serialize)]
pub struct Draw {
    /// The name that the label party gave the draw.
    pub name: String,
    /// A keyed digest of the rows, columns and settings that it was made for.
    pub inputs: String,
    pub sums: Vec<f64>,
}

#[derive(Deserialize, Serialize)]
struct File {
    format: u32,
    #[serde(default)]
    checksum: String,
    #[serde(default)]
    draws: Vec<Draw>,
}

/// Reads the draws, of which a file that is not there has none.
pub fn load(path: &Path) -> Result<Vec<Draw>> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        bytes => bytes.map_err(|cause| Error::unreadable(path, cause))?,
    };
    match serde_json::from_slice::<File>(&bytes) {
        Ok(File { format, .. }) if format > FORMAT => Err(unknown_format(path, "file of noisy sums", format)),
        Ok(file) if file.checksum == checksum(&file.draws) => Ok(file.draws),
        _ => refuse!(
            "{} has been cut or edited; restore it, or delete it, after which a run spends ε again",
            path.display()
        ),
    }
}

/// Adds a draw to the file.
pub fn add(path: &Path, draw: Draw) -> io::Result<()> {
    let lock = Lock::take(path)?;
    let mut draws = load(path).map_err(|error| io::Error::other(error.to_string()))?;
    draws.push(draw);
    lock.replace(&[&serde_json::to_vec(&File { format: FORMAT, checksum: checksum(&draws), draws })?])
}

fn checksum(draws: &[Draw]) -> String {
    hex::encode(Sha256::digest(serde_json::to_vec(draws).expect("draws are plain data")))
}

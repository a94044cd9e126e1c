//! A node's store. It is plain files, each replaced whole or only appended to, so a kill at any moment spoils
//! none.
//!
//! ```text
//! format                      the number of this layout
//! log.jsonl                   who asked what, and what left
//! requests/ID.STATE           an agreement that is waiting, approved or denied
//! partners/NAME/
//!     models/ID/              NODE/model.json, about.json, the training's results, and the mark `revoked`
//!     runs/KEY/               a recent run's folder, with its checkpoint while it is unfinished
//!     runs.quota              today's runs
//!     rows-DATASET.quota      today's scored rows
//!     PURPOSE-DATASET.list    a cached list, with its key
//!     queries.csv, noisy.sums
//! ```

mod attempt;
mod files;
mod log;
mod partner;
mod requests;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use attempt::Attempt;
pub use log::Entry;
pub use partner::{ModelState, PartnerStore};
pub use requests::{Request, RequestState};
use verfed_core::{Error, Result, refuse};

use self::files::{entries, name_of, read, write};
use super::version::unknown_format;

const FORMAT: u32 = 1;

/// A store that exists, and is of a known format.
#[derive(Clone)]
pub struct Store(PathBuf);

impl Store {
    /// Opens the store, or makes one in a folder that is new or empty.
    pub fn open(path: &Path) -> Result<Self> {
        let marker = path.join("format");
        let is_visible =
            |entry: &PathBuf| !entry.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
        match read::<u32>(&marker)? {
            Some(FORMAT) => {}
            Some(format) => return Err(unknown_format(path, "store", format)),
            None if entries(path).iter().any(is_visible) => {
                refuse!("{} holds other files; give `store` a folder of its own", path.display())
            }
            None => write(&marker, &FORMAT)?,
        }
        Ok(Self(path.into()))
    }

    /// Locks the store for one running node, until the result is dropped.
    pub fn hold(&self) -> Result<File> {
        let path = self.0.join(".lock");
        let file = File::create(&path).map_err(|cause| Error::unwritable(&path, cause))?;
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => refuse!("another node is running on {}", self.0.display()),
            _ => Ok(file),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn partner(&self, name: &str) -> PartnerStore {
        PartnerStore(self.0.join("partners").join(name))
    }

    /// Lists every partner that has had a run, whether or not the node's file still has it.
    pub fn partners(&self) -> Vec<String> {
        entries(&self.0.join("partners")).iter().map(|path| name_of(path)).collect()
    }
}

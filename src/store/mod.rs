//! Every file that a later release must open: models, checkpoints, keys and ledgers.
//!
//! Each format has its own types here, apart from the working types, so that those can be renamed and
//! reshaped freely. The types of a released format never change. A new format gets new ones, and the
//! older ones get a migration.

pub mod checkpoint;
mod convert;
pub mod key;
pub mod ledger;
pub mod model;
pub mod quota;
mod replace;

use std::path::Path;

use verfed_core::Error;

fn unknown_format(path: &Path, what: &str, format: u32) -> Error {
    Error::own(format!("{} has {what} format {format}, which needs a newer Verfed", path.display()))
}

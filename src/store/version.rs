//! Format versions that this release does not know.

use std::path::Path;

use verfed_core::Error;

/// Returns the refusal of a file that a newer release wrote.
pub(super) fn unknown_format(path: &Path, what: &str, format: u32) -> Error {
    Error::own(format!("{} has {what} format {format}, which needs a newer Verfed", path.display()))
}

//! Output folders. A file appears whole or not at all, and takes the place only of one that Verfed wrote.

mod folder;
mod lock;
mod manifest;
mod spreadsheet;
mod temporary;

pub use folder::{Folder, resolved};
pub use spreadsheet::{number, write_csv};
pub use temporary::temporary;

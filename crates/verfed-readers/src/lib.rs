//! Reading a party's table from CSV, Parquet, xlsx or Arrow, and sorting rows that do not fit in memory.
//!
//! A reader is one file with a `read` function, which pushes typed cells into a
//! [`Builder`](verfed_data::table::Builder). [`Source`] picks the reader.

mod arrow;
mod arrow_values;
mod delimited;
mod file_version;
mod header;
mod parquet;
mod records;
mod source;
pub mod spill;
pub mod spilled_rows;
#[cfg(test)]
mod tests;
mod workbook;
mod workbook_archive;

pub use delimited::{Charset, Delimiter, Dialect};
pub use file_version::FileVersion;
pub use source::{FormatOptions, Source, read_text};

//! Reading a party's table from CSV, Parquet, xlsx, Arrow or PostgreSQL, and sorting rows that do not fit in
//! memory.
//!
//! A reader is one file with a `read` function, which pushes typed cells into a
//! [`Builder`](verfed_data::table::Builder). [`Source`] picks the reader.

mod arrow;
mod arrow_values;
mod database;
mod delimited;
mod file_version;
mod header;
mod parquet;
mod query;
mod records;
mod source;
pub mod spill;
pub mod spilled_rows;
#[cfg(test)]
mod tests;
mod workbook;
mod workbook_archive;

pub use database::Database;
pub use delimited::{Charset, Delimiter, Dialect};
pub use file_version::FileVersion;
pub use source::{FormatOptions, Source, read_text};

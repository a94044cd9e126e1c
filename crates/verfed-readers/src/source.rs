//! Where a table comes from, and which reader it takes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::Deserialize;
use verfed_core::{Error, Progress, Result, refuse};
use verfed_data::table::{Builder, Layout, Table, UnpackLimits};

use crate::database::Database;
use crate::delimited::{self, Dialect};
use crate::file_version::FileVersion;
use crate::{arrow, parquet, query, workbook};

/// The location of a party's table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "PathBuf")]
pub enum Source {
    /// A file, or a folder of Parquet files.
    File(PathBuf),
    Database(Database),
    /// A table in memory, which messages call `name`.
    Batches {
        name: String,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
    },
}

/// A party's settings that only one format uses.
#[derive(Clone, Copy, Default)]
pub struct FormatOptions<'a> {
    pub dialect: Dialect,
    pub sheet: Option<&'a str>,
}

impl Source {
    /// Reads the whole table.
    pub fn read(&self, layout: &Layout, options: FormatOptions, progress: &mut Progress) -> Result<Table> {
        self.fill(Builder::new(self.name(), layout, None), options, progress)
    }

    /// Hands the rows to `take` a few at a time, and at least once. Returns the header alone.
    pub fn read_in_blocks(
        &self,
        layout: &Layout,
        options: FormatOptions,
        progress: &mut Progress,
        mut take: impl FnMut(&Table) -> Result<()>,
    ) -> Result<Table> {
        self.fill(Builder::new(self.name(), layout, Some(&mut take)), options, progress)
    }

    /// Returns the present version of its files. It is empty for a database, a table in memory, a pipe or a
    /// path that cannot be read.
    pub fn version(&self) -> FileVersion {
        FileVersion::of(match self {
            Self::File(path) if path.is_dir() => parquet::files_in(path).unwrap_or_default(),
            Self::File(path) => vec![path.clone()],
            Self::Database(_) | Self::Batches { .. } => Vec::new(),
        })
    }

    /// Tells whether it is a file or a folder that is not there.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::File(path) if !path.exists())
    }

    /// Returns the name by which messages call it.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Database(database) => database.name(),
            Self::Batches { name, .. } => name.clone(),
        }
    }

    /// Returns a text that tells it from any other source.
    pub fn identity(&self) -> String {
        match self {
            Self::File(path) => {
                std::path::absolute(path).unwrap_or_else(|_| path.clone()).display().to_string()
            }
            Self::Database(database) => format!("{} {}", database.name(), database.query),
            Self::Batches { name, .. } => name.clone(),
        }
    }

    fn fill(&self, mut builder: Builder, options: FormatOptions, progress: &mut Progress) -> Result<Table> {
        let before = self.version();
        builder.unpack_limits = UnpackLimits::new(before.bytes());
        let read = match self {
            Self::File(path) if path.is_dir() => {
                parquet::read(path, &parquet::files_in(path)?, &mut builder, progress)
            }
            Self::File(path) => read_file(path, options, &mut builder, progress),
            Self::Database(database) => query::read(database, &mut builder),
            Self::Batches { schema, batches, .. } => {
                arrow::read_batches(schema, batches, &mut builder, progress)
            }
        };
        // A change to the file is reported first, since it is the cause of any other fault.
        if self.version() != before {
            refuse!("{} changed while it was read; run again when nothing is writing to it", self.name());
        }
        read.and_then(|()| builder.finish(progress))
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::File(path)
    }
}

/// Reads delimited text that is in no file. `name` stands for it in messages.
pub fn read_text(name: &str, input: impl Read, layout: &Layout, dialect: Dialect) -> Result<Table> {
    let mut builder = Builder::new(name.into(), layout, None);
    delimited::read(name.as_ref(), input, dialect, &mut builder)?;
    builder.finish(&mut Progress::silent())
}

/// Picks the reader by the file's first bytes. A new format is one more arm here.
fn read_file(
    path: &Path,
    options: FormatOptions,
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    let unreadable = |cause| Error::unreadable(path, cause);
    // In a job's double quotes, the `\t` and `\n` of `D:\temp\new.csv` are valid escapes.
    if !path.exists() && path.to_string_lossy().contains(char::is_control) {
        refuse!("there is no file {path:?}; write a Windows path in single quotes");
    }
    let mut input = BufReader::new(File::open(path).map_err(unreadable)?);
    match input.fill_buf().map_err(unreadable)? {
        [b'P', b'A', b'R', b'1', ..] => parquet::read(path, &[path.into()], builder, progress),
        [b'P', b'K', 3, 4, ..] => workbook::read(path, input, options.sheet, builder),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => refuse!(
            "{} is an old .xls workbook, or one with a password; save it as a plain .xlsx or as CSV",
            path.display()
        ),
        [0x1f, 0x8b, ..] => {
            delimited::read(path, flate2::bufread::MultiGzDecoder::new(input), options.dialect, builder)
        }
        _ => delimited::read(path, input, options.dialect, builder),
    }
}

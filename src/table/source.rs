//! Where a table comes from, and which reader it takes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::builder::Builder;
use super::{Charset, Delimiter, Table, arrow, delimited, workbook};
use crate::error::{Error, Result, refuse};
use crate::progress::Progress;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "PathBuf")]
pub enum Source {
    File(PathBuf),
    /// `name` stands for it in messages.
    Batches {
        name: String,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
    },
}

/// How to find the table in a file.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// A column that the table is known to have. The header is the first line that names it.
    pub anchor: &'a str,
    pub encoding: Option<Charset>,
    pub delimiter: Option<Delimiter>,
    pub sheet: Option<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn around(anchor: &'a str) -> Self {
        Self { anchor, encoding: None, delimiter: None, sheet: None }
    }
}

impl Table {
    pub fn read(source: &Source, layout: Layout, progress: &mut Progress) -> Result<Self> {
        source.feed(Builder::new(source.name(), None), layout, progress)
    }

    /// Hands the rows to `take` a few at a time, and at least once. Returns the header alone.
    pub fn read_in_blocks(
        source: &Source,
        layout: Layout,
        progress: &mut Progress,
        mut take: impl FnMut(&Table) -> Result<()>,
    ) -> Result<Self> {
        source.feed(Builder::new(source.name(), Some(&mut take)), layout, progress)
    }

    /// Reads delimited text. `path` only names it in messages.
    pub fn from_text(path: &Path, input: impl Read, layout: Layout, progress: &mut Progress) -> Result<Self> {
        let mut builder = Builder::new(path.display().to_string(), None);
        delimited::read(path, input, layout, &mut builder)?;
        builder.finish(progress)
    }
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Batches { name, .. } => name.clone(),
        }
    }

    fn feed(&self, mut builder: Builder, layout: Layout, progress: &mut Progress) -> Result<Table> {
        match self {
            Self::File(path) => read_file(path, layout, &mut builder, progress)?,
            Self::Batches { schema, batches, .. } => {
                arrow::read_batches(schema, batches, &mut builder, progress)?
            }
        }
        builder.finish(progress)
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::File(path)
    }
}

fn read_file(path: &Path, layout: Layout, builder: &mut Builder, progress: &mut Progress) -> Result<()> {
    let unreadable = |cause| Error::unreadable(path, cause);
    let mut input = BufReader::new(File::open(path).map_err(unreadable)?);
    match input.fill_buf().map_err(unreadable)? {
        [b'P', b'A', b'R', b'1', ..] => arrow::read_parquet(path, input.into_inner(), builder, progress),
        [b'P', b'K', 3, 4, ..] => workbook::read(path, input, layout, builder),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => refuse!(
            "{} is an old .xls workbook, or one with a password; save it as a plain .xlsx or as CSV",
            path.display()
        ),
        [0x1f, 0x8b, ..] => {
            delimited::read(path, flate2::bufread::MultiGzDecoder::new(input), layout, builder)
        }
        _ => delimited::read(path, input, layout, builder),
    }
}

//! Where a table comes from, and which reader it takes.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::builder::Builder;
use super::expansion::Expansion;
use super::{Charset, Delimiter, IdRules, Table, arrow, delimited, parquet, same_name, workbook};
use crate::error::{Error, Result, refuse};
use crate::progress::Progress;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "PathBuf")]
pub enum Source {
    /// A file, or a folder of Parquet files.
    File(PathBuf),
    /// `name` stands for it in messages.
    Batches { name: String, schema: SchemaRef, batches: Vec<RecordBatch> },
}

/// How to find the table in a file.
#[derive(Clone, Default)]
pub struct Layout<'a> {
    /// A column that the table is known to have. The header is the first line that names it.
    pub anchor: &'a str,
    /// The id columns, by which a row of totals is recognised.
    pub id: &'a [String],
    pub encoding: Option<Charset>,
    pub delimiter: Option<Delimiter>,
    pub sheet: Option<&'a str>,
    /// Columns that keep their names and are not parsed, so that nothing in them can be an error.
    pub drop: Vec<&'a str>,
    /// Whether those are read after all, as far as they can be.
    pub reads_dropped: bool,
    /// How ids are compared, if one that repeats is an error.
    pub unique_ids: Option<IdRules<'a>>,
}

/// The metadata of each of a source's files, which differs once one has been written to or replaced.
#[derive(Clone, Default, PartialEq)]
pub struct Stamp(Vec<(PathBuf, Option<SystemTime>, u64, Revision)>);

/// What tells apart two versions of a file that have the same size and time of modification.
#[derive(Clone, PartialEq)]
struct Revision {
    created: Option<SystemTime>,
    /// The device, the inode and the time of its last change, which no program can set.
    #[cfg(unix)]
    inode: (u64, u64, i64, i64),
}

impl Stamp {
    /// Whether the source has no file.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Revision {
    fn of(metadata: &std::fs::Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            created: metadata.created().ok(),
            #[cfg(unix)]
            inode: (metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl<'a> Layout<'a> {
    pub fn around(anchor: &'a str) -> Self {
        Self { anchor, ..Self::default() }
    }

    /// Whether `drop` names each column, as [`Table::position`] would find it, or the list that it is from.
    pub(super) fn dropped(&self, names: &[String]) -> Vec<bool> {
        let known: HashSet<_> = names.iter().map(String::as_str).collect();
        let (exact, others): (HashSet<_>, _) =
            self.drop.iter().copied().partition(|name| known.contains(name));
        let is_dropped = |name: &String| {
            let list = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
            let is_in_list =
                list.is_some_and(|(list, place)| others.contains(list) && place.parse::<usize>().is_ok());
            exact.contains(&**name) || is_in_list || others.iter().any(|other| same_name(other, name))
        };
        names.iter().map(is_dropped).collect()
    }
}

impl Table {
    pub fn read(source: &Source, layout: Layout, progress: &mut Progress) -> Result<Self> {
        source.feed(Builder::new(source.name(), &layout, None), progress)
    }

    /// Hands the rows to `take` a few at a time, and at least once. Returns the header alone.
    pub fn read_in_blocks(
        source: &Source,
        layout: Layout,
        progress: &mut Progress,
        mut take: impl FnMut(&Table) -> Result<()>,
    ) -> Result<Self> {
        source.feed(Builder::new(source.name(), &layout, Some(&mut take)), progress)
    }

    /// Reads delimited text. `path` only names it in messages.
    pub fn from_text(path: &Path, input: impl Read, layout: Layout, progress: &mut Progress) -> Result<Self> {
        let mut builder = Builder::new(path.display().to_string(), &layout, None);
        delimited::read(path, input, &mut builder)?;
        builder.finish(progress)
    }
}

impl Source {
    /// It is empty for a table in memory, for a pipe and for a path that cannot be read.
    pub fn stamp(&self) -> Stamp {
        let files = match self {
            Self::File(path) if path.is_dir() => parquet::files_in(path).unwrap_or_default(),
            Self::File(path) => vec![path.clone()],
            Self::Batches { .. } => Vec::new(),
        };
        let stamp = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
            Some((path, metadata.modified().ok(), metadata.len(), Revision::of(&metadata)))
        };
        Stamp(files.into_iter().filter_map(stamp).collect())
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Batches { name, .. } => name.clone(),
        }
    }

    fn feed(&self, mut builder: Builder, progress: &mut Progress) -> Result<Table> {
        let before = self.stamp();
        builder.expansion = Expansion::new(before.0.iter().map(|file| file.2).reduce(u64::saturating_add));
        let read = match self {
            Self::File(path) if path.is_dir() => {
                parquet::read(path, &parquet::files_in(path)?, &mut builder, progress)
            }
            Self::File(path) => read_file(path, &mut builder, progress),
            Self::Batches { schema, batches, .. } => {
                arrow::read_batches(schema, batches, &mut builder, progress)
            }
        };
        // A change comes first, since it is the cause of any other fault.
        if self.stamp() != before {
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

fn read_file(path: &Path, builder: &mut Builder, progress: &mut Progress) -> Result<()> {
    let unreadable = |cause| Error::unreadable(path, cause);
    // In a job's double quotes, the `\t` and `\n` of `D:\temp\new.csv` are valid escapes.
    if !path.exists() && path.to_string_lossy().contains(char::is_control) {
        refuse!("there is no file {path:?}; write a Windows path in single quotes");
    }
    let mut input = BufReader::new(File::open(path).map_err(unreadable)?);
    match input.fill_buf().map_err(unreadable)? {
        [b'P', b'A', b'R', b'1', ..] => parquet::read(path, &[path.into()], builder, progress),
        [b'P', b'K', 3, 4, ..] => workbook::read(path, input, builder),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => refuse!(
            "{} is an old .xls workbook, or one with a password; save it as a plain .xlsx or as CSV",
            path.display()
        ),
        [0x1f, 0x8b, ..] => delimited::read(path, flate2::bufread::MultiGzDecoder::new(input), builder),
        _ => delimited::read(path, input, builder),
    }
}

//! A Parquet file, or a folder of them as Spark, Hive and pyarrow write it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use percent_encoding::percent_decode_str;
use verfed_core::format::quoted;
use verfed_core::{Error, Progress, Result, refuse};
use verfed_data::table::Builder;

use super::arrow::{self, SLICE};
use super::arrow_values::{UUID, is_single};

/// Reads `files` as one table. `root` is their folder, or the only file itself.
pub(super) fn read(
    root: &Path,
    files: &[PathBuf],
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    let Some(first) = files.first() else { refuse!("the folder {} has no Parquet file", root.display()) };
    let schema = &Schema::new(Part::open(root, first)?.fields);
    let batches = |fields: &[usize]| {
        let fields = fields.to_vec();
        files.iter().flat_map(move |path| {
            let (batches, error) = match Part::open(root, path).and_then(|part| part.batches(schema, &fields))
            {
                Ok(batches) => (Some(batches), None),
                Err(error) => (None, Some(Err(error))),
            };
            batches.into_iter().flatten().chain(error)
        })
    };
    arrow::read(schema, batches, builder, progress)
}

/// Lists the data files under a folder, in the order of their names and of the numbers in those.
pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|cause| Error::unreadable(folder, cause))?;
    entries.sort_by_cached_key(|entry| sort_key(&entry.file_name().to_string_lossy()));
    let mut files = Vec::new();
    for entry in entries {
        let (path, folder) = (entry.path(), folder.display());
        match &*entry.file_name().to_string_lossy() {
            "_temporary" => {
                refuse!("{folder} has `_temporary` in it, so its job is unfinished; wait, or write it again")
            }
            "_delta_log" | ".hoodie" => {
                refuse!(
                    "{folder} is a Delta or Hudi table, whose files hold deleted rows too; export it as \
                     plain Parquet"
                )
            }
            name if name.starts_with(['.', '_']) && !name.contains('=') => {}
            _ if path.is_dir() => files.extend(files_in(&path)?),
            _ => files.push(path),
        }
    }
    Ok(files)
}

/// One file, with the columns that it only implies after those that it stores.
struct Part<'a> {
    path: &'a Path,
    reader: ParquetRecordBatchReaderBuilder<File>,
    fields: Vec<Field>,
    implied: Vec<Implied>,
}

enum Implied {
    /// A pandas index of evenly spaced numbers, which is only in the file's metadata.
    Range { start: i64, step: i64 },
    /// The value of a `key=value` folder.
    Partition(Option<String>),
}

/// Hive's and Spark's name for the folder of the rows whose key is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

impl<'a> Part<'a> {
    fn open(root: &Path, path: &'a Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::unreadable(path, cause))?;
        let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(|cause| {
            Error::own(format!(
                "{} is not a whole Parquet file ({cause}); write it again as one",
                path.display()
            ))
        })?;
        let mut fields: Vec<_> = stored.schema().fields().iter().map(|field| Field::clone(field)).collect();
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, with_views(stored));
        for (field, stored) in fields.iter_mut().zip(reader.parquet_schema().root_schema().get_fields()) {
            if stored.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid) {
                field.set_metadata(std::collections::HashMap::from([(UUID.0.to_owned(), UUID.1.to_owned())]));
            }
        }
        let mut implied = Vec::new();
        for (name, values) in range_index(&reader).into_iter().chain(partitions(root, path)) {
            if fields.iter().all(|field| *field.name() != name) {
                fields.push(Field::new(name, values.array(0, 0).data_type().clone(), true));
                implied.push(values);
            }
        }
        Ok(Self { path, reader, fields, implied })
    }

    /// Reads the batches of the `wanted` fields of the table's `schema`.
    fn batches(
        self,
        schema: &Schema,
        wanted: &[usize],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        let own = self.find(schema, wanted)?;
        let Self { path, reader, fields, implied } = self;
        let stored = fields.len() - implied.len();
        let mut projected: Vec<_> = own.iter().copied().filter(|&index| index < stored).collect();
        projected.sort_unstable();
        let mask = ProjectionMask::roots(reader.parquet_schema(), projected.iter().copied());
        let as_read = |&index: &usize| match reader.schema().fields().get(index) {
            Some(read) => fields[index].clone().with_data_type(read.data_type().clone()),
            None => fields[index].clone(),
        };
        let schema = Arc::new(Schema::new(own.iter().map(as_read).collect::<Vec<_>>()));
        let rows = batch_rows(schema.fields().iter().map(|field| field.data_type()), SLICE);
        let batches = reader.with_batch_size(rows).with_projection(mask).build();
        let mut first = 0;
        let mut complete = move |batch: RecordBatch| {
            let rows = batch.num_rows();
            let column = |index: &usize| match projected.binary_search(index) {
                Ok(place) => batch.column(place).clone(),
                Err(_) => implied[index - stored].array(first, rows),
            };
            let (columns, options) = (own.iter().map(column).collect(), RecordBatchOptions::new());
            first += rows;
            RecordBatch::try_new_with_options(schema.clone(), columns, &options.with_row_count(Some(rows)))
        };
        let batches = batches.map_err(|cause| Error::unreadable(path, cause))?;
        Ok(batches
            .map(move |batch| batch.and_then(&mut complete).map_err(|cause| Error::unreadable(path, cause))))
    }

    /// Finds this file's index of each wanted field. Its columns may be in another order, or of another
    /// width.
    fn find(&self, schema: &Schema, wanted: &[usize]) -> Result<Vec<usize>> {
        let differs = |field: &Field| {
            let (file, name) = (self.path.display(), quoted(field.name()));
            Error::own(format!(
                "{file} and the folder's first file differ in the column {name}; write them with one schema"
            ))
        };
        if !self.fields.iter().map(Field::name).eq(schema.fields().iter().map(|field| field.name()))
            && let Some(extra) = self.fields.iter().find(|field| schema.index_of(field.name()).is_err())
        {
            return Err(differs(extra));
        }
        let shape = |field: &Field| (is_single(field.data_type()), arrow::is_vector(field.data_type()));
        let find = |&index: &usize| {
            let field = schema.field(index);
            let fits = |&own: &usize| {
                let own = self.fields.get(own).filter(|own| own.name() == field.name());
                own.is_some_and(|own| shape(own) == shape(field) || *own.data_type() == DataType::Null)
            };
            std::iter::once(index).chain(0..self.fields.len()).find(fits).ok_or_else(|| differs(field))
        };
        wanted.iter().map(find).collect()
    }
}

impl Implied {
    fn array(&self, first: usize, rows: usize) -> ArrayRef {
        match self {
            Self::Range { start, step } => {
                let value = |row| step.checked_mul(row as i64)?.checked_add(*start);
                Arc::new(Int64Array::from_iter((first..first + rows).map(value)))
            }
            Self::Partition(value) => Arc::new(StringArray::from(vec![value.as_deref(); rows])),
        }
    }
}

/// Asks for text and bytes as views, where the reader can give them.
fn with_views(stored: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let fields = stored.schema().fields().iter().map(|field| match as_view(field.data_type()) {
        Some(view) => Field::clone(field).with_data_type(view),
        None => Field::clone(field),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    ArrowReaderMetadata::try_new(stored.metadata().clone(), options).unwrap_or(stored)
}

/// Reads the file's pandas index, if it is a range and has a name.
fn range_index(reader: &ParquetRecordBatchReaderBuilder<File>) -> Option<(String, Implied)> {
    let metadata = reader.metadata().file_metadata();
    let pandas = metadata.key_value_metadata()?.iter().find(|pair| pair.key == "pandas")?;
    let pandas: serde_json::Value = serde_json::from_str(pandas.value.as_ref()?).ok()?;
    let index = &pandas["index_columns"][0];
    let [start, stop, step] = [index["start"].as_i64()?, index["stop"].as_i64()?, index["step"].as_i64()?];
    // A file that was cut from a larger table keeps that table's range, which would give rows others' ids.
    let is_own = start.abs_diff(stop).div_ceil(step.unsigned_abs().max(1)) == metadata.num_rows() as u64;
    is_own.then_some((index["name"].as_str()?.into(), Implied::Range { start, step }))
}

fn partitions<'a>(root: &Path, path: &'a Path) -> impl Iterator<Item = (String, Implied)> + use<'a> {
    let folders = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    folders.filter_map(|folder| {
        let (key, value) = folder.to_str()?.split_once('=')?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decoded(key), Implied::Partition((value != NULL_PARTITION).then(|| decoded(value)))))
    })
}

/// Makes a key that sorts `part-2` before `part-10`.
fn sort_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}

/// Picks the type as which a column is read, so that its rows share their dictionary's bytes and copy none.
fn as_view(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 => Some(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary => Some(DataType::BinaryView),
        DataType::Dictionary(_, values) => as_view(values),
        _ => None,
    }
}

/// Chooses how many rows to read at a time, up to `most`. Values of a fixed width are always copied.
fn batch_rows<'a>(types: impl Iterator<Item = &'a DataType>, most: usize) -> usize {
    const MAX_BATCH_BYTES: u64 = 32 << 20;
    let width = |data_type: &DataType| {
        if let DataType::FixedSizeBinary(width) = *data_type { width as u64 } else { 0 }
    };
    (MAX_BATCH_BYTES / types.map(width).sum::<u64>().max(1)).clamp(1, most as u64) as usize
}

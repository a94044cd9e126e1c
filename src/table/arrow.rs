//! Arrow batches, from Parquet or from memory.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::builder::Builder;
use super::{Cell, Format, MAX_COLUMNS, arrow_values};
use crate::error::{Error, Result, refuse};
use crate::progress::Progress;
use crate::words::quoted;

/// The rows that are copied at a time.
const SLICE: usize = 1024;

pub(super) fn read_parquet(
    path: &Path,
    file: File,
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    let unreadable = |cause: &dyn Display| Error::unreadable(path, cause);
    let open = || ParquetRecordBatchReaderBuilder::try_new(file.try_clone()?);
    let batches = |fields: &[usize]| {
        let opened = open().map_err(|cause| unreadable(&cause))?.with_batch_size(SLICE);
        let wanted = ProjectionMask::roots(opened.parquet_schema(), fields.iter().copied());
        let reader = opened.with_projection(wanted).build().map_err(|cause| unreadable(&cause))?;
        Ok(reader.map(|batch| batch.map_err(|cause| unreadable(&cause))))
    };
    read(open().map_err(|cause| unreadable(&cause))?.schema(), batches, builder, progress)
}

pub(super) fn read_batches(
    schema: &Schema,
    batches: &[RecordBatch],
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    if batches.iter().any(|batch| batch.schema_ref().fields() != schema.fields()) {
        refuse!("{} has batches whose columns differ from its schema", builder.file());
    }
    let slices = |fields: &[usize]| {
        let fields = fields.to_vec();
        Ok(batches.iter().flat_map(move |batch| {
            let (batch, rows) = (batch.project(&fields).expect("the schemas are equal"), batch.num_rows());
            (0..rows).step_by(SLICE).map(move |first| Ok(batch.slice(first, SLICE.min(rows - first))))
        }))
    };
    read(schema, slices, builder, progress)
}

/// `batches` goes through some of the fields, from the first row.
fn read<B: Iterator<Item = Result<RecordBatch>>>(
    schema: &Schema,
    batches: impl Fn(&[usize]) -> Result<B>,
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    // Each field that is read, with its name and, for a list, its length.
    let (mut fields, mut names) = (Vec::new(), Vec::new());
    for (index, field) in schema.fields().iter().enumerate() {
        let (name, mut length) = (field.name().trim().to_owned(), None);
        if is_vector(field.data_type()) {
            let mut batches = batches(&[index])?;
            while let Some(batch) = batches.next().filter(|_| length.is_none()).transpose()? {
                length = (0..batch.num_rows())
                    .find_map(|row| vector(batch.column(0), row))
                    .map(|vector| vector.len());
            }
        }
        match length {
            Some(length) => {
                names.extend((0..length.min(MAX_COLUMNS + 1)).map(|place| format!("{name}[{place}]")))
            }
            None if arrow_values::is_single(field.data_type()) => names.push(name.clone()),
            None => {
                progress.warn(format!(
                    "{}: {} holds neither single values nor lists of numbers, and is left out",
                    builder.file(),
                    quoted(&name)
                ));
                continue;
            }
        }
        fields.push((index, name, length));
    }

    builder.header(names, Format::Arrow)?;
    let mut column = 0;
    for (index, _, length) in &fields {
        if matches!(schema.field(*index).data_type(), DataType::Dictionary(..)) {
            builder.mark_categorical(column);
        }
        column += length.unwrap_or(1);
    }
    for batch in batches(&fields.iter().map(|field| field.0).collect::<Vec<_>>())? {
        let (batch, first_row, mut column) = (batch?, builder.rows(), 0);
        for (array, (index, name, length)) in batch.columns().iter().zip(&fields) {
            let field = schema.field(*index);
            match *length {
                None => arrow_values::each(array, field, |value| builder.push(column, value))?,
                Some(length) => (0..array.len()).try_for_each(|row| match vector(array, row) {
                    None => (column..column + length).try_for_each(|column| builder.push(column, Cell::Empty)),
                    Some(vector) if vector.len() == length => {
 let mut next = column;
 arrow_values::each(&vector, field, |value| builder.push(next, value).map(|()| next += 1))
 }
                    Some(vector) => refuse!(
                        "{}, row {}, column {}: this list has {} values, and the first has {length}; every vector needs the same length",
                        builder.file(), first_row + row + 1, quoted(name), vector.len()
                    ),
                })?,
            }
            column += length.unwrap_or(1);
        }
        builder.end_rows(first_row + 1..first_row + 1 + batch.num_rows())?;
    }
    Ok(())
}

fn is_vector(data_type: &DataType) -> bool {
    matches!(data_type, DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) if item.data_type().is_numeric())
}

/// `None` for a null or an empty list.
fn vector(lists: &ArrayRef, row: usize) -> Option<ArrayRef> {
    let vector = match lists.data_type() {
        DataType::List(_) => lists.as_list::<i32>().value(row),
        DataType::LargeList(_) => lists.as_list::<i64>().value(row),
        _ => lists.as_fixed_size_list().value(row),
    };
    (lists.is_valid(row) && !vector.is_empty()).then_some(vector)
}

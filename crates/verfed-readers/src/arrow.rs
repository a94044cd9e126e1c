//! Arrow batches, from Parquet or from memory, as the columns of a table.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use verfed_core::format::quoted;
use verfed_core::{Progress, Result, refuse};
use verfed_data::table::{Builder, Cell, Format, MAX_COLUMNS};

use super::arrow_values;

/// The rows that are copied at a time.
pub(super) const SLICE: usize = 1024;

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
        batches.iter().flat_map(move |batch| {
            let (batch, rows) = (batch.project(&fields).expect("the schemas are equal"), batch.num_rows());
            (0..rows).step_by(SLICE).map(move |first| Ok(batch.slice(first, SLICE.min(rows - first))))
        })
    };
    read(schema, slices, builder, progress)
}

/// Reads a table of this schema into `builder`. `batches` goes through some of the fields, from the first
/// row.
pub(super) fn read<B: Iterator<Item = Result<RecordBatch>>>(
    schema: &Schema,
    batches: impl Fn(&[usize]) -> B,
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<()> {
    let (wanted, mut rows) = (read_header(schema, &batches, builder, progress)?, 0);
    for batch in batches(&wanted.iter().map(|field| field.index).collect::<Vec<_>>()) {
        let batch = batch?;
        for ((array, field), &SelectedField { column, length, .. }) in
            batch.columns().iter().zip(batch.schema_ref().fields()).zip(&wanted)
        {
            let Some(length) = length else {
                arrow_values::each(array, field, |value| builder.push(column, value))?;
                continue;
            };
            for row in 0..array.len() {
                let mut next = column;
                match vector(array, row) {
                    None => {
                        for column in column..column + length {
                            builder.push(column, Cell::Empty)?;
                        }
                    }
                    Some(vector) if vector.len() == length => arrow_values::each(&vector, field, |value| {
                        builder.push(next, value)?;
                        next += 1;
                        Ok(())
                    })?,
                    Some(vector) => refuse!(
                        "{}, row {}, column {}: this list has {} values, and the first has {length}; give \
                         every vector the same length, or list the column under `drop`",
                        builder.file(),
                        rows + row + 1,
                        quoted(field.name()),
                        vector.len()
                    ),
                }
            }
        }
        builder.end_rows(rows + 1..rows + 1 + batch.num_rows())?;
        rows += batch.num_rows();
    }
    Ok(())
}

pub(super) fn is_vector(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
            if item.data_type().is_numeric()
    )
}

/// A field that is read.
struct SelectedField {
    index: usize,
    /// Its first column in the file.
    column: usize,
    /// The number of values, if it is a list.
    length: Option<usize>,
}

fn read_header<B: Iterator<Item = Result<RecordBatch>>>(
    schema: &Schema,
    batches: impl Fn(&[usize]) -> B,
    builder: &mut Builder,
    progress: &mut Progress,
) -> Result<Vec<SelectedField>> {
    let fields: Vec<_> = schema.fields().iter().map(|field| field.name().trim().to_owned()).collect();
    let (dropped, mut wanted, mut names) = (builder.layout.dropped(&fields), Vec::new(), Vec::new());
    for (index, (name, is_dropped)) in fields.into_iter().zip(dropped).enumerate() {
        if is_dropped && !builder.layout.reads_dropped {
            names.push(name);
            continue;
        }
        let (data_type, column) = (schema.field(index).data_type(), names.len());
        let length = if is_vector(data_type) { vector_length(batches(&[index]), is_dropped)? } else { None };
        match length {
            Some(length) => {
                names.extend((0..length.min(MAX_COLUMNS + 1)).map(|place| format!("{name}[{place}]")))
            }
            None if arrow_values::is_single(data_type) => names.push(name),
            None => {
                progress.warn(format!(
                    "{}: {} holds neither single values nor equally long lists of numbers, and is left out",
                    builder.file(),
                    quoted(&name)
                ));
                continue;
            }
        }
        wanted.push(SelectedField { index, column, length });
    }
    builder.header(&names, Format::Arrow)?;
    for field in &wanted {
        if matches!(schema.field(field.index).data_type(), DataType::Dictionary(..)) {
            builder.mark_categorical(field.column);
        }
        if arrow_values::is_uuid(schema.field(field.index)) {
            builder.mark_uuid(field.column);
        }
    }
    Ok(wanted)
}

/// Finds the length of a column's first list. With `of_all`, it returns `None` unless every list has it.
fn vector_length(batches: impl Iterator<Item = Result<RecordBatch>>, of_all: bool) -> Result<Option<usize>> {
    let mut first = None;
    for batch in batches {
        let batch = batch?;
        for vector in (0..batch.num_rows()).filter_map(|row| vector(batch.column(0), row)) {
            if *first.get_or_insert(vector.len()) != vector.len() {
                return Ok(None);
            } else if !of_all {
                return Ok(first);
            }
        }
    }
    Ok(first)
}

/// Returns one row's list, or `None` for a null or an empty list.
fn vector(lists: &ArrayRef, row: usize) -> Option<ArrayRef> {
    let vector = match lists.data_type() {
        DataType::List(_) => lists.as_list::<i32>().value(row),
        DataType::LargeList(_) => lists.as_list::<i64>().value(row),
        _ => lists.as_fixed_size_list_opt()?.value(row),
    };
    (lists.is_valid(row) && !vector.is_empty()).then_some(vector)
}

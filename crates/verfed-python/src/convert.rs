//! Conversions of jobs, tables and errors between Python and Rust.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use verfed::internal::parse_job;
use verfed::{Error, Fault, Job};

pyo3::import_exception!(verfed._errors, InputError);
pyo3::import_exception!(verfed._errors, PeerError);
pyo3::import_exception!(verfed._errors, NetworkError);

/// A job's path and, unless it is in that file, its settings as JSON.
pub type JobSource = (PathBuf, Option<String>);

/// A party's table: a file, or an object that gives an Arrow stream.
#[derive(FromPyObject)]
pub enum Data {
    File(PathBuf),
    Table(Py<PyAny>),
}

pub fn job((path, json): JobSource) -> PyResult<Job> {
    let Some(json) = json else { return Job::load(path).map_err(raised) };
    let table: toml::Table =
        serde_json::from_str(&json).map_err(|cause| InputError::new_err(format!("the job: {cause}")))?;
    parse_job(&path, table.to_string()).map_err(raised)
}

/// Takes a table through Arrow's C stream interface. Its batches share the table's memory.
#[allow(unsafe_code)]
pub fn batches(table: &Bound<PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: By Arrow's specification a capsule of that name holds a stream, which its one reader may move out of it.
    let read = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }
        .and_then(|reader| Ok((reader.schema(), reader.collect::<Result<_, _>>()?)));
    read.map_err(|cause| InputError::new_err(format!("cannot read the table: {cause}")))
}

/// Turns an error into the exception for its fault.
pub fn raised(error: Error) -> PyErr {
    match error.fault() {
        Fault::Own => InputError::new_err(error.to_string()),
        Fault::Network => NetworkError::new_err(error.to_string()),
        _ => PeerError::new_err(error.to_string()),
    }
}

//! Conversions of jobs, tables and errors between Python and Rust.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use verfed::internal::parse_job;
use verfed::{Error, Fault, Job};

pyo3::import_exception!(verfed._errors, InputError);
pyo3::import_exception!(verfed._errors, PeerError);
pyo3::import_exception!(verfed._errors, NetworkError);

/// A job's path and, unless it is in that file, its settings as JSON.
pub type JobSource = (PathBuf, Option<String>);

pub fn job((path, json): JobSource) -> PyResult<Job> {
    let Some(json) = json else { return Job::load(path).map_err(raised) };
    let table: toml::Table =
        serde_json::from_str(&json).map_err(|cause| InputError::new_err(format!("the job: {cause}")))?;
    parse_job(&path, table.to_string()).map_err(raised)
}

/// Reads a table from an Arrow stream.
pub fn batches(stream: &[u8]) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let read = StreamReader::try_new(stream, None)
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

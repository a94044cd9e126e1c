//! `verfed._native`. Tables cross as Arrow streams, and results come back as the command's files.

mod cluster;
mod convert;
mod events;
mod running;
mod split;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::cluster::{buckets_of, key_columns, keys, names, turn};
    #[pymodule_export]
    use super::running::run;
    #[pymodule_export]
    use super::split::split;

    use super::convert::raised;

    #[pyfunction]
    fn command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| verfed::internal::command(words))
    }

    #[pyfunction]
    fn original_cell(cell: String) -> String {
        verfed::internal::unescape_formula(&cell).to_owned()
    }

    #[pyfunction]
    fn keygen(path: PathBuf) -> PyResult<String> {
        verfed::keygen(path).map_err(raised)
    }

    #[pyfunction]
    fn restart_ledger(key: PathBuf, ledger: Option<PathBuf>) -> PyResult<Option<PathBuf>> {
        verfed::restart_ledger(key, ledger.as_deref()).map_err(raised)
    }
}

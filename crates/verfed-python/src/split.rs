//! `verfed.split`.

use std::path::PathBuf;
use std::sync::mpsc::channel;

use pyo3::prelude::*;
use verfed::Split;

use crate::convert::{self, Data, raised};
use crate::events::Message;

/// The attributes of `_commands._Split`.
#[derive(FromPyObject)]
pub struct Settings {
    label: String,
    parties: Vec<(String, Vec<String>)>,
    kind: Option<String>,
    positive: Option<String>,
    id: Option<String>,
    encoding: Option<String>,
    force: bool,
}

/// Writes the parties' files and their job into `out`, and returns the job's path. `tell` gets each event.
#[pyfunction]
pub fn split(
    py: Python,
    table: Data,
    settings: Settings,
    out: PathBuf,
    tell: Bound<PyAny>,
) -> PyResult<PathBuf> {
    let (sender, messages) = channel();
    let mut split = Split::new(&settings.label)
        .force(settings.force)
        .observe(move |party, event| drop(sender.send(Message::of(party, event))));
    for (name, columns) in settings.parties {
        split = split.party(&name, columns);
    }
    let setters: [fn(Split, &str) -> Split; 4] = [Split::kind, Split::positive, Split::id, Split::encoding];
    for (set, value) in
        setters.into_iter().zip([settings.kind, settings.positive, settings.id, settings.encoding])
    {
        if let Some(value) = value {
            split = set(split, &value);
        }
    }
    let job = match table {
        Data::File(path) => py.detach(|| split.write(path, out)),
        Data::Table(table) => {
            let (schema, batches) = convert::batches(table.bind(py))?;
            py.detach(|| split.write_batches(schema, batches, out))
        }
    };
    for message in messages.try_iter() {
        tell.call1((message,))?;
    }
    job.map_err(raised)
}

//! Running a command on another thread, while the caller's thread handles its events and Ctrl-C.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use verfed::{Error, Grid, Outcome, Run};

use crate::cluster::Spark;
use crate::convert::{self, Data, JobSource, raised};
use crate::events::Message;

const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// The attributes of `_commands._Call`.
#[derive(FromPyObject)]
pub struct Call {
    command: String,
    job: JobSource,
    party: Option<String>,
    seed: u64,
    data: HashMap<String, Data>,
    out: PathBuf,
    force: bool,
    count_only: bool,
    offline: bool,
    model: PathBuf,
    other_model: Option<PathBuf>,
    grid: (Option<Vec<f64>>, Vec<f64>, usize),
    mechanism: Vec<String>,
    laplace_scale: Vec<f64>,
    known_rows: usize,
    audit_epsilon: Vec<f64>,
    cluster: Option<Py<PyAny>>,
}

/// Runs a command, and returns each party's name and summary, the label party's first. `tell` gets each event.
#[pyfunction]
pub fn run(py: Python, mut call: Call, tell: Bound<PyAny>) -> PyResult<Vec<(String, String)>> {
    let job = convert::job(call.job.clone())?;
    let mut run =
        call.party.as_ref().map_or_else(|| Run::simulate(&job, call.seed), |name| Run::as_party(&job, name));
    for (party, data) in call.data.drain() {
        run = match data {
            Data::File(path) => run.data(&party, path),
            Data::Table(table) => {
                let (schema, batches) = convert::batches(table.bind(py))?;
                run.batches(&party, schema, batches)
            }
        };
    }
    let ((sender, events), stop) = (channel(), Arc::new(AtomicBool::new(false)));
    let run = run.out(&call.out).force(call.force).stop_when(stop.clone()).observe(move |party, event| {
        sender.send(Message::of(party, event)).ok();
    });

    let events = Mutex::new(events);
    thread::scope(|scope| {
        // The run holds the sender, so the events end when it does.
        let worker = scope.spawn(move || call.perform(run));
        let listen = || loop {
            match py.detach(|| events.lock().expect("one thread listens").recv_timeout(SIGNAL_POLL)) {
                Ok(message) => drop(tell.call1((message,))?),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return PyResult::Ok(()),
            }
        };
        let listened = listen();
        stop.store(true, Ordering::Relaxed);
        let outcomes = py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        listened?;
        let mut outcomes = outcomes.map_err(raised)?;
        outcomes.sort_by_key(|outcome| outcome.party != verfed::internal::label_party(&job));
        Ok(outcomes.into_iter().map(|outcome| (outcome.party.clone(), outcome.to_string())).collect())
    })
}

impl Call {
    fn perform(self, run: Run) -> Result<Vec<Outcome>, Error> {
        match (self.command.as_str(), self.cluster) {
            (_, Some(cluster)) => verfed::internal::align_on(&run, Spark(cluster)),
            ("check", _) if self.offline => run.check_offline(),
            ("check", _) => run.check(),
            ("align", _) if self.count_only => run.count(),
            ("align", _) => run.align(),
            ("features", _) => run.features(),
            ("train", _) => run.train(),
            ("predict", _) => run.predict(self.model),
            ("evaluate", _) => match self.other_model {
                Some(other) => run.compare(self.model, other),
                None => run.evaluate(self.model),
            },
            ("drift", _) => run.drift(self.model),
            ("audit", _) => run.audit_epsilon(&self.audit_epsilon).audit(self.known_rows),
            ("sweep", _) => {
                let (mut grid, (epsilon, l2, repeats)) = (Grid::default(), self.grid);
                (grid.epsilon, grid.l2, grid.repeats) = (epsilon.unwrap_or(grid.epsilon), l2, repeats);
                let mechanisms: Result<_, &str> = self.mechanism.iter().map(|name| name.parse()).collect();
                (grid.mechanism, grid.laplace_scale) = (mechanisms.map_err(Error::own)?, self.laplace_scale);
                run.sweep(&grid)
            }
            (other, _) => unreachable!("the package has no command {other}"),
        }
    }
}

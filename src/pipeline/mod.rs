//! Running a job: as one party of a deployment, or as all of them on this machine.

mod align;
mod alone;
mod audit;
mod bucket_file;
mod budget;
mod caller;
mod check;
pub mod cluster;
mod coefficients;
mod comparison;
mod demo;
mod disclosure;
mod drift;
mod ending;
mod engineer;
mod evaluate;
mod features;
mod fit;
mod folders;
mod guards;
mod hints;
#[cfg(any(test, fuzzing))]
pub mod hostile;
mod importance;
mod input;
mod launch;
mod party;
mod predict;
mod preflight;
mod resume;
mod rows;
mod saved;
mod score_guard;
mod scores;
mod serve;
mod sorted_ids;
mod sum_guard;
mod sweep;
mod tables;
#[cfg(test)]
mod tests;
mod train;
mod training_rows;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use audit::{Hearing, Scope};
pub use sweep::Grid;

use crate::error::{Result, refuse};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::progress::{Event, Observer};
use crate::table::Source;

/// A job, and how to run it. Each command returns an [`Outcome`] for every party that ran here.
///
/// ```no_run
/// let job = verfed::Job::load("job.toml")?;
/// for outcome in verfed::Run::as_party(&job, "bank").out("out/model").train()? {
///     println!("{outcome}");
/// }
/// # Ok::<(), verfed::Error>(())
/// ```
#[must_use]
pub struct Run<'a> {
    job: &'a Job,
    mode: Mode,
    data: Vec<(String, Source)>,
    out: Option<PathBuf>,
    force: bool,
    observer: Option<Observer>,
    stop: Arc<AtomicBool>,
}

enum Mode {
    Party(String),
    Simulation { seed: u64 },
}

impl<'a> Run<'a> {
    /// The usual argument of [`audit`](Self::audit).
    pub const KNOWN_ROWS: usize = 40;

    /// Runs one party, which meets the others over the network.
    pub fn as_party(job: &'a Job, name: &str) -> Self {
        Self::new(job, Mode::Party(name.into()))
    }

    /// Runs every party here, over loopback. The seed stands in for their secrets.
    pub fn simulate(job: &'a Job, seed: u64) -> Self {
        Self::new(job, Mode::Simulation { seed })
    }

    /// Replaces a party's data file.
    pub fn data(mut self, party: &str, file: impl Into<PathBuf>) -> Self {
        self.data.push((party.into(), Source::File(file.into())));
        self
    }

    /// Replaces a party's data with a table in memory, which is read as Parquet is.
    #[doc(hidden)]
    pub fn batches(mut self, party: &str, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        self.data
            .push((party.into(), Source::Batches { name: format!("the table of {party}"), schema, batches }));
        self
    }

    /// The folder that gets a folder for each party. The default is `out/COMMAND`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Whether `train` may replace a finished model, and `align` an earlier alignment.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Calls `observer` with a party's name whenever that party has something to report.
    pub fn observe(self, observer: impl Fn(&str, Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Stops soon after the flag is set: [`serve`](Self::serve) cleanly, and any other command with an error.
    pub fn stop_when(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// Checks the job, the data and the connection.
    pub fn check(&self) -> Result<Vec<Outcome>> {
        self.launch("check", |party| check::run(party, true))
    }

    /// Checks the job and the data.
    pub fn check_offline(&self) -> Result<Vec<Outcome>> {
        self.launch_offline("check", |party| check::run(party, false))
    }

    /// Finds the common rows, and writes each party's `aligned.csv`.
    pub fn align(&self) -> Result<Vec<Outcome>> {
        self.launch("align", align::run)
    }

    /// Finds how many rows two parties have in common, and not which.
    pub fn count(&self) -> Result<Vec<Outcome>> {
        self.launch("align", align::count_only)
    }

    /// Bins, weighs and selects the columns, without training a model.
    pub fn features(&self) -> Result<Vec<Outcome>> {
        self.launch("features", features::run)
    }

    /// Aligns, prepares, trains, evaluates, and saves each party's part of the model.
    pub fn train(&self) -> Result<Vec<Outcome>> {
        self.launch("train", train::run)
    }

    /// Scores the label party's rows with the model that a training run wrote to `model`.
    pub fn predict(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch("predict", |party| predict::run(party, model))
    }

    /// Scores online until it is [stopped](Self::stop_when). The label party answers HTTP on `listen`.
    pub fn serve(&self, model: impl AsRef<Path>, listen: Option<&str>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch("serve", |party| serve::run(party, model, listen))
    }

    /// Measures a saved model on labelled rows.
    pub fn evaluate(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch("evaluate", |party| evaluate::run(party, model))
    }

    /// Measures how far the features and the score have moved since a model was trained.
    pub fn drift(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch("drift", |party| drift::run(party, model))
    }

    /// Trains at each point of the grid, and writes the label party's `sweep.csv`. Simulation only.
    pub fn sweep(&self, grid: &Grid) -> Result<Vec<Outcome>> {
        let (seed, points) = (self.seed("sweep")?, grid.points(&self.job.agreement.model)?);
        self.launch("sweep", |party| sweep::run(party, &points, seed))
    }

    /// Scores what each party could infer from its messages, under this protocol and the others, and
    /// writes the label party's `audit.csv`. That party is taken to know its partners' values for
    /// `known_rows` rows. Simulation only.
    pub fn audit(&self, known_rows: usize) -> Result<Vec<Outcome>> {
        self.audit_within(Scope::AllProtocols, known_rows)
    }

    /// The same under the job's own settings alone.
    pub fn audit_job(&self, known_rows: usize) -> Result<Vec<Outcome>> {
        self.audit_within(Scope::Job, known_rows)
    }

    /// Trains, audits and sweeps, into one report. Simulation only.
    pub fn demo(&self) -> Result<Vec<Outcome>> {
        let (seed, points) =
            (self.seed("demo")?, Grid { repeats: 10, ..Grid::default() }.points(&self.job.agreement.model)?);
        let hearing = Hearing::new(Scope::AllProtocols, Self::KNOWN_ROWS);
        self.launch("demo", |party| demo::run(party, &hearing, &points, seed))
    }

    fn audit_within(&self, scope: Scope, known_rows: usize) -> Result<Vec<Outcome>> {
        let hearing = self.seed("audit").map(|_| Hearing::new(scope, known_rows))?;
        self.launch("audit", |party| audit::run(party, &hearing))
    }

    fn seed(&self, command: &str) -> Result<u64> {
        match self.mode {
            Mode::Simulation { seed } => Ok(seed),
            Mode::Party(_) => refuse!(
                "`{command}` needs every party's data and the true labels, so it runs only with --simulate"
            ),
        }
    }

    fn new(job: &'a Job, mode: Mode) -> Self {
        Self { job, mode, data: Vec::new(), out: None, force: false, observer: None, stop: Arc::default() }
    }
}

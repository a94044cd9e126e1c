//! The public way to run a command.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parking_lot::Mutex;
use rayon::ThreadPool;
use verfed_core::{Event, Observer, PartyId, Progress, Result, refuse};
use verfed_crypto::Prg;
use verfed_net::{Key, Link};
use verfed_readers::Source;

use super::launch::{self, CommandFn, PartyStart};
use super::listener::{self, Listener};
use super::{folders, retry};
use crate::commands::cluster::{self, Cluster};
use crate::commands::{
    Setup, align, audit, check, demo, drift, evaluate, features, predict, serve, sweep, train,
};
use crate::job::{Command, Job, Private};
use crate::outcome::Outcome;
use crate::simulate::audit::{AuditLog, Scope};
use crate::simulate::sweep::Grid;
use crate::store::checkpoint;
use crate::threads;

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
    audit_epsilon: Vec<f64>,
    observer: Option<Observer>,
    stop: Arc<AtomicBool>,
    listener: Option<&'a Listener>,
    pool: Option<&'a ThreadPool>,
}

enum Mode {
    Party(String),
    Simulation { seed: u64 },
}

impl<'a> Run<'a> {
    /// The usual `known_rows` of [`audit`](Self::audit).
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

    /// Sets the folder that gets a folder for each party. The default is `out/COMMAND`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Sets whether `train` may replace a finished model, and `align` an earlier alignment.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Makes an [`audit`](Self::audit) also try the job's own settings at each of these values of
    /// `label_epsilon`.
    pub fn audit_epsilon(self, values: &[f64]) -> Self {
        Self { audit_epsilon: values.into(), ..self }
    }

    /// Calls `observer` with a party's name whenever that party has something to report.
    pub fn observe(self, observer: impl Fn(&str, Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Stops soon after the flag is set: [`serve`](Self::serve) cleanly, and any other command with an error.
    pub fn stop_when(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// Takes its peers' connections from a port that other jobs may share, and binds none of its own.
    pub fn listener(self, listener: &'a Listener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// Works in this pool, and not in one with a thread for each core.
    ///
    /// A run holds one of the pool's threads even while it waits for a peer, so two runs cannot share a pool.
    /// In a simulation each party gets a pool of this size.
    pub fn thread_pool(self, pool: &'a mut ThreadPool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// Checks the job, the data and the connection.
    pub fn check(&self) -> Result<Vec<Outcome>> {
        self.launch(Command::Check, &|setup, session, _| check::run(setup, session))
    }

    /// Checks the job and the data.
    pub fn check_offline(&self) -> Result<Vec<Outcome>> {
        // It does not connect even to say that it failed.
        let parties =
            self.parties(Command::Check)?.into_iter().map(|party| PartyStart { connector: None, ..party });
        self.run_parties(parties.collect(), &|setup, session, _| check::offline(setup, session))
    }

    /// Finds the common rows, and writes each party's `aligned.csv`.
    pub fn align(&self) -> Result<Vec<Outcome>> {
        self.launch(Command::Align, &align::run)
    }

    /// Finds how many rows two parties have in common, and not which.
    pub fn count(&self) -> Result<Vec<Outcome>> {
        self.launch(Command::Count, &align::count)
    }

    /// Bins, weighs and selects the columns, without training a model.
    pub fn features(&self) -> Result<Vec<Outcome>> {
        let is_pooled = self.job.roster.has_several_label_parties();
        self.launch(Command::Features, if is_pooled { &features::pool } else { &features::run })
    }

    /// Aligns, prepares, trains, evaluates, and saves each party's part of the model.
    pub fn train(&self) -> Result<Vec<Outcome>> {
        self.launch(Command::Train, &train::run)
    }

    /// Scores the label party's rows with the model that a training run wrote to `model`.
    pub fn predict(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch(Command::Predict, &|setup, session, folder| predict::run(setup, session, folder, model))
    }

    /// Scores online until it is [stopped](Self::stop_when). The label party answers HTTP on `listen`,
    /// and a feature party passes `None`.
    pub fn serve(&self, model: impl AsRef<Path>, listen: Option<&str>) -> Result<Vec<Outcome>> {
        self.serve_models(&[model.as_ref()], listen)
    }

    /// Does the same at a feature party that holds several models, of which the label party chooses.
    pub fn serve_models(&self, models: &[&Path], listen: Option<&str>) -> Result<Vec<Outcome>> {
        let options = serve::Options { model_folders: models, listen };
        self.launch(Command::Serve, &|setup, session, folder| serve::run(setup, session, folder, options))
    }

    /// Measures a saved model on labelled rows.
    pub fn evaluate(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch(Command::Evaluate, &|setup, session, folder| {
            evaluate::run(setup, session, folder, &[model])
        })
    }

    /// Measures a saved model as [`evaluate`](Self::evaluate) does, and its gain over an `other` on the same
    /// rows.
    pub fn compare(&self, model: impl AsRef<Path>, other: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let models = [model.as_ref(), other.as_ref()];
        self.launch(Command::Evaluate, &|setup, session, folder| {
            evaluate::run(setup, session, folder, &models)
        })
    }

    /// Measures how far the features and the score have moved since a model was trained.
    pub fn drift(&self, model: impl AsRef<Path>) -> Result<Vec<Outcome>> {
        let model = model.as_ref();
        self.launch(Command::Drift, &|setup, session, folder| drift::run(setup, session, folder, model))
    }

    /// Trains at each point of the grid, and writes the label party's `sweep.csv`. Simulation only.
    pub fn sweep(&self, grid: &Grid) -> Result<Vec<Outcome>> {
        let points = grid.points(&self.job.agreement, self.seed(Command::Sweep)?)?;
        self.launch(Command::Sweep, &|setup, session, folder| sweep::run(setup, session, folder, &points))
    }

    /// Scores what each party could infer from its messages, under this protocol and the others, and
    /// writes the label party's `audit.csv`. That party is taken to know its partners' values for
    /// `known_rows` rows. Simulation only.
    pub fn audit(&self, known_rows: usize) -> Result<Vec<Outcome>> {
        self.audit_within(Scope::AllProtocols, known_rows)
    }

    /// Audits under the job's own settings alone.
    pub fn audit_job(&self, known_rows: usize) -> Result<Vec<Outcome>> {
        self.audit_within(Scope::Job, known_rows)
    }

    /// Trains, audits and sweeps, into one report. Simulation only.
    pub fn demo(&self) -> Result<Vec<Outcome>> {
        let grid = Grid { repeats: 10, ..Grid::default() };
        let points = grid.points(&self.job.agreement, self.seed(Command::Demo)?)?;
        let log = AuditLog::new(&self.job.agreement, Scope::AllProtocols, &[], Self::KNOWN_ROWS)?;
        self.launch(Command::Demo, &|setup, session, folder| demo::run(setup, session, folder, &log, &points))
    }

    fn audit_within(&self, scope: Scope, known_rows: usize) -> Result<Vec<Outcome>> {
        self.seed(Command::Audit)?;
        let log = AuditLog::new(&self.job.agreement, scope, &self.audit_epsilon, known_rows)?;
        self.launch(Command::Audit, &|setup, session, folder| audit::run(setup, session, folder, &log))
    }

    /// Returns the simulation's seed, and refuses `command` in a deployment.
    fn seed(&self, command: Command) -> Result<u64> {
        match self.mode {
            Mode::Simulation { seed } => Ok(seed),
            Mode::Party(_) => refuse!(
                "`{command}` needs every party's data and the true labels, so it runs only with --simulate"
            ),
        }
    }

    fn launch(&self, command: Command, run: &CommandFn) -> Result<Vec<Outcome>> {
        let Mode::Party(name) = &self.mode else { return self.run_parties(self.parties(command)?, run) };
        let (token, progress) = (Prg::from_entropy().bytes(), Progress::new(name, self.observer.clone()));
        let checkpoint = folders::root(self.out.as_deref(), command).join(name).join(checkpoint::FILE);
        let attempt = |wait, is_repeat| {
            let mut party = PartyStart { token, wait, ..self.parties(command)?.remove(0) };
            party.setup.force |= is_repeat;
            Ok(self.run_parties(vec![party], run)?.remove(0))
        };
        retry::run(self.job.agreement.link, &checkpoint, &progress, attempt).map(|outcome| vec![outcome])
    }

    /// Runs these parties to their end, each in a pool of its own so that it can measure its processor time.
    pub(super) fn run_parties(&self, parties: Vec<PartyStart>, run: &CommandFn) -> Result<Vec<Outcome>> {
        let given = self.pool.filter(|_| parties.len() == 1);
        let new_pool = |_| threads::pool(self.pool.map_or(0, ThreadPool::current_num_threads));
        let own: Vec<_> =
            (usize::from(given.is_some())..parties.len()).map(new_pool).collect::<Result<_>>()?;
        let pools = given.into_iter().chain(&own).collect();
        launch::run_all(parties, pools, self.out.as_deref(), self.observer.as_ref(), run)
    }

    /// Prepares the parties that run here.
    fn parties(&self, command: Command) -> Result<Vec<PartyStart<'a>>> {
        let (everyone, timeout) = (&self.job.roster, self.job.agreement.link.timeout());
        if everyone.has_several_label_parties() && ![Command::Features, Command::Check].contains(&command) {
            let only =
                "a job with several label parties can run only `features` and `check`; make a job for each";
            return Err(self.job.error(only));
        }
        let roster = if command.involves_arbiter() { everyone.clone() } else { everyone.without_arbiter() };
        match &self.mode {
            Mode::Simulation { seed } => {
                self.simulated_parties(command, *seed, |keys| verfed_net::loopback(&roster, keys, timeout))
            }
            Mode::Party(name) => {
                Ok(vec![self.deployed_party(command, Link::new(roster, everyone.find(name)?, timeout))?])
            }
        }
    }

    /// Prepares every party of a simulation, on links that `connect` has connected.
    pub(super) fn simulated_parties(
        &self,
        command: Command,
        seed: u64,
        connect: impl FnOnce(&[Key]) -> Result<Vec<Link>>,
    ) -> Result<Vec<PartyStart<'a>>> {
        let roster = &self.job.roster;
        let keys: Vec<_> = roster.ids().map(|party| Key::simulated(roster.name(party), seed)).collect();
        let (links, pins): (_, Vec<_>) = (connect(&keys)?, keys.iter().map(Key::fingerprint).collect());
        let party = |(key, link): (Key, Link)| {
            let setup = self.setup(command, link.me(), self.private(link.me())?, key.into());
            Ok(PartyStart::new(setup, pins.clone(), link))
        };
        keys.into_iter().zip(links).map(party).collect()
    }

    fn deployed_party(&self, command: Command, link: Link) -> Result<PartyStart<'a>> {
        let (job, private) = (self.job, self.private(link.me())?);
        let name = job.roster.name(link.me());
        job.agreement.model.check_deployment().map_err(|error| job.error(error.to_string()))?;
        if let Some((other, _)) = self.data.iter().find(|(party, _)| party != name) {
            refuse!("a data file is given for {other}, but only {name} runs here");
        }
        let key = listener::load_key(job, link.me(), &private)?;
        let connector = Some(listener::connector(job, &link, &key, &private, self.listener)?);
        let setup = self.setup(command, link.me(), private, key.into());
        Ok(PartyStart { connector, ..PartyStart::new(setup, job.pins()?, link) })
    }

    pub(super) fn setup(&self, command: Command, me: PartyId, private: Private, key: Arc<Key>) -> Setup<'a> {
        Setup {
            job: self.job,
            me,
            command,
            private,
            key,
            force: self.force,
            stop: self.stop.clone(),
            hosting: None,
        }
    }

    /// Reads a party's private settings, with any data that this run gives it.
    pub(super) fn private(&self, party: PartyId) -> Result<Private> {
        let mut private = self.job.private(party)?;
        for (name, source) in &self.data {
            if self.job.roster.find(name)? == party {
                private.table.data = Some(source.clone());
            }
        }
        Ok(private)
    }

    fn new(job: &'a Job, mode: Mode) -> Self {
        Self {
            job,
            mode,
            data: Vec::new(),
            out: None,
            force: false,
            audit_epsilon: Vec::new(),
            observer: None,
            stop: Arc::default(),
            listener: None,
            pool: None,
        }
    }
}

/// Aligns as a party whose rows are on a cluster.
pub fn align_on(run: &Run, cluster: impl Cluster) -> Result<Vec<Outcome>> {
    let cluster = Mutex::new(cluster);
    // A cluster cannot repeat its turns, so a broken link is not connected again.
    run.run_parties(run.parties(Command::Align)?, &|setup, session, folder| {
        cluster::run(setup, session, folder, &mut *cluster.lock())
    })
}

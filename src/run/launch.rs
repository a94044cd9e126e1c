//! Running each party from its start to its outcome. A simulation runs the same code as a deployment, a
//! thread each.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use verfed_core::{Error, Fault, Observer, Progress, Result};
use verfed_crypto::{Engine, Prg};
use verfed_net::{Connector, Fingerprint, Link};
use verfed_protocols::context::Context;

use super::folders;
use crate::commands::{Results, Setup};
use crate::job::{Proposal, Token};
use crate::outcome::{self, Bytes, CiphertextSize, Outcome, Seconds};
use crate::output::Folder;
use crate::policy::limits;
use crate::policy::notice::{self, Notice};
use crate::report;
use crate::session::{Handshake, Session};

/// What one party does in a command.
pub(super) type CommandFn<'f> = dyn Fn(&Setup, &mut Session, &mut Folder) -> Result<Results> + Sync + 'f;

/// A party's settings, with its link and its source of randomness.
pub(super) struct PartyStart<'a> {
    pub setup: Setup<'a>,
    /// Every party's fingerprint, in the roster's order.
    pub pins: Vec<Fingerprint>,
    pub link: Link,
    /// The means of connecting the link, unless it is connected or must not be.
    pub connector: Option<Connector>,
    pub rng: Prg,
    pub token: Token,
    /// How long the peers may take to connect.
    pub wait: Duration,
}

/// Runs each party in its pool, with its own folder under `out`.
pub(super) fn run_all(
    parties: Vec<PartyStart>,
    pools: Vec<&ThreadPool>,
    out: Option<&Path>,
    observer: Option<&Observer>,
    command: &CommandFn,
) -> Result<Vec<Outcome>> {
    Engine::from_environment().map_err(Error::own)?;
    // A run that finds its folder in use tells no peer, since the peers that wait may be the other run's.
    let folders = folders::lock(out, &Vec::from_iter(parties.iter().map(|party| &party.setup)))?;
    let results: Vec<_> = thread::scope(|scope| {
        let start = |((party, folder), pool): (_, &ThreadPool)| {
            pool.install(|| run_one(party, folder, observer, command))
        };
        let threads: Vec<_> = parties
            .into_iter()
            .zip(folders)
            .zip(pools)
            .map(|party| scope.spawn(move || start(party)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    // The others only report that the party at fault has stopped.
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    match errors.min_by_key(|error| error.fault() != Fault::Own) {
        Some(error) => Err(error.clone()),
        None => results.into_iter().collect(),
    }
}

fn run_one(
    party: PartyStart,
    mut folder: Folder,
    observer: Option<&Observer>,
    command: &CommandFn,
) -> Result<Outcome> {
    let started = Instant::now();
    let (setup, mut session) = party.into_session(observer);
    let mut run = || {
        let results = if session.context.link.peers().is_empty() {
            session
                .context
                .progress
                .note(format!("an arbiter has no part in `{}`", setup.command.subcommand()));
            folders::claim(&setup, &mut folder).map(|()| Results::default())?
        } else {
            limits::check_allowed(setup.name(), setup.private.allow.as_deref(), setup.command)?;
            folders::claim(&setup, &mut folder)?;
            command(&setup, &mut session, &mut folder)?
        };
        conclude(&setup, &mut session, &mut folder, results, started)
    };
    run().map_err(|error| {
        let stop_cause = setup.hosting.as_ref().and_then(|hosting| hosting.status.stop_cause.get().cloned());
        let error = stop_cause.unwrap_or(error);
        session.abort(&error);
        if setup.is_simulated() && error.fault() == Fault::Own { error.within(setup.name()) } else { error }
    })
}

impl<'a> PartyStart<'a> {
    /// Prepares a party whose link is connected.
    pub fn new(setup: Setup<'a>, pins: Vec<Fingerprint>, link: Link) -> Self {
        let (mut rng, wait) = (Prg::from_entropy(), setup.job.agreement.link.wait());
        Self { setup, pins, link, connector: None, token: rng.bytes(), rng, wait }
    }

    fn into_session(self, observer: Option<&Observer>) -> (Setup<'a>, Session) {
        let Self { setup, pins, mut link, connector, rng, token, wait } = self;
        let (roster, agreement) = (&setup.job.roster, &setup.job.agreement);
        link.stop_when(&setup.stop);
        let mut context = Context::new(link, rng, Progress::new(setup.name(), observer.cloned()));
        context.max_ids = setup.hosting.as_ref().map(|hosting| hosting.max_ids);
        let own = notice::of_private_table(roster, setup.name(), &setup.private, setup.command);
        let notice = Notice::new(roster, !setup.is_simulated() || setup.me == roster.label_party(), own);
        let handshake = Handshake {
            key: setup.key.clone(),
            pins,
            agreement: agreement.terms(),
            command: setup.command,
            proposal: Proposal::new(agreement, setup.command, token),
        };
        let session = Session::new(context, notice, handshake, connector, wait);
        (setup, session)
    }
}

/// Closes the link if the command has not, and writes `run.json` and the report.
fn conclude(
    setup: &Setup,
    session: &mut Session,
    folder: &mut Folder,
    results: Results,
    started: Instant,
) -> Result<Outcome> {
    if session.is_open() {
        session.close(folder)?;
    }
    let (context, traffic) = (&session.context, session.context.link.traffic());
    let [total, crypto, network] =
        [started.elapsed(), context.crypto_time(), session.time_waiting()].map(|time| time.as_secs_f64());
    let outcome = Outcome {
        format: outcome::FORMAT,
        version: env!("CARGO_PKG_VERSION"),
        command: setup.command,
        party: setup.name().into(),
        folder: folder.path().into(),
        simulated: setup.is_simulated(),
        is_unconfirmed: context.link.is_unconfirmed,
        run: results.model.or(session.run().map(hex::encode)),
        agreement: setup.job.agreement.terms().digest(),
        engine: Engine::current().name(),
        rows: results.rows,
        count_noise: results.count_noise,
        bytes: Bytes { sent: traffic.sent, received: traffic.received },
        rounds: traffic.rounds,
        ciphertexts: CiphertextSize::of(context.ciphertexts),
        seconds: Seconds { total, compute: (total - crypto - network).max(0.0), crypto, network },
        stages: context.stages().into(),
        metrics: results.metrics,
        assessment: results.assessment,
        partners: results.partners,
        bands: results.bands,
        training: results.training,
        expected_bytes: results.expected_bytes,
        privacy: results.privacy,
        features: results.features,
        stability_index: results.stability_index,
        sweep: results.sweep,
        audit: results.audit,
        disclosures: [session.notice.statements(), results.disclosures].concat(),
        warnings: context.progress.warnings().into(),
    };
    folder.stage_json("run.json", &outcome)?;
    if setup.command.has_report() {
        let page = report::page(&outcome, &results.sections, &setup.job.agreement.settings());
        folder.stage("report.html", |out| out.write_all(page.as_bytes()))?;
        folder.supersede_all(report::CHART_PREFIX);
        for (name, drawing) in report::chart_files(&page) {
            // People edit charts, and that is no reason to lose a run's record.
            match folder.check(&name) {
                Ok(()) => folder.stage(&name, |out| out.write_all(drawing.as_bytes()))?,
                Err(_) => session
                    .context
                    .progress
                    .warn(format!("{name} is not as Verfed wrote it, so it stays as it is")),
            }
        }
    }
    folder.commit().map(|()| outcome)
}

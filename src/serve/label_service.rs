//! The label party's service. When `--model` resolves to a new folder, that model gets ready on a connection
//! of its own, and only then takes over the requests.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use verfed_core::{Error, Fault, Result};
use verfed_protocols::context::Context;

use super::decision_log::DecisionLog;
use super::http::Service;
use super::label_party::LabelScorer;
use super::liveness::Liveness;
use super::model::Loaded;
use super::rollout::Rollout;
use super::session::{PAUSE, Phase, Sessions};

/// How long a model that could not be put in service is left alone.
const RETRY: Duration = Duration::from_secs(30);
/// The longest pause before connecting again after a partner's refusal: without a node, and with one. A node
/// counts each attempt against its daily limit.
const MAX_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(300)];

/// The connections, log and source of models of the label party's service.
pub struct LabelService<'r, 'a> {
    pub sessions: &'r Sessions,
    pub log: Option<DecisionLog>,
    pub has_node: bool,
    /// The path that `--model` gives, and the folder that it led to when the first model was loaded.
    pub model_path: (&'r Path, Option<PathBuf>),
    pub load: &'r (dyn Fn(&mut Context, &Path) -> Result<Loaded<'a>> + Sync),
}

/// The thread that keeps one model's link.
struct ModelThread<'s> {
    number: usize,
    folder: Option<PathBuf>,
    disconnect: Arc<AtomicBool>,
    /// Whether it may hold requests, which a disconnection would lose.
    has_queue: Arc<AtomicBool>,
    thread: ScopedJoinHandle<'s, Result<()>>,
}

/// Answers HTTP until the service is stopped, or the model in service has a fault.
pub fn run<'a>(service: &LabelService<'_, 'a>, http: Service, first: Loaded<'a>) -> Result<()> {
    let (liveness, stop_http) = (service.liveness(&first), &AtomicBool::new(false));
    let rollout = &Arc::new(Rollout::new(liveness.clone()));
    thread::scope(|scope| {
        let mut threads =
            vec![service.start(scope, rollout, (0, service.model_path.1.clone()), first, liveness)?];
        let shared = rollout.clone();
        let http = scope.spawn(move || http.run(rollout.queue.clone(), move || shared.health(), stop_http));
        let followed = service.follow(scope, rollout, &mut threads, || http.is_finished());
        // The links outlast the HTTP service, whose last requests need them.
        stop_http.store(true, Relaxed);
        let served = http.join();
        threads.iter().for_each(|model| model.disconnect.store(true, Relaxed));
        served.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        threads.into_iter().map(ModelThread::join).fold(followed, Result::and)
    })
}

impl<'a> LabelService<'_, 'a> {
    /// Watches `--model` and rolls out each new model, until the service is to stop.
    fn follow<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        rollout: &'s Rollout,
        threads: &mut Vec<ModelThread<'s>>,
        has_ended: impl Fn() -> bool,
    ) -> Result<()>
    where
        'a: 's,
    {
        let (mut numbers, mut tried, mut is_gone) = (1.., None::<(PathBuf, Instant)>, false);
        let warn = |error| self.sessions.progress.fork().warn(format!("the model in service stays: {error}"));
        while !self.sessions.is_stopping() && !has_ended() {
            thread::sleep(PAUSE);
            for ended in threads.extract_if(.., |model| model.thread.is_finished()) {
                match (ended.number == rollout.in_service(), ended.join()) {
                    (true, result) => return result,
                    (false, Ok(())) => tried = None,
                    (false, Err(error)) => warn(error),
                }
            }
            for model in
                threads.iter().filter(|model| !rollout.needs(model.number) && !model.has_queue.load(Relaxed))
            {
                model.disconnect.store(true, Relaxed);
            }
            let folder = match self.model_path.0.canonicalize() {
                Ok(folder) if self.sessions.can_connect() => folder,
                Err(cause) if !std::mem::replace(&mut is_gone, true) => {
                    warn(Error::unreadable(self.model_path.0, cause));
                    continue;
                }
                _ => continue,
            };
            is_gone = false;
            if let Some(model) = threads
                .iter()
                .find(|model| model.folder.as_ref() == Some(&folder) && rollout.needs(model.number))
            {
                rollout.want(model.number);
            } else if tried.as_ref().is_none_or(|tried| tried.0 != folder || tried.1.elapsed() >= RETRY) {
                let number = numbers.next().expect("the range has no end");
                rollout.want(number);
                tried = Some((folder.clone(), Instant::now()));
                let started = (self.load)(&mut self.sessions.offline(), &folder).and_then(|loaded| {
                    self.sessions.progress.note(format!("rolling out the model {}", loaded.model.id));
                    let liveness = self.liveness(&loaded);
                    self.start(scope, rollout, (number, Some(folder.clone())), loaded, liveness)
                });
                threads.extend(started.map_err(warn).ok());
            }
        }
        Ok(())
    }

    fn liveness(&self, Loaded { model, .. }: &Loaded) -> Arc<Liveness> {
        Liveness::new(self.sessions.offline().link.roster().clone(), model.id.clone(), model.table.clone())
            .into()
    }

    fn start<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        rollout: &'s Rollout,
        (number, folder): (usize, Option<PathBuf>),
        loaded: Loaded<'a>,
        liveness: Arc<Liveness>,
    ) -> Result<ModelThread<'s>>
    where
        'a: 's,
    {
        let (disconnect, has_queue) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let model = loaded.watch(scope, self.sessions.offline())?;
        let scorer = LabelScorer {
            model,
            number,
            rollout,
            liveness,
            has_queue: has_queue.clone(),
            log: self.log.as_ref(),
            scored: &self.sessions.scored,
        };
        let flag = disconnect.clone();
        let thread = scope.spawn(move || self.keep_link(&scorer, &flag));
        Ok(ModelThread { number, folder, disconnect, has_queue, thread })
    }

    /// Runs one model's sessions, until it is disconnected or another has taken over.
    fn keep_link(&self, scorer: &LabelScorer, disconnect: &Arc<AtomicBool>) -> Result<()> {
        let (sessions, id, mut last_failure) = (self.sessions, Some(&*scorer.model.id), None);
        // Each model needs its own token, or a node would take its proposal for a running service that is
        // reconnecting.
        let mut proposal = sessions.handshake.proposal.clone();
        proposal.token = sessions.offline().rng.bytes();
        let mut pause = PAUSE;
        loop {
            let mut context = sessions.next(disconnect);
            scorer.liveness.follow(&context.link);
            let quiet_wait = last_failure.as_ref().map(|_| Duration::MAX);
            let opened = scorer
                .rollout
                .connecting(|| sessions.connect(&mut context, Some(&proposal.to_bytes(id)), quiet_wait));
            let (phase, result) = match opened.and_then(|()| sessions.shake_hands(&mut context, id)) {
                Ok(()) => (Phase::Scoring, scorer.session(&mut context)),
                failed => (Phase::Connecting, failed),
            };
            if let Err(error) = &result {
                let is_fresh = phase == Phase::Scoring || error.fault() == Fault::Network;
                pause =
                    if is_fresh { PAUSE } else { (2 * pause).min(MAX_PAUSES[usize::from(self.has_node)]) };
                scorer.liveness.fail(error, pause);
            }
            let Some(error) = sessions.end(context, phase, result, disconnect)? else { return Ok(()) };
            if last_failure
                .replace(error.to_string())
                .is_none_or(|last| phase == Phase::Scoring || last != error.to_string())
            {
                let state = if scorer.rollout.in_service() == scorer.number {
                    "not scoring"
                } else {
                    "the roll-out waits"
                };
                sessions.progress.note(format!("{state}: {error}"));
            }
            let failed = Instant::now();
            while failed.elapsed() < pause && !disconnect.load(Relaxed) {
                thread::sleep(PAUSE);
            }
        }
    }
}

impl ModelThread<'_> {
    fn join(self) -> Result<()> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

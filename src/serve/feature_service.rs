//! A feature party's service. It connects while it has no session, and when the label party asks for another
//! for its next model. At other times its port is free for other commands.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope};
use std::time::Duration;

use parking_lot::Mutex;
use verfed_core::{Error, Result};
use verfed_protocols::context::Context;

use super::feature_party::{self, ServiceState};
use super::held_models::HeldModels;
use super::model::Loaded;
use super::session::{PAUSE, Phase, Sessions};

/// The most sessions at once. A roll-out takes two, and a broken one lingers until its timeout.
const MAX_SESSIONS: usize = 8;
/// How long it tries to connect when it is asked to. The label party asks for as long as it waits.
const ASKED_WAIT: Duration = Duration::from_secs(3);

struct Service<'r, 'a> {
    sessions: &'r Sessions,
    models: HeldModels<'a>,
    state: Mutex<ServiceState>,
    disconnect: Arc<AtomicBool>,
    running: AtomicUsize,
    is_asked_to_connect: AtomicBool,
    /// The fault that ends the service.
    fault: OnceLock<Error>,
}

/// Answers until the service is stopped or has a fault. The `loaded` models are held from the start.
pub fn run<'a>(
    sessions: &Sessions,
    models: HeldModels<'a>,
    loaded: Vec<Loaded<'a>>,
    state: ServiceState,
) -> Result<()> {
    let service = Service {
        sessions,
        models,
        state: state.into(),
        disconnect: Arc::default(),
        running: 0.into(),
        is_asked_to_connect: false.into(),
        fault: OnceLock::new(),
    };
    thread::scope(|scope| {
        if let Err(error) =
            loaded.into_iter().try_for_each(|loaded| service.models.add(scope, sessions, loaded).map(drop))
        {
            service.fault.get_or_init(|| error);
        }
        let connecting = scope.spawn(|| service.take_connections(scope));
        while !sessions.is_stopping() && service.fault.get().is_none() && !connecting.is_finished() {
            thread::sleep(PAUSE);
            service.models.drop_idle();
            if let Some(model) = service.models.last_used() {
                sessions.record_table(&model.table);
            }
        }
        service.disconnect.store(true, Relaxed);
        let connected = connecting.join();
        while service.running.load(Relaxed) > 0 {
            thread::sleep(PAUSE / 10);
        }
        // Each table's watcher ends with its model.
        service.models.clear();
        connected.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
    service.fault.into_inner().map_or(Ok(()), Err)
}

impl<'a> Service<'_, 'a> {
    fn take_connections<'s>(&'s self, scope: &'s Scope<'s, '_>)
    where
        'a: 's,
    {
        if !self.sessions.can_connect() {
            return self.answer(scope, self.sessions.next(&self.disconnect));
        }
        while !self.disconnect.load(Relaxed) && self.fault.get().is_none() {
            let running = self.running.load(Relaxed);
            if running == 0 || (running < MAX_SESSIONS && self.is_asked_to_connect.swap(false, Relaxed)) {
                let mut context = self.sessions.next(&self.disconnect);
                match self.sessions.connect(&mut context, None, (running > 0).then_some(ASKED_WAIT)) {
                    Ok(()) => {
                        self.is_asked_to_connect.store(false, Relaxed);
                        let counted = Counted::new(&self.running);
                        scope.spawn(move || {
                            self.answer(scope, context);
                            drop(counted);
                        });
                    }
                    Err(_) if running > 0 => {}
                    failed => self.end(context, Phase::Connecting, failed),
                }
            }
            thread::sleep(PAUSE);
        }
    }

    /// Runs one session, with the model that the label party has.
    fn answer<'s>(&'s self, scope: &'s Scope<'s, '_>, mut context: Context)
    where
        'a: 's,
    {
        let mut open = || {
            let wanted = verfed_net::model_at_coordinator(&mut context.link)?.unwrap_or_default().to_owned();
            let model = self.models.get(scope, self.sessions, &wanted);
            let id = model.as_ref().map(|model| model.id.clone()).or_else(|| self.models.any_id());
            self.sessions.shake_hands(&mut context, id.as_deref())?;
            model.ok_or_else(|| Error::peer("the label party names no model"))
        };
        let (phase, result) = match open() {
            Ok(model) => (
                Phase::Scoring,
                feature_party::answer(
                    &mut context,
                    &model,
                    &self.state,
                    &self.sessions.scored,
                    &self.is_asked_to_connect,
                ),
            ),
            Err(error) => (Phase::Connecting, Err(error)),
        };
        self.end(context, phase, result);
    }

    fn end(&self, context: Context, phase: Phase, result: Result<()>) {
        match self.sessions.end(context, phase, result, &self.disconnect) {
            Ok(Some(error)) => {
                let state =
                    if self.running.load(Relaxed) > 1 { "one connection has ended" } else { "not scoring" };
                self.sessions.progress.note(format!("{state}: {error}"));
            }
            Ok(None) => {}
            Err(error) => drop(self.fault.set(error)),
        }
    }
}

/// A guard that adds one to a count, until it is dropped.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

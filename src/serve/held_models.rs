//! The models that a feature party has in memory. It loads another when the label party asks for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::Scope;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use verfed_core::Result;
use verfed_protocols::context::Context;

use super::model::{Loaded, ServedModel};
use super::session::Sessions;

/// How long a model stays in memory unused while another is in use, so that going back to it is quick.
const MAX_IDLE: Duration = Duration::from_secs(600);
const MAX_IDLE_MODELS: usize = 2;
/// How long a model that could not be loaded counts as absent, before it is tried again.
const RETRY: Duration = Duration::from_secs(30);

/// A function that loads the model with an id, if the party has it.
type Find<'a> = dyn Fn(&mut Context, &str) -> Option<Result<Loaded<'a>>> + Sync + 'a;

/// A feature party's models.
pub struct HeldModels<'a> {
    find: Box<Find<'a>>,
    /// Each model, and when it was last in use.
    held: Mutex<HashMap<String, (Arc<ServedModel>, Instant)>>,
    /// When each model last failed to load. Its lock lets one load at a time.
    failures: Mutex<HashMap<String, Instant>>,
}

impl<'a> HeldModels<'a> {
    pub fn new(find: impl Fn(&mut Context, &str) -> Option<Result<Loaded<'a>>> + Sync + 'a) -> Self {
        Self { find: Box::new(find), held: Mutex::default(), failures: Mutex::default() }
    }

    pub(super) fn add<'s>(
        &self,
        scope: &'s Scope<'s, '_>,
        sessions: &Sessions,
        loaded: Loaded<'a>,
    ) -> Result<Arc<ServedModel>>
    where
        'a: 's,
    {
        let model = loaded.watch(scope, sessions.offline())?;
        self.held.lock().insert(model.id.clone(), (model.clone(), Instant::now()));
        Ok(model)
    }

    /// Returns the model of an id, which it loads if need be.
    pub(super) fn get<'s>(
        &self,
        scope: &'s Scope<'s, '_>,
        sessions: &Sessions,
        id: &str,
    ) -> Option<Arc<ServedModel>>
    where
        'a: 's,
    {
        let held = || self.held.lock().get(id).map(|held| held.0.clone());
        held().or_else(|| {
            let mut failures = self.failures.lock();
            if held().is_some() || failures.get(id).is_some_and(|failed| failed.elapsed() < RETRY) {
                return held();
            }
            let mut context = sessions.offline();
            let loaded = (self.find)(&mut context, id)?.and_then(|loaded| self.add(scope, sessions, loaded));
            let note_failure = |error: &_| {
                context.progress.warn(format!("cannot serve the model {id}: {error}"));
                failures.insert(id.into(), Instant::now());
            };
            loaded.inspect_err(note_failure).ok()
        })
    }

    /// Returns the id of any model in memory. The handshake presents it if the label party's model is
    /// missing, and so reports the mismatch.
    pub(super) fn any_id(&self) -> Option<String> {
        self.held.lock().keys().min().cloned()
    }

    /// Returns the model that is in use, or else the one that was last.
    pub(super) fn last_used(&self) -> Option<Arc<ServedModel>> {
        self.held.lock().values().max_by_key(|held| held.1).map(|held| held.0.clone())
    }

    /// Drops the models that the label party has left for another.
    pub(super) fn drop_idle(&self) {
        let mut held = self.held.lock();
        for (_, used) in held.values_mut().filter(|held| Arc::strong_count(&held.0) > 1) {
            *used = Instant::now();
        }
        if let Some(latest) = held.values().map(|held| held.1).max() {
            held.retain(|_, held| latest - held.1 < MAX_IDLE);
        }
        let mut idle: Vec<_> = held
            .iter()
            .filter(|(_, held)| Arc::strong_count(&held.0) == 1)
            .map(|(id, held)| (held.1, id.clone()))
            .collect();
        idle.sort();
        for (_, id) in idle.iter().rev().skip(MAX_IDLE_MODELS) {
            held.remove(id);
        }
    }

    pub(super) fn clear(&self) {
        self.held.lock().clear();
    }
}

//! Which of the label party's models takes the requests. Models are numbered as they are loaded.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use super::http::{Health, RequestQueue, ScoreRequest};
use super::liveness::Liveness;
use super::session::lock;

/// The model in service, and the one that is to follow it.
pub struct Rollout {
    pub queue: RequestQueue,
    state: Mutex<State>,
}

struct State {
    in_service: usize,
    wanted: usize,
    liveness: Arc<Liveness>,
}

impl Rollout {
    /// Starts with model 0 in service.
    pub fn new(liveness: Arc<Liveness>) -> Self {
        Self { queue: RequestQueue::default(), state: State { in_service: 0, wanted: 0, liveness }.into() }
    }

    pub fn in_service(&self) -> usize {
        lock(&self.state).in_service
    }

    /// Chooses the model that takes over once it is ready.
    pub fn want(&self, model: usize) {
        lock(&self.state).wanted = model;
    }

    /// Tells whether a model is in service or is to be.
    pub fn needs(&self, model: usize) -> bool {
        let state = lock(&self.state);
        [state.in_service, state.wanted].contains(&model)
    }

    /// Sends all later requests to a model that is ready, if it is needed. The last model still answers those that it has.
    pub fn enter(&self, model: usize, liveness: &Arc<Liveness>) -> Option<Receiver<ScoreRequest>> {
        let mut state = lock(&self.state);
        [state.in_service, state.wanted].contains(&model).then(|| {
            (state.in_service, state.liveness) = (model, liveness.clone());
            self.queue.open()
        })
    }

    pub fn health(&self) -> Health {
        let liveness = lock(&self.state).liveness.clone();
        liveness.health()
    }
}

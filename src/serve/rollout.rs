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
    /// The number of models that wait for a connection.
    connecting: usize,
    liveness: Arc<Liveness>,
}

impl Rollout {
    /// Starts with model 0 in service.
    pub fn new(liveness: Arc<Liveness>) -> Self {
        Self {
            queue: RequestQueue::default(),
            state: State { in_service: 0, wanted: 0, connecting: 0, liveness }.into(),
        }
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

    /// Sends all later requests to a model that is ready, if it is needed. The previous model still answers
    /// those that it has.
    pub fn enter(&self, model: usize, liveness: &Arc<Liveness>) -> Option<Receiver<ScoreRequest>> {
        let mut state = lock(&self.state);
        [state.in_service, state.wanted].contains(&model).then(|| {
            (state.in_service, state.liveness) = (model, liveness.clone());
            self.queue.open()
        })
    }

    /// Runs a model's wait for its peers, during which the model in service asks them to connect.
    pub fn connecting<T>(&self, connect: impl FnOnce() -> T) -> T {
        lock(&self.state).connecting += 1;
        let result = connect();
        lock(&self.state).connecting -= 1;
        result
    }

    pub fn is_connecting(&self) -> bool {
        lock(&self.state).connecting > 0
    }

    pub fn health(&self) -> Health {
        let liveness = lock(&self.state).liveness.clone();
        liveness.health()
    }
}

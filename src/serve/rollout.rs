//! Which of the label party's models takes the requests. Models are numbered as they are loaded.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;

use super::http::{Health, RequestQueue, ScoreRequest};
use super::liveness::Liveness;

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
        self.state.lock().in_service
    }

    /// Chooses the model that takes over once it is ready.
    pub fn want(&self, model: usize) {
        self.state.lock().wanted = model;
    }

    /// Tells whether a model is in service or is to be.
    pub fn needs(&self, model: usize) -> bool {
        let state = self.state.lock();
        [state.in_service, state.wanted].contains(&model)
    }

    /// Sends all later requests to a model that is ready, if it is needed. The previous model still answers
    /// those that it has.
    pub fn enter(&self, model: usize, liveness: &Arc<Liveness>) -> Option<Receiver<ScoreRequest>> {
        let mut state = self.state.lock();
        [state.in_service, state.wanted].contains(&model).then(|| {
            (state.in_service, state.liveness) = (model, liveness.clone());
            self.queue.open()
        })
    }

    /// Runs a model's wait for its peers, during which the model in service asks them to connect.
    pub fn connecting<T>(&self, connect: impl FnOnce() -> T) -> T {
        self.state.lock().connecting += 1;
        let result = connect();
        self.state.lock().connecting -= 1;
        result
    }

    pub fn is_connecting(&self) -> bool {
        self.state.lock().connecting > 0
    }

    pub fn health(&self) -> Health {
        let liveness = self.state.lock().liveness.clone();
        liveness.health()
    }
}

//! The queue from the HTTP thread to the thread that scores.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::request::Query;
use super::response::{Answer, Refusal};

/// A queue that passes scoring requests to whoever last [opened](Self::open) it.
#[derive(Clone, Default)]
pub struct RequestQueue(Arc<Mutex<Option<Sender<ScoreRequest>>>>);

/// The queries of one HTTP request. Dropping it unanswered tells the client that a partner is not connected.
pub struct ScoreRequest {
    pub queries: Vec<Query>,
    reply: oneshot::Sender<Result<Vec<Answer>, Refusal>>,
    /// Its share of the queue's memory, which it keeps even after its client has left.
    _memory: OwnedSemaphorePermit,
}

impl RequestQueue {
    /// Starts an empty queue. Dropping the receiver fails every request in it, and later ones at once.
    pub fn open(&self) -> Receiver<ScoreRequest> {
        let (sender, receiver) = channel();
        *self.0.lock() = Some(sender);
        receiver
    }

    /// Waits for an answer to each query. There is none if no model is ready, or its link fails.
    pub(super) async fn submit(
        &self,
        queries: Vec<Query>,
        memory: OwnedSemaphorePermit,
    ) -> Option<Result<Vec<Answer>, Refusal>> {
        let (reply, replied) = oneshot::channel();
        let request = ScoreRequest { queries, reply, _memory: memory };
        self.0.lock().as_ref()?.send(request).ok()?;
        replied.await.ok()
    }
}

impl ScoreRequest {
    /// Returns whether its client has left or has been told that it took too long.
    pub fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    /// Sends an answer for each query, or one refusal for them all.
    pub fn respond(self, answers: Result<Vec<Answer>, Refusal>) {
        // A client that has left needs no answer.
        self.reply.send(answers).ok();
    }
}

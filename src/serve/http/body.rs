//! Reading a request's body within limits on its size, on its time, and on all bodies together.

use std::future::poll_fn;
use std::pin::Pin;

use axum::body::{Body, HttpBody};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::budget::{Budget, Lease};
use super::response::Refusal;

const MAX_BYTES: usize = 4 << 20;
/// The bytes at the start of each body that are outside the budget, so that an ordinary request is never
/// evicted. The limit on connections bounds these.
const EXEMPT_BYTES: usize = 16 << 10;

/// Reads and parses a JSON body. `arriving` is the budget, in bytes, of all unfinished bodies.
pub(super) async fn read_json<T: DeserializeOwned>(
    body: Body,
    arriving: &Budget,
    deadline: Instant,
) -> Result<T, Refusal> {
    let lease = arriving.lease();
    let bytes = match timeout_at(deadline, lease.unless_evicted(read(body, &lease))).await {
        Ok(Some(read)) => read?,
        Ok(None) => {
            return Err(Refusal::new(408, "the body was unfinished when newer ones needed the memory"));
        }
        Err(_) => return Err(Refusal::new(408, "the body did not arrive in time")),
    };
    serde_json::from_slice(&bytes).map_err(|cause| Refusal::malformed("the body", &cause))
}

async fn read(mut body: Body, lease: &Lease) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= MAX_BYTES as u64 {
        let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await else {
            return Ok(bytes);
        };
        let frame =
            frame.map_err(|_| Refusal::new(400, "the body is cut short, or its chunks are malformed"))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        lease.hold(bytes.capacity().saturating_sub(EXEMPT_BYTES));
    }
    Err(Refusal::new(413, "a body has at most 4 MiB"))
}

//! The bodies and headers of responses.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

/// The result for one row.
pub type Answer = Result<Score, Refusal>;

/// A row's score.
#[derive(Serialize)]
pub struct Score {
    /// Its probability, unless a partner gives only bands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Vec<String>>,
    /// Which model scored it, if the job has a fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<&'static str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub warning: String,
}

/// The reason why a request, or one row of a batch, has no score.
#[derive(Clone, Serialize)]
pub struct Refusal {
    pub(super) status: u16,
    pub(super) error: String,
    /// The seconds after which it is worth asking again. A row of a batch has no header to carry them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retry_after: Option<u32>,
    /// The value of `WWW-Authenticate`.
    #[serde(skip)]
    pub(super) challenge: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: u16, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), retry_after: None, challenge: None }
    }

    /// Adds the seconds after which it is worth asking again.
    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// Returns the 503 for a `party` whose table is out of service.
    pub fn no_table(party: &str) -> Self {
        Self::unavailable(format!("{party} has no table in service; its log says why"))
    }

    pub(super) fn disconnected() -> Self {
        Self::unavailable("a partner is not connected, or does not answer")
    }

    /// Returns a 503. Its end cannot be foreseen, so the client is asked to try again in a second.
    pub(super) fn unavailable(error: impl Into<String>) -> Self {
        Self::new(503, error).retry_after(1)
    }

    /// Returns the 400 for JSON that is not a request. The parser's message quotes the input, so it is cut
    /// short.
    pub(super) fn malformed(what: &str, cause: &serde_json::Error) -> Self {
        Self::new(400, format!("{what} is not a request: {:.200}", cause.to_string()))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("statuses are constants");
        let challenge = self.challenge.map(|challenge| [(WWW_AUTHENTICATE, challenge)]);
        let retry_after = self.retry_after.map(|seconds| [(RETRY_AFTER, seconds.to_string())]);
        // These can leave a body unread, after which the connection cannot be used again.
        let close = matches!(self.status, 401 | 408 | 413).then_some([(CONNECTION, "close")]);
        (status, challenge, retry_after, close, Json(self)).into_response()
    }
}

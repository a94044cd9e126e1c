//! The bodies and headers of responses.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use verfed_protocols::scoring::lookup::TableState;

/// The result for one row.
pub type Answer = Result<Score, Refusal>;

/// A row's score.
#[derive(Serialize, ToSchema)]
pub struct Score {
    /// The probability of the positive label, unless a partner gives only bands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
    /// The predicted number, count or cost, for the row's exposure if the model has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<f64>,
    /// The hazard over that of the average training row, under a survival model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_hazard: Option<f64>,
    /// The likeliest class, under one-vs-rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Each class's probability, under one-vs-rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<BTreeMap<String, f64>>,
    /// Its band, from 1 for the lowest probabilities, if the job has bands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band: Option<usize>,
    /// Its points, under a scorecard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<i64>,
    /// What raises its risk most, worst first, under a linear model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ScoredBy>,
    /// Which value is unlike those in training, if one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The id of the trained model.
    pub model_id: String,
    /// The request's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub request_id: Option<Box<str>>,
}

/// Whether the joint model or the fallback scored a row, if the job has a fallback.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScoredBy {
    Joint,
    Alone,
}

/// The reason why a request, or one row of a batch, has no score.
#[derive(Clone, Serialize, ToSchema)]
pub struct Refusal {
    pub(super) status: u16,
    pub(super) error: String,
    /// The seconds after which to ask again, if waiting can help. Outside a batch they are also in `Retry-After`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retry_after: Option<u32>,
    /// The party at fault, in a 503.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub(super) party: Option<Box<str>>,
    /// The tables whose state is known, in a 503.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<TableHealth>>)]
    pub(super) tables: Option<Box<[TableHealth]>>,
    /// The request's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub(super) request_id: Option<Box<str>>,
    /// The value of `WWW-Authenticate`.
    #[serde(skip)]
    pub(super) challenge: Option<&'static str>,
}

/// A score or a refusal for each item of a batch, in order.
#[derive(Serialize, ToSchema)]
pub(super) struct Results {
    pub results: Vec<ItemResult>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum ItemResult {
    Score(Score),
    Refusal(Refusal),
}

/// The state of a service that can score.
#[derive(Serialize, ToSchema)]
pub(super) struct Healthy {
    pub status: u16,
    /// The id of the model in service.
    pub model_id: String,
    pub tables: Vec<TableHealth>,
}

/// One party's table.
#[derive(Clone, Serialize, ToSchema)]
pub struct TableHealth {
    pub party: String,
    pub state: TableCondition,
    /// The time since the file of the rows in service was written, or their query run.
    pub age_seconds: Option<u64>,
}

/// Whether a party serves the rows of its file, earlier rows because that has a fault, or none.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TableCondition {
    Current,
    Stale,
    Unavailable,
}

impl From<TableState> for TableCondition {
    fn from(state: TableState) -> Self {
        match state {
            TableState::Current => Self::Current,
            TableState::Stale => Self::Stale,
            TableState::Unavailable => Self::Unavailable,
        }
    }
}

impl Refusal {
    pub fn new(status: u16, error: impl Into<String>) -> Self {
        Self {
            status,
            error: error.into(),
            retry_after: None,
            party: None,
            tables: None,
            request_id: None,
            challenge: None,
        }
    }

    /// Adds the seconds after which it is worth asking again.
    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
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

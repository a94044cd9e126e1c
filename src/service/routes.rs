//! The routes, and the limits in front of them. `openapi.json` describes them.

use std::sync::Arc;
use std::time::Instant;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};
use zeroize::Zeroizing;

use super::metrics::Metrics;
use super::request::{Batch, Single};
use super::{Answer, DEADLINE, Desk, Refusal};

const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_BATCH: usize = 1000;
const MAX_UNDER_WAY: usize = 512;

const AWAY: &str = "a partner is not connected, or does not answer";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Shared {
    desk: Desk,
    token: Option<Zeroizing<String>>,
    under_way: Semaphore,
    metrics: Metrics,
}

pub(super) fn router(desk: Desk, token: Option<Zeroizing<String>>) -> Router {
    let shared = Shared { desk, token, under_way: Semaphore::new(MAX_UNDER_WAY), metrics: Metrics::new() };
    Router::new()
        .route("/v1/score", post(score))
        .route("/v1/score/batch", post(score_batch))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .fallback(Refusal::new(404, "there is no such route; see /openapi.json"))
        .with_state(Arc::new(shared))
}

async fn score(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let answer = async |request| shared.answers(vec![body(request).await?]).await?.remove(0).map(Json);
    shared.limited(request.headers().clone(), answer(request)).await
}

async fn score_batch(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let answer = async |request| {
        let Batch { requests } = body(request).await?;
        if requests.len() > MAX_BATCH {
            return Err(Refusal::new(413, format!("a batch has at most {MAX_BATCH} requests")));
        }
        let answers = shared.answers(requests).await?.into_iter();
        let results: Vec<_> = answers
            .map(|answer| answer.map_or_else(|refusal| json!(refusal), |score| json!(score)))
            .collect();
        Ok(Json(json!({ "results": results })))
    };
    shared.limited(request.headers().clone(), answer(request)).await
}

async fn health(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    shared.is_ready().then(|| Json(json!({ "status": 200 }))).ok_or_else(|| Refusal::new(503, AWAY))
}

async fn metrics(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    shared.authorise(&headers)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], shared.metrics.text(shared.is_ready())))
}

async fn body<T: DeserializeOwned>(request: Request) -> Result<T, Refusal> {
    let too_large = || Refusal::new(413, "a body has at most 4 MiB, and must arrive whole");
    if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES).await.map_err(|_| too_large())?;
    serde_json::from_slice(&bytes)
        .map_err(|cause| Refusal::new(400, format!("the body is not a request: {cause}")))
}

impl Shared {
    fn is_ready(&self) -> bool {
        self.desk.pulse.is_alive(Instant::now())
    }

    fn authorise(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.token else {
            // Any web page could otherwise reach loopback through a browser on this machine.
            let from_page = headers.contains_key(ORIGIN);
            return if from_page {
                Err(Refusal::new(401, "a web page needs a token; set `token_file`"))
            } else {
                Ok(())
            };
        };
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_right = |(scheme, given): (&str, &str)| {
            scheme.eq_ignore_ascii_case("bearer")
                && verify_slices_are_equal(given.trim().as_bytes(), token.as_bytes()).is_ok()
        };
        if given.is_some_and(is_right) {
            Ok(())
        } else {
            Err(Refusal::new(401, "this needs the bearer token"))
        }
    }

    /// No body is read before the token and the room for it have been checked.
    async fn limited<T: IntoResponse>(
        &self,
        headers: HeaderMap,
        answer: impl Future<Output = Result<T, Refusal>>,
    ) -> Response {
        let start = Instant::now();
        let answered = async {
            self.authorise(&headers)?;
            let _room = self
                .under_way
                .try_acquire()
                .map_err(|_| Refusal::new(503, "too many requests are under way"))?;
            let late = |_| Refusal::new(503, "the request or a partner's answer took too long");
            tokio::time::timeout(DEADLINE, answer).await.map_err(late)?
        };
        let response = answered.await.into_response();
        self.metrics.count_request(response.status().as_u16(), start.elapsed());
        response
    }

    async fn answers(&self, requests: Vec<Single>) -> Result<Vec<Answer>, Refusal> {
        let (reply, replied) = oneshot::channel();
        let mut room = 8 * MAX_BODY_BYTES;
        (self.desk.submit)(
            requests.into_iter().map(|request| request.into_query(&mut room)).collect::<Result<_, _>>()?,
            reply,
        );
        let answers = replied.await.map_err(|_| Refusal::new(503, AWAY))?;
        answers.iter().for_each(|answer| {
            self.metrics.count_row(answer.as_ref().map_or_else(|refusal| refusal.status, |_| 200))
        });
        Ok(answers)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let header = match self.status {
            401 => Some([(WWW_AUTHENTICATE, "Bearer")]),
            429 | 503 => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (StatusCode::from_u16(self.status).expect("statuses are constants"), header, Json(self))
            .into_response()
    }
}

//! The routes, which `openapi.json` describes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::auth::{Token, authorise};
use super::body;
use super::budget::Budget;
use super::health::Health;
use super::metrics::Metrics;
use super::queue::RequestQueue;
use super::request::{Batch, Item, MAX_LIST_BYTES, Query};
use super::response::{Answer, Refusal};
use super::settings::Limits;

const MAX_BATCH: usize = 1000;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn router(
    queue: RequestQueue,
    health: impl Fn() -> Health + Send + Sync + 'static,
    token: Option<Token>,
    limits: Limits,
) -> Router {
    let shared = Shared {
        queue,
        health: Box::new(health),
        token,
        deadline: limits.deadline,
        arriving_bytes: Budget::new(limits.arriving_bytes),
        queued_bytes: Arc::new(Semaphore::new(limits.queued_bytes)),
        metrics: Metrics::new(),
    };
    Router::new()
        .route("/v1/score", post(score))
        .route("/v1/score/batch", post(score_batch))
        .route("/healthz", get(healthz))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .method_not_allowed_fallback(Refusal::new(405, "this route takes another method; see /openapi.json"))
        .fallback(Refusal::new(404, "there is no such route; see /openapi.json"))
        .with_state(Arc::new(shared))
}

/// The state that every handler shares.
struct Shared {
    queue: RequestQueue,
    health: Box<dyn Fn() -> Health + Send + Sync>,
    token: Option<Token>,
    deadline: Duration,
    arriving_bytes: Budget,
    queued_bytes: Arc<Semaphore>,
    metrics: Metrics,
}

async fn score(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let start = Instant::now();
    let answer = async {
        let item = shared.read(request, start).await?;
        shared.answer(vec![Ok(item)], start).await?.remove(0).map(Json)
    };
    shared.counted(answer.await, start)
}

async fn score_batch(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let start = Instant::now();
    let answer = async {
        let Batch { requests } = shared.read(request, start).await?;
        if requests.len() > MAX_BATCH {
            return Err(Refusal::new(413, format!("a batch has at most {MAX_BATCH} requests")));
        }
        let items = requests.into_iter().map(|json| Item::parse(&json)).collect();
        let answers = shared.answer(items, start).await?.into_iter();
        let results: Vec<_> = answers
            .map(|answer| answer.map_or_else(|refusal| json!(refusal), |score| json!(score)))
            .collect();
        Ok(Json(json!({ "results": results })))
    };
    shared.counted(answer.await, start)
}

async fn healthz(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    (shared.health)().check().map(|()| Json(json!({ "status": 200 })))
}

async fn metrics(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    authorise(shared.token.as_ref(), &headers)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], shared.metrics.text((shared.health)())))
}

impl Shared {
    /// Checks the token, and only then reads the body.
    async fn read<T: DeserializeOwned>(&self, request: Request, start: Instant) -> Result<T, Refusal> {
        authorise(self.token.as_ref(), request.headers())?;
        body::read_json(request.into_body(), &self.arriving_bytes, start + self.deadline).await
    }

    /// Answers each item, in order. Only the valid ones are passed on.
    async fn answer(
        &self,
        items: Vec<Result<Item, Refusal>>,
        start: Instant,
    ) -> Result<Vec<Answer>, Refusal> {
        let (mut room, mut queries) = (MAX_LIST_BYTES, Vec::new());
        let mut checked = Vec::new();
        for item in items {
            checked.push(match item.and_then(|item| item.into_query(&mut room)) {
                Ok(query) => {
                    queries.push(query);
                    Ok(())
                }
                Err(refusal) => Err(refusal),
            });
        }
        let mut scored = self.submit(queries, start).await?.into_iter();
        let answers: Vec<_> = checked
            .into_iter()
            .map(|checked| checked.and_then(|()| scored.next().expect("each query has an answer")))
            .collect();
        for answer in &answers {
            self.metrics.count_row(answer.as_ref().map_or_else(|refusal| refusal.status, |_| 200));
        }
        Ok(answers)
    }

    async fn submit(&self, queries: Vec<Query>, start: Instant) -> Result<Vec<Answer>, Refusal> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = queries.iter().map(Query::bytes).sum::<usize>().try_into().unwrap_or(u32::MAX);
        let memory = self.queued_bytes.clone().try_acquire_many_owned(bytes);
        let memory =
            memory.map_err(|_| Refusal::unavailable("too many requests are waiting for an answer"))?;
        let answers = timeout_at(start + self.deadline, self.queue.submit(queries, memory)).await;
        answers.map_err(|_| Refusal::unavailable("a partner's answer took too long"))?
    }

    fn counted(&self, answer: impl IntoResponse, start: Instant) -> Response {
        let response = answer.into_response();
        self.metrics.count_request(response.status().as_u16(), start.elapsed());
        response
    }
}

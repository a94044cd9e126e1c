//! The routes. `/openapi.json` is generated from their handlers.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::auth::{Token, authorise};
use super::body;
use super::budget::Budget;
use super::health::Health;
use super::metrics::Metrics;
use super::queue::RequestQueue;
use super::request::{Batch, Item, MAX_LIST_BYTES, Query};
use super::response::{Answer, Healthy, ItemResult, Refusal, Results, Score};
use super::settings::Limits;

const MAX_BATCH: usize = 1000;
pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(OpenApi)]
#[openapi(info(title = "Verfed scoring service", version = "1"))]
struct Api;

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
    let (router, mut api) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(score))
        .routes(routes!(score_batch))
        .routes(routes!(healthz))
        .routes(routes!(metrics))
        .split_for_parts();
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    router
        .route(
            "/openapi.json",
            get((
                [(CONTENT_TYPE, "application/json")],
                api.to_json().expect("the description is plain data"),
            )),
        )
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

/// Scores one id.
#[utoipa::path(
    post,
    path = "/v1/score",
    request_body = Item,
    security(("token" = []), ()),
    responses(
        (status = 200, description = "Its score", body = Score),
        (status = 400, description = "The body is not a request", body = Refusal),
        (status = 401, description = "The token is missing or wrong", body = Refusal),
        (status = 404, description = "A party lacks the id, or its row has no consent", body = Refusal),
        (status = 408, description = "The body came too slowly", body = Refusal),
        (status = 413, description = "The body is too large", body = Refusal),
        (status = 422, description = "A feature cannot be used", body = Refusal),
        (status = 429, description = "One of a partner's limits has been reached", body = Refusal),
        (status = 503, description = "A partner or a table is away, or the service is busy", body = Refusal),
    )
)]
async fn score(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let start = Instant::now();
    let answer = async {
        let item: Item = shared.read(request, start).await?;
        let request_id = item.echo();
        let answers = shared.answer(vec![Ok(item)], start).await;
        answers.map_err(|refusal| Refusal { request_id, ..refusal })?.remove(0).map(Json)
    };
    shared.counted(answer.await, start)
}

/// Scores up to 1,000 ids.
#[utoipa::path(
    post,
    path = "/v1/score/batch",
    request_body = Batch,
    security(("token" = []), ()),
    responses(
        (status = 200, description = "A score or a refusal for each", body = Results),
        (status = 400, description = "The body is not a batch", body = Refusal),
        (status = 401, description = "The token is missing or wrong", body = Refusal),
        (status = 408, description = "The body came too slowly", body = Refusal),
        (status = 413, description = "The body or the batch is too large", body = Refusal),
        (status = 503, description = "A partner or a table is away, or the service is busy", body = Refusal),
    )
)]
async fn score_batch(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let start = Instant::now();
    let answer = async {
        let Batch { requests } = shared.read(request, start).await?;
        if requests.len() > MAX_BATCH {
            return Err(Refusal::new(413, format!("a batch has at most {MAX_BATCH} requests")));
        }
        let items = requests.into_iter().map(|json| Item::parse(&json)).collect();
        let answers = shared.answer(items, start).await?.into_iter();
        Ok(Json(Results {
            results: answers
                .map(|answer| answer.map_or_else(ItemResult::Refusal, ItemResult::Score))
                .collect(),
        }))
    };
    shared.counted(answer.await, start)
}

/// Says whether every partner answers, and every party has a table in service.
#[utoipa::path(
    get,
    path = "/healthz",
    responses(
        (status = 200, description = "The service can score", body = Healthy),
        (status = 503, description = "It cannot, and why", body = Refusal),
    )
)]
async fn healthz(State(shared): State<Arc<Shared>>) -> Result<Json<Healthy>, Refusal> {
    let health = (shared.health)();
    health.check().map(|()| Json(Healthy { status: 200, model_id: health.model_id, tables: health.tables }))
}

/// Gives counts and times for Prometheus.
#[utoipa::path(
    get,
    path = "/metrics",
    security(("token" = []), ()),
    responses(
        (status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text"),
        (status = 401, description = "The token is missing or wrong", body = Refusal),
    )
)]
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
        let (mut checked, echoes) =
            (Vec::new(), Vec::from_iter(items.iter().map(|item| item.as_ref().ok()?.echo())));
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
            .zip(echoes)
            .map(|(answer, request_id)| match answer {
                Ok(score) => Ok(Score { request_id, ..score }),
                Err(refusal) => Err(Refusal { request_id, ..refusal }),
            })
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
        answers.ok().flatten().unwrap_or_else(|| Err((self.health)().refusal()))
    }

    fn counted(&self, answer: impl IntoResponse, start: Instant) -> Response {
        let response = answer.into_response();
        self.metrics.count_request(response.status().as_u16(), start.elapsed());
        response
    }
}

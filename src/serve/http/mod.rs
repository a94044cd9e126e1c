//! The label party's HTTP service. It knows requests and answers, and nothing of jobs, links or models.
//!
//! `server` accepts connections, `routes` turns each request into queries, and `queue` passes those to
//! whoever scores them. Memory is bounded at each step: connections, unfinished bodies and queued queries.

mod auth;
mod body;
mod budget;
mod health;
mod metrics;
mod queue;
mod request;
mod response;
mod routes;
mod server;
mod settings;

pub use health::{Health, Outage};
pub use queue::{RequestQueue, ScoreRequest};
pub use request::{Query, cell};
pub use response::{Answer, Refusal, Score, ScoredBy, TableHealth};
pub use routes::OPEN_METRICS;
pub use server::Service;
pub use settings::{DEADLINE, Settings};

//! `/healthz` and `/metrics`, on a local port.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use verfed_core::{Error, Result};

use super::state::Node;
use crate::serve::http::OPEN_METRICS;

/// Starts serving both routes on a thread of its own, for as long as the process lives. Returns the address
/// that it has bound.
pub fn start(node: &Arc<Node>, address: SocketAddr) -> Result<SocketAddr> {
    let routes =
        Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).with_state(node.clone());
    let serve = || -> io::Result<_> {
        let (socket, runtime) = (
            TcpListener::bind(address)?,
            tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        );
        let bound = socket.set_nonblocking(true).and_then(|()| socket.local_addr())?;
        thread::spawn(move || {
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(socket)?, routes).await })
        });
        Ok(bound)
    };
    serve().map_err(|cause| Error::own(format!("cannot listen on {address}: {cause}")))
}

async fn health(State(node): State<Arc<Node>>) -> (StatusCode, String) {
    let is_gone = |name: &&String| {
        node.file.dataset(name).is_ok_and(|private| private.table.data.is_some_and(|data| data.is_gone()))
    };
    let fault = if node.is_stopping() {
        "the node is stopping".into()
    } else if node.log.is_failing.load(Ordering::Relaxed) {
        "the log cannot be written".into()
    } else if let Some(name) = node.file.settings.datasets.keys().find(is_gone) {
        format!("the file of the data set {name} is gone")
    } else if let Some(run) =
        node.slots.runs().iter().find(|run| run.status.is_table_unavailable.load(Ordering::Relaxed))
    {
        format!("the data set {} has a fault, so a service cannot score", run.dataset)
    } else {
        return (StatusCode::OK, "ok\n".into());
    };
    (StatusCode::SERVICE_UNAVAILABLE, fault + "\n")
}

async fn metrics(State(node): State<Arc<Node>>) -> impl IntoResponse {
    let (runs, waiting) =
        (node.slots.runs(), node.store.waiting_requests().map_or(0, |requests| requests.len()));
    let services = runs.iter().filter(|run| run.is_service).count();
    let mut registry = Registry::with_prefix("verfed_node");
    registry.register("runs", "Runs, by partner and by what became of them", node.log.events.clone());
    registry.register("scored_rows", "Rows that runs which have ended scored", node.log.scored_rows.clone());
    for (name, help, value) in [
        ("running", "Runs under way, services aside", runs.len() - services),
        ("services", "Online services under way", services),
        (
            "waiting",
            "Connections that wait for approval or a place",
            node.slots.connections().saturating_sub(runs.len()),
        ),
        ("requests", "Agreements that wait for the operator", waiting),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    ([(CONTENT_TYPE, OPEN_METRICS)], text)
}

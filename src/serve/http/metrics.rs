//! Counts and times for Prometheus. None of them names an id.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::health::Health;
use super::response::TableCondition;

const REQUEST_STATUSES: [u16; 9] = [200, 400, 401, 404, 408, 413, 422, 429, 503];
const ROW_STATUSES: [u16; 6] = [200, 400, 404, 413, 422, 429];

type ByStatus = Family<[(&'static str, u16); 1], Counter>;

/// The counters and gauges that `/metrics` reports.
pub(super) struct Metrics {
    registry: Registry,
    requests: ByStatus,
    rows: ByStatus,
    seconds: Histogram,
    connected: Gauge,
    stale: Gauge,
    unavailable: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, rows) = (at_zero(&REQUEST_STATUSES), at_zero(&ROW_STATUSES));
        let [connected, stale, unavailable] = <[Gauge; 3]>::default();
        let seconds = Histogram::new(exponential_buckets(0.0005, 2.0, 15));
        let mut registry = Registry::with_prefix("verfed");
        registry.register("requests", "Scoring requests, by HTTP status", requests.clone());
        registry.register("rows", "Rows asked for, by their own status", rows.clone());
        registry.register("request_seconds", "Time to answer a scoring request", seconds.clone());
        registry.register("partners_connected", "1 while every partner is connected", connected.clone());
        registry.register("tables_stale", "Parties that serve an earlier table", stale.clone());
        registry.register("tables_unavailable", "Parties with no table in service", unavailable.clone());
        Self { registry, requests, rows, seconds, connected, stale, unavailable }
    }

    pub fn count_request(&self, status: u16, took: Duration) {
        debug_assert!(REQUEST_STATUSES.contains(&status));
        self.requests.get_or_create(&[("status", status)]).inc();
        self.seconds.observe(took.as_secs_f64());
    }

    pub fn count_row(&self, status: u16) {
        debug_assert!(ROW_STATUSES.contains(&status));
        self.rows.get_or_create(&[("status", status)]).inc();
    }

    pub fn text(&self, health: Health) -> String {
        self.connected.set(health.outage.is_none().into());
        self.stale.set(health.with(TableCondition::Stale).count() as i64);
        self.unavailable.set(health.with(TableCondition::Unavailable).count() as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

/// Creates counters that exist from the start, since Prometheus sees no rise in one that first appears at 1.
fn at_zero(statuses: &[u16]) -> ByStatus {
    let counters = ByStatus::default();
    for &status in statuses {
        counters.get_or_create(&[("status", status)]).inc_by(0);
    }
    counters
}

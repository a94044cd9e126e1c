//! The `[link]` table.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use verfed_core::ranges;

/// The time limits of a link, in seconds.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinkSettings {
    #[serde(deserialize_with = "ranges::seconds")]
    timeout: f64,
    #[serde(deserialize_with = "ranges::seconds")]
    wait: f64,
}

impl LinkSettings {
    /// Returns the silence after which a peer is given up.
    pub fn timeout(self) -> Duration {
        Duration::from_secs_f64(self.timeout)
    }

    /// Returns how long the others may take to start.
    pub fn wait(self) -> Duration {
        Duration::from_secs_f64(self.wait)
    }
}

impl Default for LinkSettings {
    fn default() -> Self {
        Self { timeout: 30.0, wait: 600.0 }
    }
}

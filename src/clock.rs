//! The time in UTC, and counts that start again each day.

use std::collections::HashMap;
use std::hash::Hash;

use chrono::{SecondsFormat, Utc};

pub const SECONDS_A_DAY: i64 = 86_400;

/// A count for each key, kept in memory until the day ends.
pub struct DailyCounts<K> {
    day: i64,
    counts: HashMap<K, usize>,
}

/// Returns the seconds since 1970.
pub fn now() -> i64 {
    Utc::now().timestamp()
}

/// Returns the time as logs and stores have it.
pub fn timestamp() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Returns the day of `unix_time`, in days since 1970, if that ends the counts of `day`.
///
/// A clock that is set back over midnight starts no new day. A count from further ahead comes from a clock
/// that was wrong, and would hold a limit until that date.
pub fn new_day(day: i64, unix_time: i64) -> Option<i64> {
    let today = unix_time.div_euclid(SECONDS_A_DAY);
    (!(today..=today + 1).contains(&day)).then_some(today)
}

/// Returns the seconds from `unix_time` to the end of `day`.
pub fn seconds_left(day: i64, unix_time: i64) -> u32 {
    ((day + 1) * SECONDS_A_DAY - unix_time) as u32
}

impl<K: Eq + Hash> DailyCounts<K> {
    /// Adds one to a key's count. If that has reached `limit`, it returns the seconds to wait instead.
    pub fn add(&mut self, key: K, limit: usize, unix_time: i64) -> Result<(), u32> {
        if let Some(day) = new_day(self.day, unix_time) {
            *self = Self { day, ..Self::default() };
        }
        let count = self.counts.entry(key).or_default();
        if *count >= limit {
            return Err(seconds_left(self.day, unix_time));
        }
        *count += 1;
        Ok(())
    }
}

impl<K> Default for DailyCounts<K> {
    fn default() -> Self {
        Self { day: 0, counts: HashMap::new() }
    }
}

//! A limit on a shared resource that evicts its oldest holders, rather than refuse the newest.
//!
//! If newcomers were refused, clients that stall could keep everybody else out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A total that leases share, such as a number of connections or of bytes.
#[derive(Clone)]
pub(super) struct Budget(Arc<Mutex<State>>);

/// One holder's part of a budget, which is given back on drop.
pub(super) struct Lease {
    budget: Budget,
    key: AtomicU64,
    eviction: Arc<Notify>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(State { limit, used: 0, next_key: 0, holders: BTreeMap::new() })))
    }

    /// Starts a lease that holds nothing yet.
    pub fn lease(&self) -> Lease {
        let eviction = Arc::new(Notify::new());
        let key = self.0.lock().push(Holder { amount: 0, eviction: eviction.clone() });
        Lease { budget: self.clone(), key: key.into(), eviction }
    }

    /// Lowers the limit, and evicts the oldest leases until the total fits.
    pub fn lower_limit(&self, limit: usize) {
        let mut state = self.0.lock();
        state.limit = state.limit.min(limit);
        state.evict();
    }
}

impl Lease {
    /// Sets the amount that this lease holds, and evicts the oldest leases until the total fits.
    pub fn hold(&self, amount: usize) {
        let state = &mut *self.budget.0.lock();
        if let Some(holder) = state.holders.get_mut(&self.key.load(Ordering::Relaxed)) {
            state.used = state.used + amount - std::mem::replace(&mut holder.amount, amount);
            state.evict();
        }
    }

    /// Makes this lease the newest.
    pub fn renew(&self) {
        let mut state = self.budget.0.lock();
        if let Some(holder) = state.holders.remove(&self.key.load(Ordering::Relaxed)) {
            self.key.store(state.push(holder), Ordering::Relaxed);
        }
    }

    /// Runs `work`, or drops it and returns `None` as soon as this lease is evicted.
    pub async fn unless_evicted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.eviction.notified() => None,
            result = work => Some(result),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.0.lock().remove(*self.key.get_mut());
    }
}

struct State {
    limit: usize,
    used: usize,
    next_key: u64,
    /// The holders, oldest first.
    holders: BTreeMap<u64, Holder>,
}

struct Holder {
    amount: usize,
    eviction: Arc<Notify>,
}

impl State {
    fn push(&mut self, holder: Holder) -> u64 {
        self.next_key += 1;
        self.holders.insert(self.next_key, holder);
        self.next_key
    }

    fn remove(&mut self, key: u64) {
        self.used -= self.holders.remove(&key).map_or(0, |holder| holder.amount);
    }

    fn evict(&mut self) {
        while self.used > self.limit
            && let Some((&key, oldest)) = self.holders.iter().find(|(_, holder)| holder.amount > 0)
        {
            oldest.eviction.notify_one();
            self.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_lease_that_holds_anything_is_evicted() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let budget = Budget::new(10);
        let leases = [0, 4, 4, 0].map(|amount| {
            let lease = budget.lease();
            lease.hold(amount);
            lease
        });
        leases[1].renew();
        leases[3].hold(5);
        let kept = leases.each_ref().map(|lease| runtime.block_on(lease.unless_evicted(async {})).is_some());
        assert_eq!((kept, budget.0.lock().used), ([true, true, false, true], 9));
        drop(leases);
        assert_eq!(budget.0.lock().used, 0);
    }
}

//! Thread pools.

use rayon::{ThreadPool, ThreadPoolBuilder};
use verfed_core::{Error, Result};

/// Starts a pool of so many threads, or for 0 of one for each core.
pub fn pool(threads: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|cause| Error::own(format!("cannot start threads: {cause}")))
}

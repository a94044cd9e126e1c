//! Where draws of noise on the sums are charged and kept.

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::outcome::Privacy;
use crate::policy::budget::Budget;

/// The ledger that a draw is charged to, and the file that keeps it.
pub struct NoiseAccount<'a> {
    pub(super) budget: Budget<'a>,
    pub(super) file: Option<PathBuf>,
    pub(super) charged: OnceCell<Option<Privacy>>,
}

impl<'a> NoiseAccount<'a> {
    pub fn new(budget: Budget<'a>, file: Option<PathBuf>) -> Self {
        Self { budget, file, charged: OnceCell::new() }
    }

    /// Returns the run's label privacy, if a draw was entered in the ledger.
    pub fn charged(&self) -> Option<Privacy> {
        self.charged.get().cloned().flatten()
    }
}

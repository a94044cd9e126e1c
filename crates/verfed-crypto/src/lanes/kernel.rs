//! Arithmetic that is written once and compiled for each engine.

use super::{Lanes, Register};

/// Work to compile for each engine.
///
/// `run`, and all it calls, must be `#[inline(always)]` and free of closures: only code that is
/// inlined into the dispatch point may use the processor's wide instructions.
pub(crate) trait Kernel: Sized {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;

    /// Runs on an engine with narrow registers. A kernel that has a faster form there overrides this.
    #[inline(always)]
    fn run_in_registers<R: Register>(self) -> Self::Output {
        self.run::<R::Lanes>()
    }
}

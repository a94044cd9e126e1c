//! Whether bins differ by more than chance, by likelihood ratio tests on their counts.

use verfed_core::Epsilon;

use super::counts::{Classes, MIN_DISCLOSED_ROWS};

/// A likelihood ratio statistic that chance passes less than once in 100,000 tests. Merging tries
/// hundreds of small bins in each column, so the usual 5% level would find some in any noise.
pub(super) const BEYOND_DOUBT: f64 = 20.0;
/// The least odds ratio that sets two bins apart. In a long table, even the neighbours on a smooth slope
/// differ beyond doubt.
const MIN_ODDS_RATIO: f64 = 2.0;

/// Tests for counts that may have been estimated from flipped labels, which carry less evidence.
#[derive(Clone, Copy)]
pub(super) struct Contrast {
    flip_rate: f64,
}

impl Contrast {
    pub fn new(flipped: Option<Epsilon>) -> Self {
        Self { flip_rate: flipped.map_or(0.0, |epsilon| epsilon.flip_rate()) }
    }

    /// Tests whether two neighbours differ so much that they should stay apart, even if one is small or pure.
    pub fn sets_apart(self, [first, second]: [Classes; 2]) -> bool {
        let (one, other) = (first[0] * second[1], first[1] * second[0]);
        one.max(other) >= MIN_ODDS_RATIO * one.min(other)
            && [first, second].iter().all(|bin| bin[0] + bin[1] >= MIN_DISCLOSED_ROWS)
            && self.deviance([first[0] + second[0], first[1] + second[1]])
                >= self.deviance(first) + self.deviance(second) + BEYOND_DOUBT
    }

    /// Computes minus twice the log likelihood of a bin's labels as they were seen, at the bin's own rate.
    pub fn deviance(self, classes: Classes) -> f64 {
        let rows = classes[0] + classes[1];
        let seen = classes.map(|class| class + self.flip_rate * (rows - 2.0 * class));
        seen.into_iter().filter(|&class| class > 0.0).map(|class| -2.0 * class * (class / rows).ln()).sum()
    }
}

//! Sealed trees: nobody learns a histogram, a gain, or the side that a row takes at another party's split.
//!
//! ```text
//! once        label → features   sample seed   which rows and columns each tree is grown on
//!             label ⇄ features   blocks        how many blocks of candidate splits each column has
//! each tree   label → features   trees kept    nothing, or at the end how many trees stay
//!             others → label     score shares  see `gather`
//!             label ⇄ partner    …             `gradients`, then a level at a time `sums` and `best_split`,
//!                                              then `leaves` and `paths`
//! ```
//!
//! The partners take turns, a tree each. Between trees, each row's score is in shares. The label party learns
//! the leaves' values and who owns each split, and each party its own splits. Every step is exact on
//! integers, so the trees do not depend on the shares or on the cipher.
//!
//! The nearest papers are Squirrel (Lu et al., USENIX Security 2023) and SIRNN (Rathee et al., IEEE S&P
//! 2021).

mod best_split;
mod booster;
mod candidates;
mod gradients;
mod grow;
mod leaves;
mod padded;
pub(crate) mod paths;
mod precision;
mod sums;
#[cfg(test)]
mod tests;

pub(super) use booster::{feature_party, label_party};

use verfed_core::Result;

use super::settings::Settings;

/// Estimates the bytes of one tree, by the rates that measured runs have on the lattice.
pub(super) fn traffic(settings: &Settings, rows: usize, width: usize) -> Result<u64> {
    precision::check_size(settings, rows, 0)?;
    let (nodes, candidates) = (1u64 << settings.depth, (2 * width.max(1) * settings.bins) as u64);
    Ok(rows as u64 * (330 + 17 * nodes) + 2600 * nodes * candidates)
}

//! Whether a sealed fit converges on a sample of the rows first.
//!
//! ```text
//! label ⇄ features   flag, any flag   on a tall table, whether a party has a column that a sample would miss
//! ```
//!
//! Common rows are in a random order, so the first of them are a sample. Its optimum is close to the whole
//! table's, and its steps have measured the curvature, so few passes over all rows are left.

use verfed_core::Result;
use verfed_net::Link;

use super::block::Block;
use super::rarity::Rarity;
use crate::flags;

/// The most passes over the sample.
pub(super) const MAX_PASSES: usize = 30;

/// The rows in a sample. They fill four ciphertexts.
const ROWS: usize = 32_768;
/// How many times larger than the sample a table must be, for sampling to save work.
const MIN_RATIO: usize = 4;
/// The rows of the sample that each column needs, and that must carry its variance.
const ROWS_A_COLUMN: usize = 200;

/// Returns the number of rows to fit on first, if the table gains by that. `columns` counts all parties'.
pub(super) fn agree(link: &mut Link, block: &Block, columns: usize, rarity: Rarity) -> Result<Option<usize>> {
    if block.rows() < MIN_RATIO * ROWS || rarity != Rarity::ORDINARY || ROWS < ROWS_A_COLUMN * columns {
        return Ok(None);
    }
    let share = ROWS as f64 / block.rows() as f64;
    let is_rare = |column: &&[f64]| share * effective_rows(column) < ROWS_A_COLUMN as f64;
    Ok((!flags::any(link, block.columns().iter().any(is_rare))?).then_some(ROWS))
}

/// Returns about how many rows carry a centred column's variance: those of a flag's rarer value, or a third
/// of all for a normal column.
fn effective_rows(column: &[f64]) -> f64 {
    let [squares, fourths] = column.iter().fold([0.0; 2], |[squares, fourths], value| {
        [squares + value * value, fourths + (value * value) * (value * value)]
    });
    squares * squares / fourths
}

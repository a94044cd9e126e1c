//! The limits on the size of a table.

pub const MAX_ROWS: usize = 1_000_000_000;
pub const MAX_COLUMNS: usize = 20_000;
/// The most bytes in a row of a text file, or in a cell of any other.
pub const MAX_ROW_BYTES: usize = 16 << 20;

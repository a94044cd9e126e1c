//! The public sizes of a row product, and one party's factors in it.

use std::ops::Range;

/// The public sizes of one row product, which both parties work out alike.
#[derive(Clone, Copy)]
pub struct RowShape {
    pub rows: usize,
    /// The factors that each party has for a row.
    pub terms: usize,
    /// Each row's sum lies within `0.99·2^sum_bits` of its centre. At most 30.
    pub sum_bits: u32,
    /// The rows of all the products that are hidden together, which set the size of the flooding noise.
    pub all_rows: usize,
}

/// One party's side of a row product.
#[derive(Clone, Copy)]
pub struct RowFactors<'a> {
    pub shape: RowShape,
    /// Computes the factors of some rows, term after term. Their magnitudes are at most `2^(sum_bits/2 + 1)`.
    pub factors: &'a (dyn Fn(Range<usize>) -> Vec<i64> + Sync),
    /// Gives this party's part of each row's centre.
    pub centre: &'a dyn Fn(usize) -> i64,
}

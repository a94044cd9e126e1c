//! Columns of integers, made a block at a time: the whole matrix may be far larger than the data.

use std::ops::Range;

use verfed_crypto::integers::{indicate, scale_into};

use super::shape::Shape;

/// This party's columns in one product.
pub struct Factor<'a> {
    pub shape: Shape,
    pub columns: Columns<'a>,
}

/// A matrix of integers that is computed on demand, a block of rows at a time.
pub struct Columns<'a>(Box<dyn Fn(Range<usize>) -> Block<'a> + Sync + 'a>);

/// A function that writes a block's rows of one column.
pub(super) type Block<'a> = Box<dyn Fn(usize, &mut [i64]) + Send + Sync + 'a>;

impl<'a> Columns<'a> {
    /// Defines columns by a function that does their common work for some rows, and returns what writes each.
    pub fn by_block<B>(block: impl Fn(Range<usize>) -> B + Sync + 'a) -> Self
    where
        B: Fn(usize, &mut [i64]) + Send + Sync + 'a,
    {
        Self(Box::new(move |rows| Box::new(block(rows))))
    }

    /// Defines columns by the entry at each row and column.
    pub fn by_entry(entry: impl Fn(usize, usize) -> i64 + Copy + Send + Sync + 'a) -> Self {
        Self::by_block(move |rows| {
            move |column, out: &mut [i64]| {
                for (slot, row) in out.iter_mut().zip(rows.clone()) {
                    *slot = entry(row, column);
                }
            }
        })
    }

    /// Defines columns by real values, which are multiplied by `scale` and rounded.
    pub fn scaled(columns: &'a [&'a [f64]], scale: f64) -> Self {
        Self::by_block(move |rows| {
            move |column: usize, out: &mut [i64]| scale_into(&columns[column][rows.clone()], scale, out)
        })
    }

    /// Defines one column of shares.
    pub fn shares(words: &'a [u64]) -> Self {
        Self::by_block(move |rows| {
            move |_, out: &mut [i64]| out.copy_from_slice(bytemuck::cast_slice(&words[rows.clone()]))
        })
    }

    /// Defines columns of zeros and ones, each by the bins of the rows and the one bin that it marks.
    pub fn indicators(bins: &'a [(&'a [u8], u8)]) -> Self {
        Self::by_block(move |rows| {
            move |column: usize, out: &mut [i64]| {
                let (codes, bin) = bins[column];
                indicate(&codes[rows.clone()], bin, out);
            }
        })
    }

    /// Computes some rows of the first `columns` columns.
    pub(super) fn collect(&self, rows: Range<usize>, columns: usize) -> Vec<Vec<i64>> {
        let (mut values, block) = (vec![vec![0; rows.len()]; columns], self.block(rows));
        for (column, out) in values.iter_mut().enumerate() {
            block(column, out);
        }
        values
    }

    pub(super) fn block(&self, rows: Range<usize>) -> Block<'a> {
        self.0(rows)
    }
}

/// Cuts `rows` into pieces of at most `size`.
pub(super) fn blocks(rows: Range<usize>, size: usize) -> Vec<Range<usize>> {
    rows.clone().step_by(size).map(|start| start..rows.end.min(start + size)).collect()
}

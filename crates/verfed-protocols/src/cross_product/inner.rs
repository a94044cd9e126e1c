//! Cross products in which the plain columns are whole words, such as shares. Each word goes as two digits.

use verfed_core::Result;

use super::columns::{Columns, Factor};
use super::protocol::CrossProduct;
use super::shape::{Operand, Shape};
use crate::shares::{Pair, Shares};

impl CrossProduct {
    /// Computes this party's share of `Σ u·v` modulo 2^64, from shares of both vectors.
    pub fn inner_product(&mut self, pair: &mut Pair, u: &Shares, v: &Shares) -> Result<u64> {
        let (shape, u, v) = (Shape::of_words(u.len(), 1), u.words(), v.words());
        let (a, b) = (
            Factor { shape, columns: Columns::shares(u) },
            Factor { shape, columns: Columns::digits(|row, _| v[row]) },
        );
        let crossed = self.exchange_in_shares(pair.context, pair.peer, a, b)?.concat();
        let own = u.iter().zip(v).map(|(u, v)| u.wrapping_mul(*v));
        Ok(own.chain(join_digits(&crossed)).fold(0, u64::wrapping_add))
    }
}

impl Shape {
    /// Returns the shape of the product of one column of shares with so many columns of words.
    pub fn of_words(rows: usize, columns: usize) -> Self {
        let norm = 2f64.powi(31) * (rows as f64 + 1.0).sqrt();
        Self { rows, encrypted: Operand::SHARES, plain: Operand { columns: 2 * columns, norm } }
    }
}

impl<'a> Columns<'a> {
    /// Defines two columns of centred digits for each column of words.
    pub fn digits(word: impl Fn(usize, usize) -> u64 + Copy + Send + Sync + 'a) -> Self {
        Self::by_entry(move |row, column| {
            let word = word(row, column / 2);
            i64::from(if column % 2 == 0 { word } else { word.wrapping_add(1 << 31) >> 32 } as i32)
        })
    }
}

/// Turns the sums of [`digits`](Columns::digits) into those of their words.
pub fn join_digits(sums: &[u64]) -> impl Iterator<Item = u64> {
    sums.as_chunks().0.iter().map(|[low, high]: &[u64; 2]| low.wrapping_add(high << 32))
}

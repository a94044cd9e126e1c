//! From shares of each row's residual to a party's gradient, which only that party learns.
//!
//! ```text
//! label ⇄ partner   cross product   each encrypts its shares, and multiplies the other's into its columns
//! label ⇄ partner   cross products  for an interaction `u·v`: `u` times the label party's shares, against `v`,
//!                                   and the other way round, each left in shares
//! partner → label   opened shares   the sum of the two
//! ```

use verfed_core::Result;
use verfed_crypto::integers::scaled_dot;

use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape, fixed};
use crate::exponential::INPUT_BITS;
use crate::shares::{Pair, Shares};

/// The most fractional bits of a column. More would need a wider modulus for the noise flooding.
const MAX_COLUMN_BITS: u32 = 19;

/// The bits by which a sum of residuals times a column may exceed the number of rows. The limits on
/// exponentials keep sums within that.
const HEADROOM: u32 = 10;

/// The fixed point of a fit's sums.
#[derive(Clone, Copy)]
pub(super) struct GradientSums {
    residual_bits: u32,
    /// The fractional bits that a sum has room for besides the residual's.
    room: u32,
    /// The number of training rows. A z-scored column has the root of that as its norm.
    all_rows: usize,
}

impl GradientSums {
    pub fn new(residual_bits: u32, all_rows: usize) -> Self {
        let room = 62 - residual_bits - all_rows.next_power_of_two().ilog2();
        Self { residual_bits, room, all_rows }
    }

    /// Chooses a fixed point with room for residuals that may be larger than 1.
    pub fn with_headroom(all_rows: usize) -> Self {
        let bits = 62 - HEADROOM - all_rows.next_power_of_two().ilog2();
        let residual_bits = (bits / 2 + 2).min(INPUT_BITS);
        Self { residual_bits, room: bits - residual_bits, all_rows }
    }

    pub fn residual_bits(self) -> u32 {
        self.residual_bits
    }

    /// Turns residuals that this party knows into its shares of them.
    pub fn known(self, residuals: &[f64]) -> Shares {
        let scale = 2f64.powi(self.residual_bits as i32);
        Shares::new(residuals.iter().map(|residual| fixed(scale * residual) as u64).collect(), 64)
    }

    /// Returns the shape of the product of one party's shares with so many columns of the other.
    pub fn shape(self, rows: usize, columns: usize) -> Shape {
        self.shape_at(self.column_scale(), rows, columns)
    }

    /// Computes `Xᵀ·residuals` for this party's `columns`, while the peer does the same for its
    /// `peer_columns`.
    pub fn of_columns(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        residuals: &Shares,
        columns: &[&[f64]],
        peer_columns: usize,
    ) -> Result<Vec<f64>> {
        let (scale, rows, words) = (self.column_scale(), residuals.len(), residuals.words());
        let a = Factor { shape: self.shape(rows, peer_columns), columns: Columns::shares(words) };
        let b = Factor { shape: self.shape(rows, columns.len()), columns: Columns::scaled(columns, scale) };
        let sums = product.exchange(pair.context, pair.peer, a, b)?;
        let whole =
            |(sum, column): (i64, &&[f64])| sum.wrapping_add_unsigned(scaled_dot(column, scale, words));
        Ok(sums.into_iter().zip(columns).map(whole).map(|sum| self.real(sum, scale)).collect())
    }

    /// Computes `Σ u·v·residual` for an interaction of which this party has one `factor`. Only the label
    /// party gets it.
    pub fn of_interaction(
        self,
        pair: &mut Pair,
        product: &mut CrossProduct,
        residuals: &Shares,
        factor: &[f64],
    ) -> Result<Option<f64>> {
        let scale = 2f64.powi((self.room / 2).min(MAX_COLUMN_BITS) as i32);
        let (shape, columns) = (self.shape_at(scale, residuals.len(), 1), [factor]);
        let times = |(share, value): (&u64, &f64)| share.wrapping_mul(fixed(scale * value) as u64);
        let weighted: Vec<_> = residuals.words().iter().zip(factor).map(times).collect();
        let mut share = 0u64;
        for encrypts in [pair.is_first(), !pair.is_first()] {
            let part = if encrypts {
                product.ask(pair.context, pair.peer, Factor { shape, columns: Columns::shares(&weighted) })?
            } else {
                let columns = Columns::scaled(&columns, scale);
                product.answer_in_shares(pair.context, pair.peer, Factor { shape, columns })?
            };
            share = share.wrapping_add_signed(part[0]);
        }
        let sum = pair.open_to(pair.context.link.roster().label_party(), &Shares::new(vec![share], 64))?;
        Ok(sum.map(|sum| self.real(sum[0], scale * scale)))
    }

    fn column_scale(self) -> f64 {
        2f64.powi(self.room.min(MAX_COLUMN_BITS) as i32)
    }

    fn shape_at(self, scale: f64, rows: usize, columns: usize) -> Shape {
        // Rounding adds at most a half to each entry.
        let norm = (scale + 1.0) * (self.all_rows as f64).sqrt();
        Shape { rows, encrypted: Operand::SHARES, plain: Operand { columns, norm } }
    }

    fn real(self, sum: i64, scale: f64) -> f64 {
        sum as f64 / (scale * 2f64.powi(self.residual_bits as i32))
    }
}

//! The public sizes and bounds of a product.

/// The public sizes of one product, which both parties work out alike.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub rows: usize,
    pub encrypted: Operand,
    pub plain: Operand,
}

/// The public size of one side of a product.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub columns: usize,
    /// A bound on the Euclidean norm of each column.
    pub norm: f64,
}

impl Operand {
    /// One column of shares modulo 2^64. They have no bound, and their sums are taken modulo 2^64 too.
    pub const SHARES: Self = Self { columns: 1, norm: f64::INFINITY };
}

impl Shape {
    /// Returns the number of sums.
    pub fn outputs(&self) -> usize {
        self.encrypted.columns * self.plain.columns
    }

    /// Returns the bits that bound the magnitude of every sum, by the Cauchy–Schwarz inequality.
    pub(super) fn sum_bits(&self) -> u32 {
        let of_words = 2f64.powi(63) * (self.rows as f64).sqrt();
        (self.encrypted.norm.min(of_words).max(1.0) * self.plain.norm.max(1.0)).log2() as u32 + 1
    }

    /// Returns whether every sum fits a word, or is meant to wrap.
    pub(super) fn fits_words(&self) -> bool {
        self.encrypted.norm.is_infinite() || self.sum_bits() < 64
    }
}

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

impl Shape {
    /// Returns the number of sums.
    pub fn outputs(&self) -> usize {
        self.encrypted.columns * self.plain.columns
    }

    /// Returns the bits that bound the magnitude of every sum, by the Cauchy–Schwarz inequality.
    pub(super) fn sum_bits(&self) -> u32 {
        (self.encrypted.norm.max(1.0) * self.plain.norm.max(1.0)).log2() as u32 + 1
    }
}

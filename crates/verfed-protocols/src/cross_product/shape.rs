//! The public sizes and bounds of a product.

/// The public sizes of one product, which both parties work out alike.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub rows: usize,
    pub encrypted: Operand,
    pub plain: Operand,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub columns: usize,
    /// No column has a larger Euclidean norm.
    pub norm: f64,
}

impl Shape {
    pub fn outputs(&self) -> usize {
        self.encrypted.columns * self.plain.columns
    }

    /// Every sum is smaller than 2 to this power, by the Cauchy–Schwarz inequality.
    pub(super) fn sum_bits(&self) -> u32 {
        (self.encrypted.norm.max(1.0) * self.plain.norm.max(1.0)).log2() as u32 + 1
    }
}

//! Zero-concentrated differential privacy, in which Gaussian noise is accounted.
//!
//! The conversion to (ε, δ) is Corollary 13 of Canonne, Kamath and Steinke (NeurIPS 2020).

/// A budget ρ, with the δ at which it is stated as an ε.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Concentrated {
    pub rho: f64,
    pub delta: f64,
}

impl Concentrated {
    /// Finds the largest ρ that is within (ε, δ).
    pub fn within(epsilon: f64, delta: f64) -> Self {
        Self { rho: last(0.0, epsilon, |rho| Self { rho, delta }.epsilon() <= epsilon), delta }
    }

    /// Returns the ε that it gives at its δ. Every order of Rényi divergence gives a bound, and this is the
    /// least.
    pub fn epsilon(self) -> f64 {
        let Self { rho, delta } = self;
        let order = last(1.0, 1e12, |order| rho * (order - 1.0).powi(2) + (order * delta).ln() <= 0.0);
        (order * rho - (order * delta).ln() / (order - 1.0) + (-1.0 / order).ln_1p()).max(0.0)
    }

    /// Returns the budget of both draws together, at the smaller δ.
    pub fn and(self, other: Self) -> Self {
        Self { rho: self.rho + other.rho, delta: self.delta.min(other.delta) }
    }

    /// Returns the standard deviation of the noise that spends it, on a vector of this L2 sensitivity.
    pub fn deviation(self, sensitivity: f64) -> f64 {
        sensitivity / (2.0 * self.rho).sqrt()
    }
}

/// Finds by bisection the largest number for which `holds` is true.
fn last(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..90 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conversion_matches_a_numerical_minimum_over_the_orders() {
        // From SciPy's bounded minimiser.
        for (rho, delta, epsilon) in
            [(0.01, 1e-6, 0.621_692_654_6), (0.5, 1e-6, 5.221_534_444_5), (1e-4, 1e-9, 0.074_362_793_1)]
        {
            assert!((Concentrated { rho, delta }.epsilon() - epsilon).abs() < 1e-8);
            assert!((Concentrated::within(epsilon, delta).rho / rho - 1.0).abs() < 1e-7);
        }
    }
}

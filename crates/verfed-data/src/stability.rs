//! The stability index: how far a distribution over bins has moved since training.

/// The usual edges between stable, shifting and shifted.
pub const BANDS: [f64; 2] = [0.10, 0.25];

/// One feature, or the score, then and now.
pub struct Stability {
    pub name: String,
    pub bin_names: Vec<String>,
    /// The rows in each bin.
    pub sizes: [Vec<usize>; 2],
}

/// The largest index of a partner's features, as the label party is told it.
pub struct PartnerIndex {
    pub party: String,
    pub index: f64,
}

pub fn band(index: f64) -> &'static str {
    ["stable", "shifting", "shifted"][BANDS.partition_point(|&edge| edge <= index)]
}

impl PartnerIndex {
    /// What stands for it in a table of features.
    pub fn name(&self) -> String {
        format!("{}.(largest)", self.party)
    }
}

impl Stability {
    /// `Σ (now − then)·ln(now/then)` over the bins' shares. A bin that is empty on one side counts
    /// as half a row of the larger sample there, which keeps the index finite.
    pub fn index(&self) -> f64 {
        let least =
            0.5 / self.sizes.iter().map(|sizes| sizes.iter().sum::<usize>()).fold(1, usize::max) as f64;
        let [then, now] = self.shares();
        then.iter()
            .zip(now)
            .map(|(then, now)| (then.max(least), now.max(least)))
            .map(|(then, now)| (now - then) * (now / then).ln())
            .sum()
    }

    pub fn shares(&self) -> [Vec<f64>; 2] {
        self.sizes.each_ref().map(|sizes| {
            let total = sizes.iter().sum::<usize>().max(1) as f64;
            sizes.iter().map(|&size| size as f64 / total).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_formula_and_stays_finite_for_a_new_bin() {
        let moved = |then: &[usize], now: &[usize]| Stability {
            name: String::new(),
            bin_names: Vec::new(),
            sizes: [then.into(), now.into()],
        };
        // 0.2·ln 1.4 + 0.2·ln(5/3).
        let shifting = moved(&[500, 500, 0], &[70, 30, 0]);
        assert!((shifting.index() - 0.169_459_572).abs() < 1e-9 && band(shifting.index()) == "shifting");
        assert_eq!(moved(&[5, 5, 0], &[50, 50, 0]).index(), 0.0);
        assert!(moved(&[500, 500, 0], &[40, 40, 20]).index().is_finite());
    }
}

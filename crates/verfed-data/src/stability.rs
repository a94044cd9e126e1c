//! The stability index: how far a distribution over bins has moved since training.

/// The usual edges between stable, shifting and shifted.
pub const BANDS: [f64; 2] = [0.10, 0.25];

/// The distribution of one feature, or of the score, in training and in later rows.
pub struct Stability {
    pub name: String,
    pub bin_names: Vec<String>,
    /// The rows in each bin: in training, and later.
    pub sizes: [Vec<usize>; 2],
}

/// The largest index of a partner's features, as the label party is told it.
pub struct PartnerIndex {
    pub party: String,
    pub index: f64,
}

/// Names the band that a stability index is in.
pub fn band(index: f64) -> &'static str {
    ["stable", "shifting", "shifted"][BANDS.partition_point(|&edge| edge <= index)]
}

impl PartnerIndex {
    /// Returns the name that stands for it in a table of features.
    pub fn name(&self) -> String {
        format!("{}.(largest)", self.party)
    }
}

impl Stability {
    /// Computes `Σ (later − trained)·ln(later/trained)` over the bins' shares. A bin that is empty on one
    /// side counts as half a row of the larger sample there, which keeps the index finite.
    pub fn index(&self) -> f64 {
        let least =
            0.5 / self.sizes.iter().map(|sizes| sizes.iter().sum::<usize>()).fold(1, usize::max) as f64;
        let [trained, later] = self.shares();
        trained
            .iter()
            .zip(later)
            .map(|(trained, later)| (trained.max(least), later.max(least)))
            .map(|(trained, later)| (later - trained) * (later / trained).ln())
            .sum()
    }

    /// Returns each bin's share of the rows: in training, and later.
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
        let stability = |trained: &[usize], later: &[usize]| Stability {
            name: String::new(),
            bin_names: Vec::new(),
            sizes: [trained.into(), later.into()],
        };
        // 0.2·ln 1.4 + 0.2·ln(5/3).
        let shifting = stability(&[500, 500, 0], &[70, 30, 0]);
        assert!((shifting.index() - 0.169_459_572).abs() < 1e-9 && band(shifting.index()) == "shifting");
        assert_eq!(stability(&[5, 5, 0], &[50, 50, 0]).index(), 0.0);
        assert!(stability(&[500, 500, 0], &[40, 40, 20]).index().is_finite());
    }
}

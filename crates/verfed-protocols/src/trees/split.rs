//! The best split of one node on one column, from its histogram. The gain is XGBoost's.

use super::feature::Layout;
use super::gradients::Gradients;
use super::settings::Settings;

/// The least gain of a split. A smaller one is rounding error.
const LEAST_GAIN: f64 = 1e-6;

/// Finds the best splits and the leaves' values for one tree's gradients.
pub(super) struct SplitFinder<'a> {
    gradients: &'a Gradients,
    settings: &'a Settings,
    l2: f64,
}

/// The best split on one column.
pub(super) struct Choice {
    pub gain: f64,
    /// Whether each slot goes left.
    pub left: Vec<bool>,
}

impl<'a> SplitFinder<'a> {
    pub fn new(settings: &'a Settings, gradients: &'a Gradients) -> Self {
        Self { gradients, settings, l2: settings.l2.max(1e-12) }
    }

    /// Computes the value of a leaf with these sampled rows. Before the learning rate, its magnitude is at
    /// most `largest`.
    pub fn value(&self, places: impl Iterator<Item = u32>, largest: f64) -> f64 {
        let rows = places.map(|place| self.gradients.exact[place as usize]);
        let [gradient, curvature] = rows.fold([0.0; 2], |sum, row| [sum[0] + row[0], sum[1] + row[1]]);
        let largest = largest * self.settings.learning_rate;
        (-self.settings.learning_rate * gradient / (curvature + self.l2)).clamp(-largest, largest)
    }

    /// Finds the best split, if any gains enough. Ordered slots are cut at a threshold. The others (levels,
    /// special and missing values) are ranked by the step that each would take, and the left side gets either
    /// end of that ranking.
    pub fn best(&self, histogram: &[i64], Layout { slots, ordered }: Layout) -> Option<Choice> {
        let sum = |slots: &[usize]| total(slots.iter().map(|&slot| &histogram[slot]));
        let step = |slot: &usize| {
            let [gradient, curvature] = self.gradients.unpack(histogram[*slot]);
            gradient / (curvature + self.l2)
        };
        let mut free: Vec<_> = (ordered..slots).filter(|&slot| histogram[slot] != 0).collect();
        free.sort_by(|a, b| step(a).total_cmp(&step(b)));
        let ends = (0..=free.len()).map(|end| &free[..end]);
        let ends = ends.chain((1..free.len()).filter(|_| ordered > 0).map(|start| &free[start..]));
        let ends: Vec<_> = ends.map(|end| (end, sum(end))).collect();

        let (all, mut below, mut best) = (total(histogram), 0i64, None);
        let (whole, mut to_beat) = (self.structure_score(all)?, self.settings.min_gain.max(LEAST_GAIN));
        for cut in (0..=ordered).filter(|&cut| cut == 0 || histogram[cut - 1] != 0) {
            below = below.wrapping_add(cut.checked_sub(1).map_or(0, |slot| histogram[slot]));
            for &(end, free_sum) in &ends {
                let left = below.wrapping_add(free_sum);
                let sides = self.structure_score(left).zip(self.structure_score(all.wrapping_sub(left)));
                if let Some(gain) =
                    sides.map(|(left, right)| left + right - whole).filter(|&gain| gain > to_beat)
                {
                    (to_beat, best) = (gain, Some((cut, end, left)));
                }
            }
        }
        let (cut, end, left) = best?;
        // A value that no row here has goes with the heavier side.
        let heavier = 2.0 * self.gradients.unpack(left)[1] > self.gradients.unpack(all)[1];
        let side = |slot| {
            if slot < ordered { slot < cut } else { end.contains(&slot) || histogram[slot] == 0 && heavier }
        };
        // Among levels the left side would always be the riskier one. Their owner must not learn which that
        // is, so the first level always goes left.
        let mirrored = ordered == 0 && !side(0);
        Some(Choice { gain: to_beat, left: (0..slots).map(|slot| side(slot) != mirrored).collect() })
    }

    /// Computes `G²/(H + λ)` from a packed sum. Returns `None` for rows that are too light to be a leaf.
    fn structure_score(&self, sum: i64) -> Option<f64> {
        let [gradient, curvature] = self.gradients.unpack(sum);
        (curvature > 0.0 && curvature >= self.settings.min_child_weight)
            .then(|| gradient * gradient / (curvature + self.l2))
    }
}

/// Adds up packed sums. It wraps, since a partner's sums may be anything.
pub(super) fn total<'a>(sums: impl IntoIterator<Item = &'a i64>) -> i64 {
    sums.into_iter().fold(0, |total, sum| total.wrapping_add(*sum))
}

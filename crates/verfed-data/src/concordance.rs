//! Harrell's concordance and the Kaplan–Meier curve, for rows that have a time and may be censored.

use crate::target::Target;

/// Computes the share of comparable pairs in which the higher risk has the earlier event, and each row's
/// influence on it. A row is comparable with one that outlasts its event, and tied risks count half. Returns
/// `None` if no pair is.
pub fn concordance(risks: &[f64], target: &Target) -> Option<(f64, Vec<f64>)> {
    let (times, events) = (target.times.as_ref()?, target.classes());
    let mut order = Vec::from_iter(0..risks.len());
    // A row that is censored at the time of an event has outlasted it.
    order.sort_by(|&a, &b| times[a].total_cmp(&times[b]).then(events[b].cmp(&events[a])));
    let groups: Vec<_> = order.chunk_by(|&a, &b| times[a] == times[b] && events[a] == events[b]).collect();
    let mut sorted = risks.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |row: usize| sorted.partition_point(|&other| other < risks[row]);

    // The weight of each row's concordant pairs, and of all its pairs.
    let mut pairs = vec![[0.0; 2]; risks.len()];
    let (mut earlier, mut later) = (RankSums::new(risks.len()), RankSums::new(risks.len()));
    for &group in &groups {
        for &row in group {
            pairs[row] = [earlier.total() - earlier.below(rank(row)), earlier.total()];
        }
        for &row in group.iter().filter(|&&row| events[row]) {
            earlier.add(rank(row), target.weight(row));
        }
    }
    for &group in groups.iter().rev() {
        for &row in group.iter().filter(|&&row| events[row]) {
            pairs[row] = [pairs[row][0] + later.below(rank(row)), pairs[row][1] + later.total()];
        }
        for &row in group {
            later.add(rank(row), target.weight(row));
        }
    }
    let [concordant, all] =
        [0, 1].map(|field| (0..pairs.len()).map(|row| target.weight(row) * pairs[row][field]).sum::<f64>());
    let index = concordant / all;
    let influence = |row: usize| 2.0 * target.weight(row) * (pairs[row][0] - index * pairs[row][1]) / all;
    (all > 0.0).then(|| (index, (0..pairs.len()).map(influence).collect()))
}

/// Computes the corners of the curve of the share that has had no event.
pub fn kaplan_meier(target: &Target) -> Vec<(f64, f64)> {
    let times = target.times.as_deref().unwrap_or_default();
    let mut order = Vec::from_iter(0..times.len());
    order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    let (mut at_risk, mut share) = (order.iter().map(|&row| target.weight(row)).sum::<f64>(), 1.0);
    let mut curve = vec![(0.0, share)];
    for tied in order.chunk_by(|&a, &b| times[a] == times[b]) {
        curve.push((times[tied[0]], share));
        share *= 1.0
            - (tied.iter().map(|&row| target.weight(row) * target.value(row)).sum::<f64>() / at_risk)
                .min(1.0);
        curve.push((times[tied[0]], share));
        at_risk -= tied.iter().map(|&row| target.weight(row)).sum::<f64>();
    }
    curve
}

/// A Fenwick tree of weights by rank.
struct RankSums(Vec<f64>);

impl RankSums {
    fn new(ranks: usize) -> Self {
        Self(vec![0.0; ranks])
    }

    fn add(&mut self, mut rank: usize, weight: f64) {
        while rank < self.0.len() {
            self.0[rank] += weight;
            rank |= rank + 1;
        }
    }

    /// Returns the weight below a rank, and half of that at it.
    fn below(&self, rank: usize) -> f64 {
        (self.before(rank) + self.before(rank + 1)) / 2.0
    }

    fn total(&self) -> f64 {
        self.before(self.0.len())
    }

    fn before(&self, mut end: usize) -> f64 {
        let mut sum = 0.0;
        while end > 0 {
            sum += self.0[end - 1];
            end &= end - 1;
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use verfed_testing::seeded;

    use super::*;

    #[test]
    fn the_curve_falls_by_each_event_among_those_at_risk() {
        let target = Target {
            times: Some(vec![1.0, 2.0, 2.0, 3.0]),
            ..Target::binary(vec![true, false, true, false])
        };
        let corners: Vec<_> = kaplan_meier(&target)
            .into_iter()
            .step_by(2)
            .map(|(time, share)| format!("{time} {share:.3}"))
            .collect();
        assert_eq!(corners, ["0 1.000", "1 0.750", "2 0.500", "3 0.500"]);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn concordance_is_the_count_over_all_pairs(rows in vec((0..5u8, 0..6u8, any::<bool>(), 1..4u8), 0..40)) {
            let (mut concordant, mut all) = (0.0, 0.0);
            for (a, b) in rows.iter().flat_map(|a| rows.iter().map(move |b| (a, b))) {
                if a.2 && (a.1 < b.1 || a.1 == b.1 && !b.2) {
                    let weight = f64::from(a.3 * b.3);
                    concordant += weight * (f64::from(a.0 > b.0) + f64::from(a.0 == b.0) / 2.0);
                    all += weight;
                }
            }
            let target = Target {
                times: Some(rows.iter().map(|row| row.1.into()).collect()),
                weights: Some(rows.iter().map(|row| row.3.into()).collect()),
                ..Target::binary(rows.iter().map(|row| row.2).collect())
            };
            let got = concordance(&Vec::from_iter(rows.iter().map(|row| f64::from(row.0))), &target);
            prop_assert_eq!(got.map(|got| got.0), (all > 0.0).then(|| concordant / all));
        }
    }
}

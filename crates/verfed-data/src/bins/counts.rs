//! Counts of labels by bin, and the weight of evidence that they give.

use verfed_core::Epsilon;

/// The fewest rows of a bin with its own WOE, which tells the bin's owner the count of its positives.
pub(super) const MIN_DISCLOSED_ROWS: f64 = 20.0;
/// The fewest rows of each class in a bin that is not nearly pure.
const MIN_OF_A_CLASS: f64 = 3.0;
/// The rows from which a nearly pure bin has its value capped, since pooling would spoil its neighbour's.
const MIN_CAPPED_ROWS: f64 = 50.0;

/// Each bin's rows and positives. Counts of flipped labels are de-biased, and so not whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BinCounts {
    pub rows: Vec<f64>,
    /// Each bin's positives. Estimates may lie outside `0..=rows`, so that they stay unbiased when bins
    /// merge.
    pub positives: Vec<f64>,
}

impl BinCounts {
    /// Takes each bin's rows and positives, and de-biases the positives if labels were `flipped` at some ε.
    pub fn new(rows: &[i64], positives: &[i64], flipped: Option<Epsilon>) -> Self {
        let (flip, signal) = flipped.map_or((0.0, 1.0), |epsilon| (epsilon.flip_rate(), epsilon.signal()));
        let positives =
            rows.iter().zip(positives).map(|(&rows, &seen)| (seen as f64 - flip * rows as f64) / signal);
        Self { rows: rows.iter().map(|&rows| rows as f64).collect(), positives: positives.collect() }
    }

    /// Adds up the negatives and the positives of some bins.
    pub fn classes(&self, bins: impl IntoIterator<Item = usize>) -> Classes {
        let (rows, positives) = bins
            .into_iter()
            .fold((0.0, 0.0), |sum, bin| (sum.0 + self.rows[bin], sum.1 + self.positives[bin]));
        bounded(rows, positives)
    }

    /// Computes each bin's WOE, `ln(share of positives / share of negatives)`, and its part of the
    /// information value.
    pub fn woe_and_iv(&self) -> Vec<(f64, f64)> {
        let totals = self.totals();
        (0..self.rows.len()).map(|bin| woe_and_iv(self.classes([bin]), totals)).collect()
    }

    pub fn information_value(&self) -> f64 {
        self.woe_and_iv().iter().map(|(_, value)| value).sum()
    }

    /// Adds the counts of each ordinary bin `i` into bin `targets[i]`.
    pub fn merged(&self, targets: &[u8]) -> Self {
        let ordinary = targets.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let merge = |counts: &[f64]| {
            let mut merged = vec![0.0; ordinary];
            for (&target, count) in targets.iter().zip(counts) {
                merged[usize::from(target)] += count;
            }
            [&merged, &counts[targets.len()..]].concat()
        };
        Self { rows: merge(&self.rows), positives: merge(&self.positives) }
    }

    /// Computes each bin's WOE from the [guarded pools](Self::guarded_pools).
    pub fn guarded_woe(&self, ranges: usize) -> Vec<f64> {
        let mut woe = vec![0.0; self.rows.len()];
        for (pool, (value, _)) in self.guarded_pools(ranges) {
            for bin in pool {
                woe[bin] = value;
            }
        }
        woe
    }

    /// Computes the information value from the same pools, since the exact one would undo them.
    pub fn guarded_information_value(&self, ranges: usize) -> f64 {
        self.guarded_pools(ranges).iter().map(|(_, (_, value))| value).sum()
    }

    /// Pools every bin that is not [`disclosed`] with another, and gives each pool's WOE and IV. Blanking a
    /// bin's value would not do: its owner could subtract the other bins from the total. The first `ranges`
    /// bins are in order, and pool with a neighbour.
    fn guarded_pools(&self, ranges: usize) -> Vec<(Vec<usize>, (f64, f64))> {
        let mut pools: Vec<_> =
            (0..self.rows.len()).filter(|&bin| self.rows[bin] > 0.0).map(|bin| vec![bin]).collect();
        let classes = |pool: &[usize]| self.classes(pool.iter().copied());
        let size = |pool: &[usize]| classes(pool).iter().sum::<f64>();
        let rate = |pool: &[usize]| rate(classes(pool));
        let shown = |pool: &Vec<usize>| disclosed(classes(pool), self.totals());
        let exposed = |pool: &Vec<usize>| shown(pool).is_none();
        while let Some(index) = pools.iter().position(exposed).filter(|_| pools.len() > 1) {
            let pool = pools.remove(index);
            let neighbour =
                Some(index.saturating_sub(1)).filter(|&other| pool[0] < ranges && pools[other][0] < ranges);
            // Where a small bin goes must not depend on its labels.
            let distance = |other: &[usize]| {
                if size(&pool) < MIN_DISCLOSED_ROWS {
                    -size(other)
                } else {
                    (rate(other) - rate(&pool)).abs()
                }
            };
            let nearest =
                (0..pools.len()).min_by(|&a, &b| distance(&pools[a]).total_cmp(&distance(&pools[b])));
            pools[neighbour.or(nearest).expect("another pool is left")].extend(pool);
        }
        // The totals are those of the capped counts, or subtraction would undo a cap.
        let counts: Vec<_> = pools.iter().filter_map(shown).collect();
        let totals = [0, 1].map(|class| counts.iter().map(|counts| counts[class]).sum());
        pools.into_iter().zip(counts).map(|(pool, counts)| (pool, woe_and_iv(counts, totals))).collect()
    }

    /// Checks that stored counts have rows and positives for the same bins.
    pub fn is_sound(&self) -> bool {
        self.rows.len() == self.positives.len()
    }

    pub(super) fn totals(&self) -> Classes {
        self.classes(0..self.rows.len()).map(|total| total.max(0.5))
    }

    /// Returns the running sums of rows and positives, from zero, over bins in this order.
    pub(super) fn cumulative(&self, order: &[usize]) -> Vec<(f64, f64)> {
        let mut sums = vec![(0.0, 0.0)];
        for (index, &bin) in order.iter().enumerate() {
            sums.push((sums[index].0 + self.rows[bin], sums[index].1 + self.positives[bin]));
        }
        sums
    }
}

/// Names the usual band that an information value is in.
pub fn strength(information_value: f64) -> &'static str {
    match information_value {
        ..0.02 => "none",
        ..0.1 => "weak",
        ..0.3 => "medium",
        ..=0.5 => "strong",
        _ => "suspicious",
    }
}

/// One bin's negatives and positives.
pub(super) type Classes = [f64; 2];

/// Returns the counts that a bin's owner may learn of it, or `None` if the bin cannot stand alone.
///
/// A large, nearly pure bin is shown with the least number of its rarer class, as long as that leaves
/// it on its own side of the column's rate.
pub(super) fn disclosed(classes: Classes, totals: Classes) -> Option<Classes> {
    let rows = classes[0] + classes[1];
    if !is_nearly_pure(classes) {
        return (rows >= MIN_DISCLOSED_ROWS).then_some(classes);
    }
    let rarer = usize::from(classes[1] < classes[0]);
    let mut capped = [rows - MIN_OF_A_CLASS; 2];
    capped[rarer] = MIN_OF_A_CLASS;
    let keeps_its_side = MIN_OF_A_CLASS / rows < totals[rarer] / (totals[0] + totals[1]);
    (rows >= MIN_CAPPED_ROWS && keeps_its_side).then_some(capped)
}

pub(super) fn is_nearly_pure(classes: Classes) -> bool {
    classes.iter().any(|&class| class < MIN_OF_A_CLASS)
}

pub(super) fn rate([negatives, positives]: Classes) -> f64 {
    positives / (negatives + positives).max(f64::MIN_POSITIVE)
}

pub(super) fn bounded(rows: f64, positives: f64) -> Classes {
    let positives = positives.max(0.0).min(rows);
    [rows - positives, positives]
}

/// Computes one bin's WOE and its part of the information value. A bin of one class gets half a row more of
/// each, which keeps its WOE finite. An empty bin gives zeros.
pub(super) fn woe_and_iv(classes: Classes, totals: Classes) -> (f64, f64) {
    if classes == [0.0; 2] {
        return (0.0, 0.0);
    }
    let half = if classes.iter().any(|&class| class < 0.5) { 0.5 } else { 0.0 };
    let [negative, positive] = [0, 1].map(|class| (classes[class] + half) / totals[class]);
    let woe = (positive / negative).ln();
    (woe, (positive - negative) * woe)
}

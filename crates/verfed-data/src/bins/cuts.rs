//! Where to cut a numeric column, from its values alone.

use super::gap;

/// The most pre-bins of a numeric column. They are the small bins that merging starts from.
pub const MAX_PRE_BINS: usize = 100;
/// The fewest rows of a pre-bin. A count of labels among fewer is mostly noise, and whether it merges would
/// reveal something of those rows.
pub(super) const MIN_PRE_BIN_ROWS: usize = 20;
/// The rows that make a column's lowest or highest value common enough for a bin of its own in a tree.
const MIN_END_ROWS_IN_TREES: usize = 10;
/// The fewest bins at which the ends get their own. With fewer, they would leave too few for the rest.
const MIN_BINS_FOR_ENDS: usize = 8;

/// Finds the cuts for at most `count` bins of about equal size.
pub fn quantile_cuts(values: Vec<f64>, count: usize) -> Vec<f64> {
    Distinct::new(values).quantile_cuts(count)
}

/// A column's distinct values in rising order, each with its number of rows.
pub(super) struct Distinct {
    values: Vec<(f64, usize)>,
    rows: usize,
}

impl Distinct {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        // Values that differ only by rounding, such as 0.1 + 0.2 and 0.3, count as equal.
        let are_equal =
            |a: &f64, b: &f64| a == b || b - a <= 1e-14 * b.abs() && (a.fract(), b.fract()) != (0.0, 0.0);
        let distinct = values.chunk_by(are_equal).map(|run| (run[0], run.len())).collect();
        Self { values: distinct, rows: values.len() }
    }

    pub fn quantile_cuts(&self, count: usize) -> Vec<f64> {
        self.cuts(&self.quantiles(count))
    }

    pub fn tree_cuts(&self, count: usize) -> Vec<f64> {
        self.cuts(&self.with_common_ends(self.quantiles(count), MIN_END_ROWS_IN_TREES, count))
    }

    /// Finds the cuts for the many small bins that merging starts from.
    pub fn pre_bin_cuts(&self) -> Vec<f64> {
        let quantiles = self.quantiles((self.rows / MIN_PRE_BIN_ROWS).clamp(1, MAX_PRE_BINS));
        self.cuts(&without_small_bins(self.with_common_ends(quantiles, MIN_PRE_BIN_ROWS, MAX_PRE_BINS)))
    }

    /// Finds cuts at equal widths. One that falls on a fractional value moves a little way below it.
    pub fn width_cuts(&self, count: usize) -> Vec<f64> {
        let [(low, _), .., (high, _)] = self.values[..] else { return Vec::new() };
        let width = high / count as f64 - low / count as f64;
        let clear = |cut: f64| {
            let margin = (gap::FLOAT_ERROR * low.abs().max(high.abs())).min(width / 100.0);
            let next = self.values.partition_point(|value| value.0 < cut - margin);
            let value = self.values[next].0;
            if next == 0 || value > cut + margin || cut.fract() == 0.0 && value == cut {
                return cut;
            }
            gap::cut_between(self.values[next - 1].0.max(value - width / 10.0), value, None)
        };
        let even = (1..count).map(|bin| low + width * bin as f64).filter(|&cut| low < cut && cut <= high);
        let mut cuts: Vec<_> = even.map(clear).collect();
        cuts.dedup();
        cuts
    }

    /// Places a cut in the gap before each bin but the first.
    fn cuts(&self, bins: &[Bin]) -> Vec<f64> {
        let decimals = gap::decimals(self.values.iter().map(|value| value.0));
        let cut =
            |bin: &Bin| gap::cut_between(self.values[bin.first - 1].0, self.values[bin.first].0, decimals);
        bins.iter().skip(1).map(cut).collect()
    }

    /// Divides the values into at most `count` bins of about equal size.
    ///
    /// A value that fills a bin by itself gets one, and the other values share out the remaining bins.
    /// Plain quantiles would spend most of theirs on it.
    fn quantiles(&self, count: usize) -> Vec<Bin> {
        let mut size = self.rows as f64 / count as f64;
        loop {
            let heavy = self.values.iter().filter(|value| value.1 as f64 >= size);
            let (bins, rows) = heavy.fold((0, 0), |(bins, rows), value| (bins + 1, rows + value.1));
            let shared = (self.rows - rows) as f64 / count.saturating_sub(bins).max(1) as f64;
            if shared >= size || rows == self.rows {
                break;
            }
            size = shared;
        }

        let (mut bins, mut light_rows, mut last_slot) = (Vec::<Bin>::new(), 0.0, None);
        for (first, &(_, rows)) in self.values.iter().enumerate() {
            let slot = ((rows as f64) < size).then(|| ((light_rows + rows as f64 / 2.0) / size) as usize);
            match bins.last_mut() {
                Some(bin) if slot.is_some() && slot == last_slot => bin.rows += rows,
                _ => bins.push(Bin { first, rows }),
            }
            light_rows += slot.map_or(0.0, |_| rows as f64);
            last_slot = slot;
        }
        // A heavy value splits the bin that it falls in, which can make a few too many.
        join_smallest(&mut bins, count, [false; 2]);
        bins
    }

    /// Gives the lowest and the highest value a bin each, if it has `min_rows`. Such a value is often
    /// a code or a limit, whose rows are unlike their neighbours.
    fn with_common_ends(&self, mut bins: Vec<Bin>, min_rows: usize, count: usize) -> Vec<Bin> {
        let [(_, lowest), .., (_, highest)] = self.values[..] else { return bins };
        let common = [lowest, highest].map(|rows| rows >= min_rows && count >= MIN_BINS_FOR_ENDS);
        if common[0] && bins[0].rows > lowest {
            bins[0] = Bin { first: 1, rows: bins[0].rows - lowest };
            bins.insert(0, Bin { first: 0, rows: lowest });
        }
        if let Some(last) = bins.last_mut().filter(|last| common[1] && last.rows > highest) {
            last.rows -= highest;
            bins.push(Bin { first: self.values.len() - 1, rows: highest });
        }
        join_smallest(&mut bins, count, common);
        bins
    }
}

/// A run of distinct values.
#[derive(Clone, Copy)]
struct Bin {
    /// The index of its first value.
    first: usize,
    rows: usize,
}

/// Joins the smallest neighbours until there are `count` bins. `spared` is for the first bin and the last.
fn join_smallest(bins: &mut Vec<Bin>, count: usize, spared: [bool; 2]) {
    while bins.len() > count {
        let pairs = 1 + usize::from(spared[0])..bins.len() - usize::from(spared[1]);
        let Some(joined) = pairs.min_by_key(|&bin| bins[bin - 1].rows + bins[bin].rows) else { return };
        bins[joined - 1].rows += bins.remove(joined).rows;
    }
}

/// Joins each small bin to the next, or the last to the one before. Values between two heavy ones can make a
/// bin of a row or two.
fn without_small_bins(bins: Vec<Bin>) -> Vec<Bin> {
    let (mut kept, mut left) = (Vec::<Bin>::new(), bins.iter().map(|bin| bin.rows).sum::<usize>());
    for bin in bins {
        match kept.last_mut() {
            Some(open) if open.rows.min(left) < MIN_PRE_BIN_ROWS => open.rows += bin.rows,
            _ => kept.push(bin),
        }
        left -= bin.rows;
    }
    kept
}

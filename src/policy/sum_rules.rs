//! The rules that say when exact sums over the training rows come close to determining the rows.
//!
//! A sum is an equation. Linear programming solves for discrete unknowns with one equation for every few bits
//! that they hold, and gets part of the way with fewer. So each rule compares sums with bits or with rows.

use faer::{ColRef, Mat};
use verfed_core::format::{count, grouped};
use verfed_data::target::{Outcomes, Target};

use super::guard::Exposure;
use crate::job::Risk;

/// The fewest rows that a class needs. Counts of fewer come close to naming each row's bins.
pub const MIN_CLASS_ROWS: usize = 20;

/// The fewest bits that the labels need. Sums are exact, so fewer can be searched through, however few the
/// sums.
pub(super) const MIN_LABEL_BITS: f64 = 100.0;
/// The fewest training rows, for the same reason.
const MIN_ROWS: usize = 100;

/// The bits that the labels need for each column's sum.
const LABEL_BITS_A_COLUMN: f64 = 11.0;
/// The bits that they need for each bin. A bin's count is a small whole number, and tells less than a sum of
/// real values.
const LABEL_BITS_A_BIN: f64 = 3.0;

/// The rows needed for each sum of one pass. Its inverse is the share of the variance of the others' parts
/// that the pass gives.
const ROWS_A_SUM_IN_ONE_PASS: usize = 10;
/// The rows needed for each sum over all passes. The share of a party's columns that is recovered grows as
/// sums / (rows · dimension^¾).
const ROWS_A_SUM_IN_ALL: f64 = 8.5;
const DIMENSION_POWER: f64 = 0.75;
/// The bits that the columns need for each sum. Columns of few values, such as flags, are recovered sooner.
const COLUMN_BITS_A_SUM: f64 = 16.0;
/// The factor by which label privacy raises the capacity. A flipped label shifts its row's terms, which blurs
/// the label party's columns.
const CAPACITY_FACTOR_UNDER_LABEL_PRIVACY: usize = 2;
/// The most rows that count towards a table's entropy and dimension. More only raise them.
const SAMPLE_ROWS: usize = 1000;

const REMEDIES_FOR_LABELS: &str = "Add rows, use fewer columns, set `label_epsilon`";

/// The rows of each class.
#[derive(Clone, Copy)]
pub struct Classes(pub [usize; 2]);

/// How much there is to find out about a party's encoded columns.
#[derive(Clone, Copy)]
pub struct Unknowns {
    rows: usize,
    /// The most sums, over all passes, that leave them safe, or `None` if there are no columns.
    capacity: Option<usize>,
}

impl Classes {
    pub fn of<'a>(labels: impl IntoIterator<Item = &'a bool>) -> Self {
        let mut sizes = [0; 2];
        for &label in labels {
            sizes[usize::from(label)] += 1;
        }
        Self(sizes)
    }

    /// Counts the rarest class and the rest, unless the labels are numbers.
    pub fn of_target(target: &Target) -> Option<Self> {
        let rarest = match &target.outcomes {
            Outcomes::Binary(classes) => return Some(Self::of(classes)),
            Outcomes::Classes { names, codes } => (0..names.len())
                .map(|class| codes.iter().filter(|&&code| usize::from(code) == class).count())
                .min()?,
            Outcomes::Numbers(_) => return None,
        };
        Some(Self([target.rows() - rarest, rarest]))
    }

    /// Counts only one in `2^design_effect_bits` rows.
    pub fn thinned(self, design_effect_bits: u32) -> Self {
        Self(self.0.map(|rows| rows >> design_effect_bits))
    }

    /// Returns the size of the rarer class.
    pub fn rarer(self) -> usize {
        self.0[0].min(self.0[1])
    }

    /// Scales the classes to so many rows, in the same shares.
    pub fn scaled_to(self, rows: usize) -> Self {
        let positives = (self.0[1] * rows).div_ceil((self.0[0] + self.0[1]).max(1));
        Self([rows - positives, positives])
    }

    fn describe(self) -> String {
        format!(
            "{}, {} of them of the rarer class",
            count(self.0[0] + self.0[1], "training row"),
            grouped(self.rarer())
        )
    }
}

impl Unknowns {
    /// Describes columns of which only the number of rows is guarded.
    pub fn of_rows(rows: usize, width: usize) -> Self {
        Self { rows, capacity: (width > 0).then_some(usize::MAX) }
    }

    /// Measures so many columns by their entropy and their dimension, given the `value` at a row and a
    /// column.
    pub fn of(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let sample = Mat::from_fn(rows.min(SAMPLE_ROWS), width, value);
        let by_bits = rows as f64 * sample.col_iter().map(bits_a_row).sum::<f64>() / COLUMN_BITS_A_SUM;
        let by_dimension = rows.saturating_sub(MIN_ROWS) as f64 * dimension(sample).powf(DIMENSION_POWER)
            / ROWS_A_SUM_IN_ALL;
        Self { rows, capacity: (width > 0).then_some(by_dimension.min(by_bits) as usize) }
    }

    /// Counts only one in `2^design_effect_bits` rows.
    pub fn thinned(self, design_effect_bits: u32) -> Self {
        Self {
            rows: self.rows >> design_effect_bits,
            capacity: self.capacity.map(|capacity| capacity >> design_effect_bits),
        }
    }

    /// Raises the capacity, for the label party's columns under label privacy.
    pub fn under_label_privacy(self) -> Self {
        Self {
            capacity: self.capacity.map(|capacity| capacity * CAPACITY_FACTOR_UNDER_LABEL_PRIVACY),
            ..self
        }
    }
}

/// Finds the exposure if `learner` gets so many sums over the labels: some for its `columns`, and some for
/// its `bins`.
pub fn labels(learner: &str, classes: Classes, columns: usize, bins: usize) -> Option<Exposure> {
    let needed = MIN_LABEL_BITS + LABEL_BITS_A_COLUMN * columns as f64 + LABEL_BITS_A_BIN * bins as f64;
    (columns + bins > 0 && entropy(classes.0) < needed).then(|| Exposure {
        risk: Risk::LabelsFromSums,
        shown: format!(
            "{learner} would learn {} over {}, and could work out labels from them",
            count(columns + bins, "exact sum"),
            classes.describe()
        ),
        remedies: REMEDIES_FOR_LABELS.into(),
    })
}

/// Finds the exposure of the labels to any partner at all, before its columns are known.
pub fn labels_with_one_column(learner: &str, classes: Classes) -> Option<Exposure> {
    labels(learner, classes, 1, 0).map(|exposure| Exposure {
        shown: format!(
            "with {}, {learner} could work out labels from its sums, however few its columns",
            classes.describe()
        ),
        remedies: "Add rows of the rarer class".into(),
        ..exposure
    })
}

/// Finds the exposure of true labels when bins are counted, since which bins merge depends on where the rarer
/// rows are.
pub fn labels_in_bins(learner: &str, classes: Classes) -> Option<Exposure> {
    (classes.rarer() < MIN_CLASS_ROWS).then(|| Exposure {
        risk: Risk::LabelsFromSums,
        shown: format!(
            "with {}, {learner} could tell from its merged bins who those few are; \
             it takes {MIN_CLASS_ROWS} of each class",
            classes.describe()
        ),
        remedies: "Add rows, set `label_epsilon`".into(),
    })
}

/// Describes the exposure of a feature party's bins when a class is too small, which is all that the party is
/// told.
pub fn columns_in_bins(learner: &str) -> Exposure {
    Exposure {
        risk: Risk::ColumnsFromSums,
        shown: format!(
            "under {MIN_CLASS_ROWS} training rows have the rarer label, \
             so counts by bin would show {learner} those people's bins in each column"
        ),
        remedies: "Add rows".into(),
    }
}

/// Finds the exposure if `learner` gets `in_a_pass` sums over this party's columns at once, and has then had
/// `in_all`.
pub fn columns(learner: &str, unknowns: Unknowns, in_a_pass: usize, in_all: usize) -> Option<Exposure> {
    let (rows, capacity) = (unknowns.rows, unknowns.capacity.filter(|_| in_a_pass + in_all > 0)?);
    let too_few_rows = rows < MIN_ROWS.max(ROWS_A_SUM_IN_ONE_PASS * in_a_pass);
    let sums = if too_few_rows {
        format!("{} at a time", count(in_a_pass, "exact sum"))
    } else if in_all > capacity {
        format!("{}, with the next pass,", count(in_all, "exact sum"))
    } else {
        return None;
    };
    Some(Exposure {
        risk: Risk::ColumnsFromSums,
        shown: format!(
            "{learner} would learn {sums} over {}, and could work out this party's columns from them",
            count(rows, "training row")
        ),
        remedies: format!("Add rows, have {learner} use fewer columns"),
    })
}

/// Finds the exposure if `learner` gets so many sums over each of this party's `own` columns, because of
/// these `settings`.
pub fn correlations(learner: &str, own: &Mat<f64>, sums: usize, settings: &str) -> Option<Exposure> {
    let column = |index| Unknowns::of(own.nrows(), 1, |row, _| own[(row, index)]);
    let weakest = (0..own.ncols()).map(column).min_by_key(|unknowns| unknowns.capacity)?;
    columns(learner, weakest, sums, sums).map(|exposure| Exposure {
        shown: format!(
            "correlations would give {learner} {} over {} for each of this party's columns, \
             from which it could work one out",
            count(sums, "exact sum"),
            count(weakest.rows, "training row")
        ),
        remedies: format!("{}, leave {settings} unset", exposure.remedies),
        ..exposure
    })
}

fn bits_a_row(column: ColRef<f64>) -> f64 {
    let mut values: Vec<f64> = column.iter().copied().collect();
    values.sort_unstable_by(f64::total_cmp);
    entropy(values.chunk_by(|a, b| a == b).map(<[f64]>::len)) / values.len().max(1) as f64
}

/// Computes how many independent columns these amount to: the participation ratio of their correlations'
/// eigenvalues.
fn dimension(mut sample: Mat<f64>) -> f64 {
    for index in 0..sample.ncols() {
        let values = sample.col_as_slice_mut(index);
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let norm = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
        for value in values {
            *value = if norm > 1e-9 { (*value - mean) / norm } else { 0.0 };
        }
    }
    let trace = sample.squared_norm_l2();
    (trace * trace / (sample.transpose() * &sample).squared_norm_l2()).max(1.0)
}

/// Computes the bits that it takes to say which of these groups each row is in.
pub(super) fn entropy(sizes: impl IntoIterator<Item = usize> + Clone) -> f64 {
    let rows = sizes.clone().into_iter().sum::<usize>() as f64;
    sizes.into_iter().filter(|&size| size > 0).map(|size| size as f64 * (rows / size as f64).log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_constants_add_no_dimension() {
        let sign = |row: usize, bit: usize| if (row >> bit) & 1 == 0 { 1.0 } else { -3.0 };
        let is_near = |columns: Mat<f64>, expected: f64| (dimension(columns) - expected).abs() < 1e-9;
        assert!(is_near(Mat::from_fn(64, 3, sign), 3.0));
        assert!(is_near(Mat::from_fn(64, 3, |row, column| sign(row, 0) * column as f64), 1.0));
        // The eigenvalues are 2 and 1.
        assert!(is_near(Mat::from_fn(64, 3, |row, column| sign(row, column / 2)), 1.8));
    }
}

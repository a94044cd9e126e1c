//! Finding a column of the label party that only repeats its labels.

use verfed_data::table::Values;
use verfed_data::target::Outcomes;

use super::TrueLabels;

/// The most values of a column that counts as a copy of the labels. One with more is a predictor, however
/// well it separates the classes.
const MAX_COPY_VALUES: usize = 10;

impl TrueLabels {
    /// Returns whether a column of the same rows gives the labels away: it has the same numbers, each of its
    /// few values has one class, or it is missing for exactly one class. It takes 20 rows of each of two
    /// classes to tell.
    pub fn are_copied_by(&self, column: &Values) -> bool {
        if let Outcomes::Numbers(labels) = &self.target.outcomes {
            return matches!(column, Values::Numbers(numbers) if numbers == labels && labels.len() >= 20);
        }
        let (labels, classes) = (self.target.strata(), self.class_names().len());
        let determines_labels = |value: &dyn Fn(usize) -> Option<u64>| {
            let (mut seen, mut rows) = (Vec::new(), vec![0; classes.max(2)]);
            for (value, label) in
                labels.iter().enumerate().filter_map(|(row, &label)| Some((value(row)?, label)))
            {
                match seen.iter().find(|&&(known, _)| known == value) {
                    _ if seen.len() > MAX_COPY_VALUES.max(classes) => return false,
                    Some(&(_, other)) if other != label => return false,
                    Some(_) => {}
                    None => seen.push((value, label)),
                }
                rows[usize::from(label)] += 1;
            }
            rows.iter().filter(|&&rows| rows >= 20).count() >= 2
        };
        let value = |row: usize| match column {
            _ if column.is_missing(row) => None,
            Values::Numbers(numbers) => Some(numbers[row].to_bits()),
            Values::Categories { codes, .. } => Some(codes[row].into()),
        };
        determines_labels(&value) || determines_labels(&|row| Some(column.is_missing(row).into()))
    }
}

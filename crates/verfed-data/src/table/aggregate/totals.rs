//! The running totals of one column of transactions, for every id.

use super::Source;
use super::recipe::OTHER;
use crate::table::{Cell, Cells, Content, Values};

pub(super) enum Totals {
    Numbers(Vec<Summary>),
    /// Each counted level's rows, by id.
    Levels(Vec<Vec<u32>>),
}

/// The values of one id.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    count: u32,
    sum: f64,
    min: f64,
    max: f64,
}

impl Totals {
    pub fn new(source: &Source) -> Self {
        match source.schema.content {
            Content::Numbers(_) => Self::Numbers(Vec::new()),
            Content::Levels(_) => Self::Levels(vec![Vec::new(); source.levels.len()]),
        }
    }

    /// Adds a block's values. Each of `entries` is a place in `values`, and the one of the `ids` that it
    /// counts for.
    pub fn add(&mut self, source: &Source, values: &Values, entries: &[(usize, usize)], ids: usize) {
        match (self, values) {
            (Self::Numbers(summaries), Values::Numbers(numbers)) => {
                summaries.resize(ids, Summary { count: 0, sum: 0.0, min: f64::NAN, max: f64::NAN });
                for &(place, id) in entries.iter().filter(|entry| !numbers[entry.0].is_nan()) {
                    let (Summary { count, sum, min, max }, value) = (summaries[id], numbers[place]);
                    summaries[id] = Summary {
                        count: count + 1,
                        sum: sum + value,
                        min: min.min(value),
                        max: max.max(value),
                    };
                }
            }
            (Self::Levels(counts), Values::Categories { levels, codes }) => {
                for counts in counts.iter_mut() {
                    counts.resize(ids, 0);
                }
                let find = |name: &str| source.levels.iter().position(|level| level == name);
                let counted: Vec<_> =
                    levels.iter().map(|level| find(level).or_else(|| find(OTHER))).collect();
                for &(place, id) in entries {
                    if let Some(level) = counted[codes[place] as usize] {
                        counts[level][id] += 1;
                    }
                }
            }
            _ => unreachable!("a column is read as its source's kind"),
        }
    }

    /// Forgets the levels that no row in the window has.
    pub fn drop_unseen(&mut self, source: &mut Source) {
        if let Self::Levels(counts) = self {
            let all = source.levels.drain(..).zip(counts.drain(..));
            (source.levels, *counts) =
                all.filter(|(_, counts)| counts.iter().any(|&count| count > 0)).unzip();
        }
    }

    /// Makes the columns that [`Source::names`] names. An id without a value has the sum 0, and no mean.
    pub fn into_columns(self) -> Vec<Cells> {
        let statistics: [fn(&Summary) -> f64; 4] =
            [|of| of.sum, |of| of.sum / f64::from(of.count), |of| of.min, |of| of.max];
        match self {
            Self::Numbers(all) => statistics.map(|of| numbers(all.iter().map(of))).into(),
            Self::Levels(counts) => {
                counts.into_iter().map(|all| numbers(all.into_iter().map(f64::from))).collect()
            }
        }
    }
}

pub(super) fn numbers(values: impl Iterator<Item = f64>) -> Cells {
    let mut cells = Cells::default();
    for value in values {
        assert!(cells.push(Cell::Number(value)), "only text has a limit");
    }
    cells
}

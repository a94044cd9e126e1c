//! The encoding of a party's columns as the standardised matrix that a model is fitted on.
//!
//! Everything is fitted on the party's own training rows, and none of it is sent.

mod category;
mod extremes;
mod number;
mod row_norm;
mod scaling;
mod settings;
#[cfg(test)]
mod tests;
mod unusable;

use faer::Mat;
use rayon::prelude::*;

pub use category::{Level, OneHot, Others};
pub use number::Standardised;
pub use row_norm::{clip_factors, scale_rows};
pub use scaling::Scaling;
pub use settings::{CrossedPair, Encode, PrepareSettings};
pub use unusable::Unusable;

use crate::bins::{self, BinSettings, Bins, ColumnRules, LevelLimit, Method};
use crate::table::{Column, Values};

/// The bins by which a column is monitored, unless training made others.
const DECILES: BinSettings = BinSettings { method: Method::Quantile, count: 10, min_share: 0.0 };

/// The recipe by which one column of the file becomes columns of the matrix. It is saved with the model.
#[derive(Clone)]
pub struct Feature {
    pub name: String,
    pub encoding: Encoding,
    pub bins: Bins,
    /// The training rows in each bin.
    pub sizes: Vec<usize>,
}

/// The way in which a feature's values become numbers in the matrix.
#[derive(Clone)]
pub enum Encoding {
    Number(Standardised),
    Category(OneHot),
    /// The weight of evidence of each of the feature's bins.
    Woe {
        values: Vec<f64>,
        scaling: Scaling,
    },
}

/// The estimators that need their columns encoded differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Estimator {
    /// A penalised linear model.
    Linear,
    /// A linear model with no penalty, in which each category needs a reference level.
    UnpenalisedLinear,
    /// Boosted trees, which can split a column with one value on whether it is present.
    Trees,
}

impl Feature {
    /// Fits the standard encoding to a column's training rows: z-scores for numbers, and indicators for
    /// levels.
    pub fn fit(
        column: &Column,
        train: &[usize],
        rules: &ColumnRules,
        settings: &PrepareSettings,
    ) -> Result<Self, Unusable> {
        if let Some(what) = rules.excluded {
            return Err(Unusable::Excluded(what));
        }
        let Values::Numbers(numbers) = &column.values else {
            return Self::fit_rows(column, train, rules, settings);
        };
        // Training rows are in a random order, and fitting goes over them many times.
        let gathered = Column {
            name: column.name.clone(),
            values: Values::Numbers(train.iter().map(|&row| numbers[row]).collect()),
        };
        Self::fit_rows(&gathered, &Vec::from_iter(0..train.len()), rules, settings)
    }

    fn fit_rows(
        column: &Column,
        train: &[usize],
        rules: &ColumnRules,
        settings: &PrepareSettings,
    ) -> Result<Self, Unusable> {
        let limit = settings.level_limit(train.len());
        let missing = train.iter().filter(|&&row| column.values.is_missing(row)).count();
        if missing == train.len()
            || !rules.keep
                && rules.fill.is_none()
                && missing as f64 > settings.max_missing * train.len() as f64
        {
            return Err(Unusable::Missing);
        }
        let encoding = match &column.values {
            Values::Numbers(numbers) => {
                let is_absent = |value: f64| value.is_nan() || rules.special_numbers.contains(&value);
                let filled =
                    |fill| numbers.iter().map(|&value| if is_absent(value) { fill } else { value }).collect();
                let filled: Option<Vec<f64>> = rules.fill.map(filled);
                let (numbers, special) =
                    filled.as_ref().map_or((numbers, &rules.special_numbers[..]), |filled| (filled, &[]));
                let mut number = Standardised::fit(numbers, train, special, settings.clip_sigma)?;
                (number.fill, number.special) =
                    (rules.fill.unwrap_or(number.fill), rules.special_numbers.clone());
                if number::is_nearly_constant(numbers, train, special, limit.rows) {
                    return Err(Unusable::Rare);
                }
                Encoding::Number(number)
            }
            Values::Categories { levels, codes } => {
                Encoding::Category(OneHot::fit(levels, codes, train, limit)?)
            }
        };
        let (bins, _) = bins::initial_bins(&column.values, train, rules, &DECILES, limit);
        let sizes = bins.sizes(&bins.assign(&column.values, train));
        Ok(Self { name: column.name.clone(), encoding, bins, sizes })
    }

    /// Fits the standard encoding, adjusted to what this estimator needs.
    pub fn for_model(
        column: &Column,
        train: &[usize],
        rules: &ColumnRules,
        settings: &PrepareSettings,
        model: Estimator,
    ) -> Result<Self, Unusable> {
        let mut feature = match Self::fit(column, train, rules, settings) {
            Err(Unusable::Constant) if model == Estimator::Trees => Self::presence(column, train, rules),
            feature => feature,
        }?;
        // A category's indicators add up to a constant, which only a penalty can settle.
        if let Encoding::Category(category) = &mut feature.encoding {
            category.has_reference = model == Estimator::UnpenalisedLinear;
        }
        Ok(feature)
    }

    /// Makes a feature that encodes each bin by its value. `codes` are the training rows' bins.
    pub fn from_woe(name: &str, bins: Bins, codes: &[u8], values: Vec<f64>) -> Result<Self, Unusable> {
        let scaling = scaling::moments(codes.iter().map(|&bin| values[usize::from(bin)]))?;
        Ok(Self {
            name: name.into(),
            encoding: Encoding::Woe { values, scaling },
            sizes: bins.sizes(codes),
            bins,
        })
    }

    /// Makes a feature of a column with one value: whether a row has that value, a special one, or none.
    pub fn presence(column: &Column, train: &[usize], rules: &ColumnRules) -> Result<Self, Unusable> {
        let (bins, _) = bins::initial_bins(
            &column.values,
            train,
            rules,
            &DECILES,
            LevelLimit { rows: 1, levels: usize::MAX },
        );
        let (codes, values) =
            (bins.assign(&column.values, train), (0..bins.count()).map(|bin| bin as f64).collect());
        Self::from_woe(&column.name, bins, &codes, values)
    }

    /// Replaces the bins by which the feature is monitored, and keeps its standard encoding.
    pub fn with_bins(self, bins: Bins, codes: &[u8]) -> Self {
        Self { sizes: bins.sizes(codes), bins, ..self }
    }

    /// Tells whether some training values were so isolated that they are clipped.
    pub fn clips_extremes(&self, column: &Column, train: &[usize]) -> bool {
        match (&self.encoding, &column.values) {
            (Encoding::Number(number), Values::Numbers(numbers)) if number.clip.is_some() => {
                let values = train.iter().map(|&row| numbers[row]);
                extremes::ordinary_range(
                    values.filter(|value| !value.is_nan() && !number.special.contains(value)).collect(),
                )
                .is_some()
            }
            _ => false,
        }
    }

    /// Returns the number that is imputed for a missing one, if the feature is a standardised number.
    pub fn fill(&self) -> Option<f64> {
        if let Encoding::Number(number) = &self.encoding { Some(number.fill) } else { None }
    }

    /// Returns each bin's WOE, if the feature is encoded by it.
    pub fn woe(&self) -> Option<&[f64]> {
        if let Encoding::Woe { values, .. } = &self.encoding { Some(values) } else { None }
    }

    /// Returns what the matrix holds for each bin. It is empty unless the feature is encoded by WOE.
    pub fn encoded_bins(&self) -> Vec<f64> {
        let Encoding::Woe { values, scaling } = &self.encoding else { return Vec::new() };
        values.iter().map(|value| (value - scaling.centre) / scaling.scale).collect()
    }

    /// Lists its columns in the matrix, each with its scaling and, for a category, its level.
    pub fn columns(&self) -> Vec<(Option<String>, Scaling)> {
        match &self.encoding {
            Encoding::Number(Standardised { scaling, .. }) | Encoding::Woe { scaling, .. } => {
                vec![(None, *scaling)]
            }
            Encoding::Category(category) => {
                category.columns().map(|(level, scaling)| (Some(level), scaling)).collect()
            }
        }
    }

    /// Checks that a stored feature is one that could have been fitted.
    pub fn is_sound(&self) -> bool {
        let encodes = match (&self.encoding, &self.bins) {
            (Encoding::Number(number), Bins::Ranges { .. }) => number.is_sound(),
            (Encoding::Category(category), Bins::Groups { .. }) => category.is_sound(),
            (Encoding::Woe { values, .. }, bins) => values.len() == bins.count(),
            _ => false,
        };
        encodes
            && self.bins.is_sound()
            && self.bins.could_have(&self.sizes)
            && self.columns().iter().all(|column| column.1.scale > 0.0)
    }

    /// Writes column `index` of its columns, for the given rows. `values` must be of its kind.
    fn encode(&self, values: &Values, index: usize, rows: &[usize], out: &mut [f64]) {
        match (&self.encoding, values) {
            (Encoding::Number(number), Values::Numbers(numbers)) => {
                for (slot, &row) in out.iter_mut().zip(rows) {
                    *slot = number.encode(numbers[row]);
                }
            }
            (Encoding::Category(category), Values::Categories { levels, codes }) => {
                let by_level = category.encode(levels, index);
                for (slot, &row) in out.iter_mut().zip(rows) {
                    *slot = by_level[codes[row] as usize];
                }
            }
            (Encoding::Woe { .. }, _) => {
                let by_bin = self.encoded_bins();
                for (slot, bin) in out.iter_mut().zip(self.bins.place(values, rows)) {
                    *slot = bin.map_or(0.0, |bin| by_bin[usize::from(bin)]);
                }
            }
            _ => unreachable!("a column is read as its feature's kind"),
        }
    }
}

/// Builds the matrix of the given rows. `columns` holds each feature's values. Over the training rows, every
/// column has mean 0 and norm `√rows`.
pub fn matrix(features: &[Feature], columns: &[&Column], rows: &[usize]) -> Mat<f64> {
    let sources = sources(features, columns);
    let mut matrix = Mat::zeros(rows.len(), sources.len());
    let outputs: Vec<_> = matrix.col_iter_mut().filter_map(|column| column.try_as_col_major_mut()).collect();
    outputs.into_par_iter().zip(sources).for_each(|(out, (feature, values, index))| {
        feature.encode(values, index, rows, out.as_slice_mut());
    });
    matrix
}

/// Computes `matrix(…)·weights` without building the matrix. A row's result does not depend on the other
/// rows.
pub fn weighted_sums(features: &[Feature], columns: &[&Column], weights: &[f64], rows: &[usize]) -> Vec<f64> {
    let (mut sums, mut encoded) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
    for ((feature, values, index), weight) in sources(features, columns).into_iter().zip(weights) {
        feature.encode(values, index, rows, &mut encoded);
        for (sum, value) in sums.iter_mut().zip(&encoded) {
            *sum += weight * value;
        }
    }
    sums
}

/// Lists, for each column of the matrix, its feature, that feature's values, and its index in the feature.
fn sources<'a>(features: &'a [Feature], columns: &[&'a Column]) -> Vec<(&'a Feature, &'a Values, usize)> {
    let spread = |(feature, column): (&'a Feature, &'a Column)| {
        (0..feature.columns().len()).map(move |index| (feature, &column.values, index))
    };
    features.iter().zip(columns.iter().copied()).flat_map(spread).collect()
}

//! A linear model's weights in its columns' own units.

use faer::Mat;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::encoding::{Encoding, Feature, Scaling};
use crate::gain::Z;
use crate::model::Linear;

/// One encoded column of a linear model.
pub struct Term<'a> {
    pub feature: &'a str,
    pub level: Option<String>,
    /// The weight of the scaled column.
    pub weight: f64,
    pub scaling: Scaling,
    /// The change in the linear score for one unit of the column, or for the level against its reference.
    pub effect: f64,
    pub uncertainty: Option<Uncertainty>,
}

/// The covariance of one party's weights.
pub struct Covariance {
    pub matrix: Mat<f64>,
    /// The degrees of freedom of Student's distribution, which are infinite where the normal one applies.
    pub degrees: f64,
}

/// An effect's standard error, its two-sided p-value, and its 95% interval.
#[derive(Clone, Copy)]
pub struct Uncertainty {
    pub std_error: f64,
    pub p_value: f64,
    pub interval: [f64; 2],
}

impl Uncertainty {
    /// Returns `None` for an effect that is fixed, as a reference level's is.
    fn new(effect: f64, std_error: f64, degrees: f64) -> Option<Self> {
        let distribution = StudentsT::new(0.0, 1.0, degrees).ok().filter(|_| std_error > 0.0)?;
        // The quantile of Student's distribution is computed poorly where it is all but normal.
        let margin = std_error * if degrees < 1e5 { distribution.inverse_cdf(0.975) } else { Z };
        Some(Self {
            std_error,
            p_value: 2.0 * distribution.sf((effect / std_error).abs()),
            interval: [effect - margin, effect + margin],
        })
    }
}

impl Linear {
    /// Lists the terms of these features. `reference` gives a category's reference level; without one, or if
    /// that level is too rare to have an indicator, it is the commonest. `unit` is what a score of 1 stands
    /// for.
    pub fn terms<'a, 'r>(
        &self,
        features: &'a [Feature],
        reference: impl Fn(&str) -> Option<&'r str>,
        unit: f64,
        covariance: Option<&Covariance>,
    ) -> Vec<Term<'a>> {
        let (mut terms, mut first) = (Vec::new(), 0);
        for feature in features {
            // Each term's level, its scaling, and the index of its weight if it has one.
            let mut own: Vec<_> = feature
                .columns()
                .into_iter()
                .zip(first..)
                .map(|((level, scaling), index)| (level, scaling, Some(index)))
                .collect();
            first += own.len();
            let mut base = None;
            if let Encoding::Category(category) = &feature.encoding {
                let wanted = reference(&feature.name);
                let place =
                    category.levels.iter().position(|level| Some(&*level.name) == wanted).unwrap_or(0);
                if category.has_reference && place > 0 {
                    own.insert(0, (Some(category.levels[0].shown()), category.levels[0].scaling, None));
                }
                if !category.has_reference || place > 0 {
                    base = own[place].2.map(|index| (index, -unit / own[place].1.scale));
                }
            }
            for (level, scaling, index) in own {
                // An effect is a combination of at most two weights.
                let factors: Vec<_> =
                    index.map(|index| (index, unit / scaling.scale)).into_iter().chain(base).collect();
                let effect =
                    factors.iter().fold(0.0, |sum, &(index, factor)| sum + factor * self.weights[index]);
                let uncertainty = covariance.and_then(|Covariance { matrix, degrees }| {
                    let pairs = factors
                        .iter()
                        .flat_map(|a| factors.iter().map(move |b| a.1 * b.1 * matrix[(a.0, b.0)]));
                    Uncertainty::new(effect, pairs.sum::<f64>().sqrt(), *degrees)
                });
                let weight = index.map_or(0.0, |index| unit * self.weights[index]);
                terms.push(Term { feature: &feature.name, level, weight, scaling, effect, uncertainty });
            }
        }
        terms
    }
}

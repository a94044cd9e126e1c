//! A linear model's weights in its columns' own units.

use crate::encoding::{Encoding, Feature, Scaling};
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
}

impl Linear {
    /// Lists the terms of these features. `reference` gives a category's reference level; without one, or if that
    /// level is too rare to have an indicator, it is the commonest.
    pub fn terms<'a, 'r>(
        &self,
        features: &'a [Feature],
        reference: impl Fn(&str) -> Option<&'r str>,
    ) -> Vec<Term<'a>> {
        let (mut terms, mut weights) = (Vec::new(), self.weights.iter().copied());
        for feature in features {
            let term = |((level, scaling), weight): ((_, Scaling), f64)| Term {
                feature: &feature.name,
                level,
                weight,
                scaling,
                effect: weight / scaling.scale,
            };
            let mut own: Vec<_> = feature.columns().into_iter().zip(&mut weights).map(term).collect();
            if let Encoding::Category(category) = &feature.encoding {
                let wanted = reference(&feature.name);
                let place =
                    category.levels.iter().position(|level| Some(&*level.name) == wanted).unwrap_or(0);
                if category.has_reference && place > 0 {
                    own.insert(
                        0,
                        term(((Some(category.levels[0].shown()), category.levels[0].scaling), 0.0)),
                    );
                }
                let base = if category.has_reference && place == 0 { 0.0 } else { own[place].effect };
                for term in &mut own {
                    term.effect -= base;
                }
            }
            terms.extend(own);
        }
        terms
    }
}

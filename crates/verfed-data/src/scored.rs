//! One model's scores of some rows.

use verfed_core::Result;

use crate::model::{Linear, Part, Predictor};
use crate::reasons::Reasons;
use crate::table::Column;
use crate::target::pick;

/// Each row's probability, and what else the model gives.
#[derive(Clone, Default)]
pub struct Scored {
    pub probabilities: Vec<f64>,
    /// Each row's points, under a scorecard.
    pub points: Option<Vec<i64>>,
    /// Each row's reasons under a linear model, worst first, as indices into `reason_names`.
    pub reasons: Option<Vec<Vec<usize>>>,
    pub reason_names: Vec<String>,
}

impl Scored {
    /// Selects the rows at these places, without their reasons.
    pub fn pick(&self, places: &[usize]) -> Self {
        let points = self.points.as_ref().map(|points| pick(points, places));
        Self { probabilities: pick(&self.probabilities, places), points, ..Self::default() }
    }

    /// Names the reasons of the row at this place, if the model gives any.
    pub fn reasons_of(&self, place: usize) -> Option<impl Iterator<Item = &String>> {
        Some(self.reasons.as_ref()?[place].iter().map(|&reason| &self.reason_names[reason]))
    }
}

impl Predictor {
    /// Scores rows with a model that is all at this `party`.
    pub fn local_scores(&self, party: &str, columns: &[&Column], rows: &[usize]) -> Result<Scored> {
        let probabilities = self.local_probabilities(columns, rows)?;
        let Part::Logistic(linear) = &self.part else {
            return Ok(Scored { probabilities, ..Scored::default() });
        };
        let reasons = linear.reasons(&self.features, columns, rows);
        Ok(Scored {
            probabilities,
            ..self.explained(party, linear, (columns, rows), &vec![0.0; rows.len()], &reasons)
        })
    }

    /// Gives rows their points and `reasons`, and names this party's. `others` is the other parties' part of each score.
    pub fn explained(
        &self,
        party: &str,
        linear: &Linear,
        (columns, rows): (&[&Column], &[usize]),
        others: &[f64],
        reasons: &Reasons,
    ) -> Scored {
        Scored {
            probabilities: Vec::new(),
            points: linear
                .scorecard
                .as_ref()
                .map(|card| card.row_points(&self.features, columns, rows, others)),
            reasons: Some(reasons.ranked()),
            reason_names: self.features.iter().map(|feature| format!("{party}.{}", feature.name)).collect(),
        }
    }
}

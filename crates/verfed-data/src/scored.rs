//! One model's scores of some rows.

use verfed_core::{Error, Result};

use crate::model::{Linear, Part, Predictor};
use crate::objective::softplus;
use crate::reasons::Reasons;
use crate::table::{Column, Values};
use crate::target::pick;

/// Each row's prediction, and what else the model gives.
#[derive(Clone, Default)]
pub struct Scored {
    /// Each row's probability, number or relative hazard. Of several classes, it is the likeliest one's
    /// probability.
    pub predictions: Vec<f64>,
    /// Each class's probability for each row, under one-vs-rest.
    pub by_class: Vec<Vec<f64>>,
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
        let by_class = self.by_class.iter().map(|probabilities| pick(probabilities, places)).collect();
        Self { predictions: pick(&self.predictions, places), by_class, points, ..Self::default() }
    }

    /// Puts two lists of scores together, without their reasons.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            predictions: [&self.predictions[..], &other.predictions].concat(),
            by_class: self.by_class.iter().zip(&other.by_class).map(|(a, b)| [&a[..], b].concat()).collect(),
            points: self.points.as_ref().zip(other.points.as_ref()).map(|(a, b)| [&a[..], b].concat()),
            ..Self::default()
        }
    }

    /// Finds the likeliest class of the row at this place, if there are several.
    pub fn class_of(&self, place: usize) -> Option<usize> {
        self.by_class.iter().position(|probabilities| probabilities[place] >= self.predictions[place])
    }

    /// Names the reasons of the row at this place, if the model gives any.
    pub fn reasons_of(&self, place: usize) -> Option<impl Iterator<Item = &String>> {
        Some(self.reasons.as_ref()?[place].iter().map(|&reason| &self.reason_names[reason]))
    }
}

impl Predictor {
    /// Scores rows with a model that is all at this `party`.
    pub fn local_scores(&self, party: &str, columns: &[&Column], rows: &[usize]) -> Result<Scored> {
        let scores = match &self.part {
            Part::Boost(forest) => {
                let chunks = rows
                    .chunks(forest.rows_at_once())
                    .map(|rows| forest.log_odds(&forest.closed(columns, rows)));
                let damaged = || Error::own("the model is damaged: a tree's splits do not lead to one leaf");
                vec![chunks.collect::<Option<Vec<_>>>().ok_or_else(damaged)?.concat()]
            }
            part => part
                .linear_models()
                .iter()
                .map(|linear| linear.parts(&self.features, columns, rows))
                .collect(),
        };
        let explained = match &self.part {
            Part::Linear(linear) => {
                let reasons = linear.reasons(&self.features, columns, rows);
                self.explained(party, linear, (columns, rows), &vec![0.0; rows.len()], &reasons)
            }
            _ => Scored::default(),
        };
        Ok(self.predicted(&scores, (columns, rows), explained))
    }

    /// Computes these rows' predictions, and adds them to the points and reasons in `explained`. `scores` has
    /// a list for each class, or just one.
    pub fn predicted(
        &self,
        scores: &[Vec<f64>],
        (columns, rows): (&[&Column], &[usize]),
        explained: Scored,
    ) -> Scored {
        if let [scores] = scores {
            let exposure = |row: usize| match self.exposure().map(|_| &columns[self.schema.len() - 1].values)
            {
                Some(Values::Numbers(exposures)) => exposures[row],
                _ => 1.0,
            };
            let predictions =
                scores.iter().zip(rows).map(|(&score, &row)| self.predict(score) * exposure(row)).collect();
            return Scored { predictions, ..explained };
        }
        // In logarithms, since every class's own probability may be too small for a number.
        let (mut by_class, mut predictions) = (scores.to_vec(), Vec::new());
        for row in 0..rows.len() {
            let logarithm = |scores: &Vec<f64>| -softplus(-scores[row]);
            let largest = scores.iter().map(logarithm).fold(f64::MIN, f64::max);
            let total: f64 = scores.iter().map(|scores| (logarithm(scores) - largest).exp()).sum();
            for (probabilities, scores) in by_class.iter_mut().zip(scores) {
                probabilities[row] = (logarithm(scores) - largest).exp() / total;
            }
            predictions.push(1.0 / total);
        }
        Scored { predictions, by_class, ..explained }
    }

    /// Gives rows their points and `reasons`, and names this party's. `others` is the other parties' part of
    /// each score.
    pub fn explained(
        &self,
        party: &str,
        linear: &Linear,
        (columns, rows): (&[&Column], &[usize]),
        others: &[f64],
        reasons: &Reasons,
    ) -> Scored {
        Scored {
            points: linear
                .scorecard
                .as_ref()
                .map(|card| card.row_points(&self.features, columns, rows, others)),
            reasons: Some(reasons.ranked()),
            reason_names: self.features.iter().map(|feature| format!("{party}.{}", feature.name)).collect(),
            ..Scored::default()
        }
    }
}

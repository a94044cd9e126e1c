//! How well predictions match numbers, times or several classes, and what one model gains over another.

use std::fmt::{self, Display};

use serde::ser::{Serialize, SerializeMap, Serializer};
use verfed_core::format::figure;

use crate::concordance::concordance;
use crate::gain::{Z, verdict};
use crate::metrics::ranked;
use crate::response::Family;
use crate::scored::Scored;
use crate::target::Target;

/// A measure, by its key in `run.json` and its name for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measure {
    pub key: &'static str,
    pub name: &'static str,
}

const RMSE: Measure = Measure { key: "rmse", name: "RMSE" };
const MAE: Measure = Measure { key: "mae", name: "MAE" };
const R2: Measure = Measure { key: "r2", name: "R²" };
const DEVIANCE: Measure = Measure { key: "deviance", name: "deviance" };
const EXPLAINED: Measure = Measure { key: "deviance_explained", name: "explained" };
const GINI: Measure = Measure { key: "gini", name: "Gini" };
const BALANCE: Measure = Measure { key: "balance", name: "balance" };
const CONCORDANCE: Measure = Measure { key: "concordance", name: "concordance" };
const LOG_LOSS: Measure = Measure { key: "log_loss", name: "log loss" };
const ACCURACY: Measure = Measure { key: "accuracy", name: "accuracy" };

/// A model's figures on some rows. The first is the one that models are compared by.
#[derive(Clone, Debug)]
pub struct Quality {
    pub figures: Vec<(Measure, f64)>,
    /// The rows of each class (down) that are given each class (across).
    pub confusion: Vec<Vec<usize>>,
    /// Each row's part in the error of the first figure.
    influence: Vec<f64>,
}

/// How much better one model's first figure is than another's, with its paired 95% interval.
#[derive(Clone, Copy, Debug)]
pub struct Improvement {
    pub measure: Measure,
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Quality {
    /// Measures scores against a target. Returns `None` unless its outcomes differ.
    pub fn of(family: Family, scored: &Scored, target: &Target) -> Option<Self> {
        let (predictions, rows) = (&scored.predictions, 0..target.rows());
        if target.is_constant() && family != Family::Survival {
            return None;
        }
        let total: f64 = rows.clone().map(|row| target.weight(row)).sum();
        let mean_of = |term: &dyn Fn(usize) -> f64| {
            let mean = target.mean(term);
            (
                mean,
                rows.clone().map(|row| target.weight(row) * (term(row) - mean) / total).collect::<Vec<_>>(),
            )
        };
        let (mean, mut confusion) = (target.mean(|row| target.value(row)), Vec::new());
        let (figures, influence) = match family {
            Family::Linear => {
                let (error, variance) = (
                    |row| target.value(row) - predictions[row],
                    target.mean(|row| (target.value(row) - mean).powi(2)),
                );
                let (unexplained, influence) = mean_of(&|row| error(row).powi(2) / variance);
                (
                    vec![
                        (R2, 1.0 - unexplained),
                        (RMSE, (unexplained * variance).sqrt()),
                        (MAE, target.mean(|row| error(row).abs())),
                    ],
                    influence,
                )
            }
            Family::Poisson | Family::Tweedie(_) => {
                let objective = family.objective(&Default::default());
                let (deviance, influence) =
                    mean_of(&|row| 2.0 * objective.loss(predictions[row].ln(), target.value(row)));
                let base = objective.base_score(target);
                let null =
                    target.mean(|row| 2.0 * objective.loss(base + target.offset(row), target.value(row)));
                let (gini, balance) =
                    (gini(&lorenz(predictions, target)), target.mean(|row| predictions[row]) / mean);
                (
                    vec![
                        (DEVIANCE, deviance),
                        (EXPLAINED, 1.0 - deviance / null),
                        (GINI, gini),
                        (BALANCE, balance),
                    ],
                    influence,
                )
            }
            Family::Survival => concordance(predictions, target)
                .map(|(index, influence)| (vec![(CONCORDANCE, index)], influence))?,
            Family::Logistic | Family::OneVsRest => {
                let (class, classes) = (|row| target.value(row) as usize, scored.by_class.len());
                confusion = vec![vec![0; classes]; classes];
                for row in rows.clone() {
                    confusion[class(row)][scored.class_of(row)?] += 1;
                }
                let (loss, influence) =
                    mean_of(&|row| -scored.by_class[class(row)][row].max(f64::EPSILON).ln());
                (
                    vec![
                        (LOG_LOSS, loss),
                        (ACCURACY, target.mean(|row| (scored.class_of(row) == Some(class(row))).into())),
                    ],
                    influence,
                )
            }
        };
        Some(Self { figures, confusion, influence })
    }

    /// Compares it with another model's on the same rows. Each row counts as one draw, however much it
    /// weighs.
    pub fn over(&self, other: &Self) -> Improvement {
        let ((measure, own), (_, theirs)) = (self.figures[0], other.figures[0]);
        let value = if [DEVIANCE, LOG_LOSS].contains(&measure) { theirs - own } else { own - theirs };
        let squares: f64 = self.influence.iter().zip(&other.influence).map(|(a, b)| (a - b).powi(2)).sum();
        let rows = self.influence.len() as f64;
        let margin = Z * (squares * rows / (rows - 1.0)).sqrt();
        Improvement { measure, value, low: value - margin, high: value + margin }
    }
}

/// Computes the share of the outcomes (up) in each share of the exposure (across), from the lowest predicted
/// rate.
pub fn lorenz(predictions: &[f64], target: &Target) -> Vec<(f64, f64)> {
    // Rounded, so that dividing by the exposure does not part rows that were given one rate.
    let rates: Vec<_> =
        (0..target.rows()).map(|row| f64::from((predictions[row] / target.exposure(row)) as f32)).collect();
    let (mut seen, mut curve) = ((0.0, 0.0), vec![(0.0, 0.0)]);
    for tied in ranked(&rates).chunk_by(|&a, &b| rates[a] == rates[b]).rev() {
        for &row in tied {
            seen = (
                seen.0 + target.weight(row) * target.exposure(row),
                seen.1 + target.weight(row) * target.value(row),
            );
        }
        curve.push(seen);
    }
    curve.into_iter().map(|(exposure, outcomes)| (exposure / seen.0, outcomes / seen.1)).collect()
}

fn gini(curve: &[(f64, f64)]) -> f64 {
    1.0 - curve.windows(2).map(|pair| (pair[1].0 - pair[0].0) * (pair[1].1 + pair[0].1)).sum::<f64>()
}

impl Improvement {
    pub fn verdict(&self) -> &'static str {
        verdict(self.low, self.high)
    }
}

impl Display for Improvement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { measure, value, low, high } = self;
        let how = if [DEVIANCE, LOG_LOSS].contains(measure) == (*value >= 0.0) { "lower" } else { "higher" };
        let figures = if *value >= 0.0 { [*value, *low, *high] } else { [-value, -high, -low] };
        let [value, low, high] = figures.map(figure);
        write!(
            f,
            "{}: {} {how} by {value}, with a 95% interval from {low} to {high}",
            self.verdict(),
            measure.name
        )
    }
}

impl Serialize for Quality {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (measure, value) in &self.figures {
            map.serialize_entry(measure.key, value)?;
        }
        if !self.confusion.is_empty() {
            map.serialize_entry("confusion", &self.confusion)?;
        }
        map.end()
    }
}

impl Serialize for Improvement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.measure.key, self.value), ("low", self.low), ("high", self.high)])
    }
}

//! Whether a person was a training row, as judged from their score and their label.
//!
//! The loss threshold is that of Yeom et al. (CSF 2018). The shadow models give the likelihood ratio of
//! Carlini et al. (IEEE S&P 2022), with one variance for all rows.

use faer::Mat;
use rand::RngExt;
use verfed_crypto::Secret;
use verfed_data::bins::ColumnRules;
use verfed_data::encoding::{self, Feature};
use verfed_data::metrics::{self, Metrics};
use verfed_data::model::{Linear, Part, Predictor};
use verfed_data::objective::Objective;
use verfed_data::table::{Column, Values};
use verfed_data::target::{Target, pick};
use verfed_protocols::trees::TreeFeature;
use verfed_protocols::{linear, trees};

use crate::job::{Agreement, ModelSettings};
use crate::outcome::{Finding, Inference, Scenario, Status};

/// The pairs of shadow models. Each pair divides the rows between them, so every row is in half of the
/// models.
const PAIRS: u8 = 8;
const FALSE_POSITIVES: f64 = 0.01;

/// The joint model's probabilities and the true labels of the common rows, the training rows first.
pub struct Scored<'a> {
    pub probabilities: &'a [f64],
    pub labels: &'a [bool],
    pub members: usize,
}

impl Scored<'_> {
    /// Takes the rows with the lowest loss for the members.
    pub fn by_loss(&self) -> Vec<f64> {
        self.confidences(self.probabilities)
    }

    /// Compares each row's confidence with that of models that had the row, and of models that did not. They
    /// are trained as the job's is, on `columns`, which are all parties' for the same rows. Returns `None` if
    /// one cannot be fitted.
    pub fn by_shadow_models(&self, columns: &[[&Mat<f64>; 2]], agreement: &Agreement) -> Option<Vec<f64>> {
        let stacked = columns.iter().flat_map(|[train, test]| {
            (0..train.ncols())
                .map(|index| Values::Numbers([train.col_as_slice(index), test.col_as_slice(index)].concat()))
        });
        let columns: Vec<_> = stacked.map(|values| Column { name: String::new(), values }).collect();
        let (all, mut means) = (Vec::from_iter(0..self.labels.len()), vec![[0.0; 2]; self.labels.len()]);
        for pair in 0..PAIRS {
            let secret = Secret::new(&[pair]);
            let sides: Vec<bool> = secret.generator().random_iter().take(all.len()).collect();
            for side in [false, true] {
                let rows: Vec<_> = all.iter().copied().filter(|&row| sides[row] == side).collect();
                let (model, used) = fit(&columns, &rows, self.labels, agreement, &secret)?;
                let confidences = self.confidences(&model.local_scores("", &used, &all).ok()?.predictions);
                for (row, confidence) in confidences.into_iter().enumerate() {
                    means[row][usize::from(sides[row] == side)] += confidence / f64::from(PAIRS);
                }
            }
        }
        let ratio =
            |(seen, [without, with]): (f64, [f64; 2])| (seen - without).powi(2) - (seen - with).powi(2);
        Some(self.by_loss().into_iter().zip(means).map(ratio).collect())
    }

    /// Scores a ranking of the rows, in which the members should come first.
    pub fn finding(
        &self,
        scenario: Scenario,
        observer: &str,
        inference: Inference,
        ranking: Option<Vec<f64>>,
    ) -> Finding {
        let is_member = Target::binary((0..self.labels.len()).map(|row| row < self.members).collect());
        let curve = ranking.as_ref().and_then(|ranking| metrics::roc(ranking, &is_member));
        let found = curve.map(|curve| {
            let beyond = curve.partition_point(|point| point.0 <= FALSE_POSITIVES);
            let ((x0, y0), (x1, y1)) = (curve[beyond - 1], curve[beyond]);
            y0 + (y1 - y0) * (FALSE_POSITIVES - x0) / (x1 - x0)
        });
        Finding {
            status: Status::of(true, found.is_some()),
            found,
            recovered: found,
            auc: ranking.and_then(|ranking| Metrics::of(&ranking, &is_member)).map(|metrics| metrics.auc),
            ..Finding::new(scenario, observer, inference, is_member.rows(), FALSE_POSITIVES)
        }
    }

    /// Computes the log odds that each row's own class is given.
    fn confidences(&self, probabilities: &[f64]) -> Vec<f64> {
        let confidence = |(&probability, &label): (&f64, &bool)| {
            let own = if label { probability } else { 1.0 - probability }.clamp(1e-12, 1.0 - 1e-12);
            (own / (1.0 - own)).ln()
        };
        probabilities.iter().zip(self.labels).map(confidence).collect()
    }
}

/// Fits a shadow model on these rows. Also returns the columns that it uses.
fn fit<'a>(
    columns: &'a [Column],
    rows: &[usize],
    labels: &[bool],
    Agreement { model, prepare, .. }: &Agreement,
    secret: &Secret,
) -> Option<(Predictor, Vec<&'a Column>)> {
    let (rules, target) = (&ColumnRules::default(), &Target::binary(pick(labels, rows)));
    let usable = |column| Some((Feature::fit(column, rows, rules, prepare).ok()?, column));
    let (features, used): (Vec<_>, Vec<_>) = columns.iter().filter_map(usable).unzip();
    let part = match model {
        ModelSettings::Linear(settings) => {
            let fit = linear::fit_alone(settings, &encoding::matrix(&features, &used, rows), target).ok()?;
            Part::Linear(Linear { intercept: fit.intercept, weights: fit.weights, ..Linear::default() })
        }
        ModelSettings::Boost(settings) => {
            let limit = prepare.level_limit(rows.len());
            let binned = |(feature, column): (_, &&Column)| {
                TreeFeature::new(feature, column, rules, rows, settings.bins, limit)
            };
            let features: Vec<_> = features.iter().zip(&used).map(binned).collect();
            let task = trees::Task {
                settings,
                objective: Objective::Logistic,
                units: Default::default(),
                features: &features,
                rows: rows.len(),
                secret,
            };
            Part::Boost(trees::fit_alone(task, target).ok()?)
        }
    };
    Some((
        Predictor { schema: Vec::new(), features, calibration: None, response: Default::default(), part },
        used,
    ))
}

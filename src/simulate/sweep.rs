//! Training at each point of a grid of ε and penalties, and the figures that come of it.

use verfed_core::format::significant;
use verfed_core::{Epsilon, Error, PrivacySettings, Progress, Result, refuse};
use verfed_data::metrics::Metrics;
use verfed_data::target::{Target, pick};
use verfed_net::Key;
use verfed_protocols::context::Context;

use crate::job::{CipherName, ModelTable};
use crate::outcome::{Rows, Spread, SweepFigures, SweepPoint};
use crate::output::{Folder, number};
use crate::stages::read::TrainingData;
use crate::stages::{Plan, fit_model, split};

const MAX_FITS: usize = 100_000;

/// The settings that a sweep tries. A run without privacy is always among them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grid {
    /// The values of `label_epsilon` to try.
    pub epsilon: Vec<f64>,
    /// The penalties to try. If there are none, the job's own `l2` is used.
    pub l2: Vec<f64>,
    /// The number of draws of the flips, and of the split, at each point.
    pub repeats: usize,
}

/// A grid whose values have been checked.
pub struct Points {
    settings: Vec<(Option<Epsilon>, Option<f64>)>,
    pub repeats: usize,
    /// The seed of the simulation.
    seed: u64,
}

/// The held-out scores of a whole sweep, waiting for the true labels.
pub struct SweepScores {
    /// The sizes of the first split.
    pub rows: Rows,
    points: Vec<PointScores>,
    repeats: usize,
}

impl Default for Grid {
    fn default() -> Self {
        Self { epsilon: vec![0.25, 0.5, 1.0, 2.0, 4.0], l2: Vec::new(), repeats: 5 }
    }
}

impl Grid {
    /// Checks the grid, and lists its points. `model` gives the penalty if the grid has none.
    pub(crate) fn points(&self, model: &ModelTable, seed: u64) -> Result<Points> {
        let ascending = |values: &[f64]| {
            let mut values = values.to_vec();
            values.sort_by(f64::total_cmp);
            values.dedup();
            values.into_iter()
        };
        if !self.l2.iter().all(|l2| (0.0..=1e9).contains(l2)) {
            refuse!("l2 must be from 0 to 1e9");
        }
        let epsilons =
            ascending(&self.epsilon).map(|epsilon| epsilon.try_into().map(Some).map_err(Error::own));
        let epsilons: Vec<_> = epsilons.chain([Ok(None)]).collect::<Result<_>>()?;
        let penalties: Vec<_> =
            if self.l2.is_empty() { vec![model.l2] } else { ascending(&self.l2).map(Some).collect() };
        if !(1..=MAX_FITS).contains(&(epsilons.len() * penalties.len()).saturating_mul(self.repeats)) {
            refuse!("a sweep takes at least 1 repeat, and at most 100,000 trainings in all");
        }
        let settings =
            penalties.iter().flat_map(|&l2| epsilons.iter().map(move |&epsilon| (epsilon, l2))).collect();
        Ok(Points { settings, repeats: self.repeats, seed })
    }
}

impl Points {
    /// Trains at every point, without encryption. Repeat `r` has the split and the flips of
    /// `verfed train --simulate` with the seed plus `r`.
    pub fn train_all(
        &self,
        context: &mut Context,
        data: &TrainingData,
        common: &[usize],
        job: &Plan,
    ) -> Result<SweepScores> {
        let secret =
            |repeat: usize| Key::simulated(&context.name(), self.seed.wrapping_add(repeat as u64)).secret();
        let secrets: Vec<_> = (0..self.repeats).map(secret).collect();
        context.stage("sweep", |context| {
            let (mut points, mut rows) = (Vec::new(), None);
            for &(epsilon, l2) in &self.settings {
                let model = ModelTable { cipher: CipherName::Plain, l2, ..*job.agreement.model_table() };
                let privacy = PrivacySettings { label_epsilon: epsilon, ..job.agreement.privacy };
                let mut plan = job.varied(context.link.roster(), model, privacy);
                let draw = |repeat: usize| {
                    context
                        .progress
                        .part(points.len() * self.repeats + repeat, self.settings.len() * self.repeats);
                    plan.secret = secrets[repeat].clone();
                    let split = split::run(context, data, common, &plan)?;
                    rows.get_or_insert(split.sizes(data));
                    let scores = fit_model(context, data, &split, &plan, None)?.scores;
                    if split.test.is_empty() {
                        refuse!(
                            "a sweep needs held-out rows; set `split.test` above 0, or mark some in \
                             `test_column`"
                        );
                    }
                    Ok((split.test, scores.map(|scores| scores.probabilities).unwrap_or_default()))
                };
                let scores = match (0..self.repeats).map(draw).collect::<Result<_>>() {
                    Err(error) if error.ends_only_the_fit() => Err(error.to_string()),
                    scores => Ok(scores?),
                };
                let l2 = plan.agreement.model.penalty(&privacy, rows.unwrap_or_default().train);
                points.push(PointScores { epsilon, l2, scores });
            }
            Ok(SweepScores { rows: rows.unwrap_or_default(), points, repeats: self.repeats })
        })
    }
}

impl SweepScores {
    /// Measures each point against the true labels, and stages `sweep.csv`.
    pub fn conclude(
        &self,
        progress: &mut Progress,
        folder: &mut Folder,
        truth: &Target,
    ) -> Result<Vec<SweepPoint>> {
        let labels = truth.classes();
        let point = |draws: &PointScores| SweepPoint {
            epsilon: draws.epsilon.map(Epsilon::get),
            l2: draws.l2,
            figures: draws.scores.as_ref().map_err(String::clone).and_then(|scores| figures(scores, labels)),
        };
        let (points, repeats): (Vec<_>, _) = (self.points.iter().map(point).collect(), self.repeats);
        for point in &points {
            if let Err(why) = &point.figures {
                let (privacy, l2) = (point.privacy(), significant(point.l2));
                progress.warn(format!("the point with {privacy} and l2 = {l2} is not fitted: {why}"));
            }
        }

        let header = [
            "epsilon",
            "l2",
            "auc",
            "auc_sd",
            "accuracy",
            "brier",
            "accuracy_sd",
            "brier_sd",
            "ks",
            "log_loss",
            "repeats",
            "problem",
        ];
        let row = |SweepPoint { epsilon, l2, figures }: &SweepPoint| {
            let of = |figure: fn(&SweepFigures) -> f64| number(figures.as_ref().ok().map(figure));
            [
                epsilon.unwrap_or(f64::INFINITY).to_string(),
                l2.to_string(),
                of(|all| all.auc.mean),
                of(|all| all.auc.sd),
                of(|all| all.accuracy.mean),
                of(|all| all.brier.mean),
                of(|all| all.accuracy.sd),
                of(|all| all.brier.sd),
                of(|all| all.ks.mean),
                of(|all| all.log_loss.mean),
                if figures.is_ok() { repeats } else { 0 }.to_string(),
                figures.clone().err().unwrap_or_default(),
            ]
        };
        folder.stage_sheet("sweep.csv", header, points.iter().map(row))?;
        Ok(points)
    }
}

/// The held-out scores at one point.
struct PointScores {
    epsilon: Option<Epsilon>,
    l2: f64,
    /// Each draw's scores, or why one draw gave no model. The others alone would flatter the point.
    scores: Result<Vec<HeldOut>, String>,
}

/// The held-out rows of one draw, and their probabilities.
type HeldOut = (Vec<usize>, Vec<f64>);

fn figures(draws: &[HeldOut], labels: &[bool]) -> Result<SweepFigures, String> {
    let metrics =
        |(rows, probabilities): &HeldOut| Metrics::of(&probabilities[..rows.len()], &pick(labels, rows));
    let metrics: Option<Vec<_>> = draws.iter().map(metrics).collect();
    let metrics =
        metrics.ok_or("in one draw the held-out rows all have the same label; hold out more rows")?;
    let spread = |figure: fn(&Metrics) -> f64| Spread::of(&metrics.iter().map(figure).collect::<Vec<_>>());
    Ok(SweepFigures {
        auc: spread(|metrics| metrics.auc),
        accuracy: spread(|metrics| metrics.accuracy),
        brier: spread(|metrics| metrics.brier),
        ks: spread(|metrics| metrics.ks),
        log_loss: spread(|metrics| metrics.log_loss),
    })
}

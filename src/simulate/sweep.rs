//! Training at each point of a grid of settings, and the figures that come of it.

use verfed_core::format::{keyword, significant};
use verfed_core::{Epsilon, Error, Mechanism, PrivacySettings, Progress, Result, refuse};
use verfed_data::metrics::Metrics;
use verfed_data::target::Target;
use verfed_net::Key;
use verfed_protocols::context::Context;

use crate::job::{Agreement, CipherName, ModelTable, ProtocolName};
use crate::outcome::{Rows, Spread, SweepFigures, SweepPoint, SweepSetting};
use crate::output::{Folder, number};
use crate::stages::read::TrainingData;
use crate::stages::{FittedModel, Plan, fit_model, split};

const MAX_FITS: usize = 100_000;

/// The settings that a sweep tries. A run without privacy is always among them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grid {
    /// The values of `label_epsilon` to try.
    pub epsilon: Vec<f64>,
    /// The penalties to try. If there are none, the job's own `l2` is used.
    pub l2: Vec<f64>,
    /// The mechanisms to try at each ε. If there are none, the job's own is used.
    pub mechanism: Vec<Mechanism>,
    /// The scales of noise to try, for `protocol = "noisy-residuals"`. If there are none, the job's own is
    /// used.
    pub laplace_scale: Vec<f64>,
    /// The number of draws of the flips, and of the split, at each point.
    pub repeats: usize,
}

/// A grid whose values have been checked.
pub struct Points {
    settings: Vec<SweepSetting>,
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
        Self {
            epsilon: vec![0.25, 0.5, 1.0, 2.0, 4.0],
            l2: Vec::new(),
            mechanism: Vec::new(),
            laplace_scale: Vec::new(),
            repeats: 5,
        }
    }
}

impl Grid {
    /// Checks the grid, and lists its points. `job` gives the settings that the grid has none of.
    pub(crate) fn points(&self, job: &Agreement, seed: u64) -> Result<Points> {
        let ascending = |values: &[f64]| {
            let mut values = values.to_vec();
            values.sort_by(f64::total_cmp);
            values.dedup();
            values.into_iter()
        };
        if !self.l2.iter().all(|l2| (0.0..=1e9).contains(l2)) {
            refuse!("l2 must be from 0 to 1e9");
        }
        if !self.laplace_scale.iter().all(|scale| (0.0..=1000.0).contains(scale)) {
            refuse!("laplace_scale must be from 0 to 1,000");
        }
        if !self.laplace_scale.is_empty() && job.model_table().protocol != ProtocolName::NoisyResiduals {
            refuse!(
                "a sweep over `laplace_scale` needs protocol = \"noisy-residuals\", which has that noise"
            );
        }
        let tries = |mechanism: &Mechanism| {
            self.mechanism.contains(mechanism)
                || self.mechanism.is_empty() && *mechanism == job.privacy.mechanism
        };
        if tries(&Mechanism::Sums) {
            job.check_noisy_sums()?;
            if self.l2.contains(&0.0) {
                refuse!("mechanism = \"sums\" does not cover l2 = 0");
            }
        }
        let mut privacies = Vec::new();
        for mechanism in [Mechanism::Flip, Mechanism::Sums].into_iter().filter(tries) {
            for epsilon in ascending(&self.epsilon) {
                privacies.push((Some(epsilon.try_into().map_err(Error::own)?), mechanism));
            }
        }
        privacies.push((None, Mechanism::Flip));
        let given_or = |values: &[f64], own| {
            if values.is_empty() { vec![own] } else { ascending(values).map(Some).collect() }
        };
        let (penalties, scales) =
            (given_or(&self.l2, job.model_table().l2), given_or(&self.laplace_scale, None));
        let fits = [privacies.len(), penalties.len(), scales.len()]
            .into_iter()
            .fold(self.repeats, usize::saturating_mul);
        if !(1..=MAX_FITS).contains(&fits) {
            refuse!("a sweep takes at least 1 repeat, and at most 100,000 trainings in all");
        }
        let mut settings = Vec::new();
        for (&laplace_scale, &l2) in
            scales.iter().flat_map(|scale| penalties.iter().map(move |l2| (scale, l2)))
        {
            settings.extend(privacies.iter().map(|&(epsilon, mechanism)| SweepSetting {
                epsilon,
                mechanism,
                l2,
                laplace_scale,
            }));
        }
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
            for &setting @ SweepSetting { epsilon, mechanism, l2, laplace_scale } in &self.settings {
                let own = job.agreement.model_table();
                let laplace_scale = laplace_scale.unwrap_or(own.laplace_scale);
                let model = ModelTable { cipher: CipherName::Plain, l2, laplace_scale, ..*own };
                let privacy = PrivacySettings { label_epsilon: epsilon, mechanism, ..job.agreement.privacy };
                let mut penalty = None;
                let mut plan = job.varied(context.link.roster(), model, privacy);
                let draw = |repeat: usize| {
                    context
                        .progress
                        .part(points.len() * self.repeats + repeat, self.settings.len() * self.repeats);
                    plan.secret = secrets[repeat].clone();
                    let split = split::run(context, data, common, &plan)?;
                    rows.get_or_insert(split.sizes(data));
                    let FittedModel { scores, l2, .. } = fit_model(context, data, &split, &plan, None, None)?;
                    penalty.get_or_insert(l2);
                    if split.test.is_empty() {
                        refuse!(
                            "a sweep needs held-out rows; set `split.test` above 0, or mark some in \
                             `test_column`"
                        );
                    }
                    Ok((split.test, scores.map(|scores| scores.joint.predictions).unwrap_or_default()))
                };
                let scores = match (0..self.repeats).map(draw).collect::<Result<_>>() {
                    Err(error) if error.ends_only_the_fit() => Err(error.to_string()),
                    scores => Ok(scores?),
                };
                let l2 =
                    penalty.unwrap_or(plan.agreement.model.penalty(&privacy, rows.unwrap_or_default().train));
                points.push(PointScores { setting, l2, scores });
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
        let labels = truth;
        let point = |draws: &PointScores| SweepPoint {
            setting: draws.setting,
            l2: draws.l2,
            figures: draws.scores.as_ref().map_err(String::clone).and_then(|scores| figures(scores, labels)),
        };
        let (points, repeats): (Vec<_>, _) = (self.points.iter().map(point).collect(), self.repeats);
        for point in &points {
            if let Err(why) = &point.figures {
                let (privacy, l2) = (point.setting.describe(), significant(point.l2));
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
            "mechanism",
            "laplace_scale",
        ];
        let row = |SweepPoint { setting, l2, figures }: &SweepPoint| {
            let of = |figure: fn(&SweepFigures) -> f64| number(figures.as_ref().ok().map(figure));
            [
                setting.epsilon.map_or(f64::INFINITY, Epsilon::get).to_string(),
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
                setting.epsilon.map(|_| keyword(&setting.mechanism)).unwrap_or_default(),
                number(setting.laplace_scale),
            ]
        };
        folder.stage_sheet("sweep.csv", header, points.iter().map(row))?;
        Ok(points)
    }
}

/// The held-out scores at one point.
struct PointScores {
    setting: SweepSetting,
    l2: f64,
    /// Each draw's scores, or why one draw gave no model. The others alone would flatter the point.
    scores: Result<Vec<HeldOut>, String>,
}

/// The held-out rows of one draw, and their probabilities.
type HeldOut = (Vec<usize>, Vec<f64>);

fn figures(draws: &[HeldOut], labels: &Target) -> Result<SweepFigures, String> {
    let metrics =
        |(rows, probabilities): &HeldOut| Metrics::of(&probabilities[..rows.len()], &labels.pick(rows));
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

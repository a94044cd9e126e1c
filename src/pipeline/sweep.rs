//! `verfed sweep`: what each ε and each penalty costs in accuracy. It aligns once, and trains many times.

use verfed_crypto::Secret;

use super::fit;
use super::party::Party;
use super::tables::number;
use super::trial::{Material, Plan, pick};
use crate::error::{Error, Result, refuse};
use crate::job::{Cipher, Epsilon, ModelSettings, PrivacySettings};
use crate::key::Key;
use crate::link::Closed;
use crate::metrics::Metrics;
use crate::outcome::{Spread, SweepFigures, SweepPoint};
use crate::report;
use crate::words::significant;

const MAX_TRIALS: usize = 100_000;

/// The settings that a sweep tries. A run without privacy is always among them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grid {
    pub epsilon: Vec<f64>,
    /// If empty, the job's own `l2`.
    pub l2: Vec<f64>,
    /// Draws of the flips, and of the split, at each point.
    pub repeats: usize,
}

/// A grid whose values have been checked.
pub(super) struct Points {
    settings: Vec<(Option<Epsilon>, Option<f64>)>,
    repeats: usize,
}

/// The trials at one point, waiting for the true labels.
pub(super) struct Draws {
    epsilon: Option<Epsilon>,
    l2: f64,
    repeats: usize,
    /// Or why one draw gave no model. The others alone would flatter the point.
    scores: Result<Vec<HeldOut>, String>,
}

/// The held-out rows of one draw, and their probabilities.
type HeldOut = (Vec<usize>, Vec<f64>);

impl Default for Grid {
    fn default() -> Self {
        Self { epsilon: vec![0.25, 0.5, 1.0, 2.0, 4.0], l2: Vec::new(), repeats: 5 }
    }
}

impl Grid {
    pub(super) fn points(&self, model: &ModelSettings) -> Result<Points> {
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
        if !(1..=MAX_TRIALS).contains(&(epsilons.len() * penalties.len()).saturating_mul(self.repeats)) {
            refuse!("a sweep takes at least 1 repeat, and at most 100,000 trainings in all");
        }
        let settings =
            penalties.iter().flat_map(|&l2| epsilons.iter().map(move |&epsilon| (epsilon, l2))).collect();
        Ok(Points { settings, repeats: self.repeats })
    }
}

pub(super) fn run(party: &mut Party, points: &Points, seed: u64) -> Result<()> {
    let material = Material::for_rehearsal(party)?;
    let draws = train_all(party, &material, points, seed)?;
    let closed = party.close()?;
    evaluate(party, &material, &draws, &closed)
}

/// Repeat `r` has the split and the flips of `verfed train --simulate` with the seed plus `r`.
pub(super) fn train_all(
    party: &mut Party,
    material: &Material,
    points: &Points,
    seed: u64,
) -> Result<Vec<Draws>> {
    let job = Plan::of_job(party);
    let secrets: Vec<_> = (0..points.repeats)
        .map(|repeat| Key::simulated(party.name(), seed.wrapping_add(repeat as u64)).secret())
        .collect();
    party.stage("sweep", |party| {
        let mut all = Vec::new();
        for &(epsilon, l2) in &points.settings {
            let model = ModelSettings { cipher: Cipher::Plain, l2, ..job.model };
            let privacy = PrivacySettings { label_epsilon: epsilon, ..job.privacy };
            let draw = |(repeat, secret): (usize, &Secret)| {
                let repeats = points.repeats;
                party.context.progress.part(all.len() * repeats + repeat, points.settings.len() * repeats);
                let plan = Plan {
                    model: model.clone(),
                    privacy,
                    secret: secret.clone(),
                    audited: false,
                    guarded: true,
                };
                let trial = material.trial(party, &plan)?;
                if trial.split.test.is_empty() {
                    refuse!(
                        "a sweep needs held-out rows; set `split.test` above 0, or mark some in `test_column`"
                    );
                }
                Ok((trial.split.test, trial.scores.map(|scores| scores.probabilities).unwrap_or_default()))
            };
            let scores = match secrets.iter().enumerate().map(draw).collect::<Result<_>>() {
                Err(error) if error.ends_only_the_fit() => Err(error.to_string()),
                scores => Ok(scores?),
            };
            let l2 = fit::penalty(&model, &privacy, party.outcome.rows.train);
            all.push(Draws { epsilon, l2, repeats: points.repeats, scores });
        }
        Ok(all)
    })
}

pub(super) fn evaluate(party: &mut Party, material: &Material, all: &[Draws], closed: &Closed) -> Result<()> {
    let Some(labels) = material.input.labels.as_ref().map(|labels| labels.open(closed)) else {
        return Ok(());
    };
    let point = |draws: &Draws| SweepPoint {
        epsilon: draws.epsilon.map(Epsilon::get),
        l2: draws.l2,
        figures: draws.scores.as_ref().map_err(String::clone).and_then(|scores| figures(scores, labels)),
    };
    let (points, repeats): (Vec<_>, _) = (all.iter().map(point).collect(), all[0].repeats);
    for point in &points {
        if let Err(why) = &point.figures {
            let (privacy, l2) = (point.privacy(), significant(point.l2));
            party
                .context
                .progress
                .warn(format!("the point with {privacy} and l2 = {l2} is not fitted: {why}"));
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
    party.folder.stage_sheet("sweep.csv", header, points.iter().map(row))?;
    party.sections.push(report::sweep(&points, repeats));
    party.outcome.sweep = points;
    Ok(())
}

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

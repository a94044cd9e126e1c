//! The evaluation of a model that has just been trained, and the report's sections on its data.

use std::collections::HashMap;

use verfed_core::Result;
use verfed_data::bins::{Bins, quantile_cuts};
use verfed_data::encoding::Feature;
use verfed_data::fallback::Fallback;
use verfed_data::model::Predictor;
use verfed_data::response::Family;
use verfed_data::scored::Scored;
use verfed_data::stability::Stability;
use verfed_data::table::{Column, Values};
use verfed_data::target::{Target, pick};
use verfed_data::trained::Model;
use verfed_net::Closed;
use verfed_protocols::context::Context;

use super::measure::Evaluation;
use super::sample::{Sample, Samples};
use crate::checkpoint::PendingEvaluation;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::report::{self, DataFacts, Population, Section, SplitMethod};
use crate::stages::alone::OwnRows;
use crate::stages::plan::Plan;
use crate::stages::read::{TrainingData, Validation};
use crate::stages::save::{self, ScoreFormat, TrainingLine};
use crate::stages::training_rows;
use crate::store;

/// A training run whose link has closed, and which has yet to be evaluated.
pub struct FinishedTraining<'a> {
    pub data: &'a TrainingData,
    pub common: &'a [usize],
    pub plan: &'a Plan,
    pub pending: &'a PendingEvaluation,
    pub closed: &'a Closed,
}

/// The label party's own models, with the rows that they were trained on.
struct OwnModels {
    alone: Predictor,
    fallback: Option<Fallback>,
    trained: Vec<usize>,
    /// The rows that a partner lacks.
    unmatched: Vec<usize>,
    /// Those of them that are held out.
    unmatched_test: Vec<usize>,
}

impl FinishedTraining<'_> {
    /// Describes the data and the split. The label party also fits its own models, adds them to the model's
    /// file, and compares them with the joint one on the held-out rows.
    pub fn evaluate(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        model: &mut Model,
    ) -> Result<Evaluation> {
        let target = self.data.input.labels.as_ref().map(|labels| labels.open(self.closed));
        let mut evaluation = match target {
            Some(target) => {
                context.stage("evaluate", |context| self.compare(context, folder, model, target))?
            }
            None => Evaluation::default(),
        };
        let PendingEvaluation { train, test, tables, .. } = self.pending;
        evaluation.rows = Rows::of_split(self.data.input.table.rows(), train.len(), test.len());
        let input = &self.data.input;
        let facts = DataFacts {
            file: input.table.file(),
            label: input.label_name.as_deref(),
            aggregation: input.aggregation.as_ref(),
            skipped: &input.skipped,
            unmatched: input.rows.len() - self.common.len(),
            columns: &tables.features,
        };
        let sides = [train, test].map(|rows| self.population(rows, target));
        evaluation.opening.extend([report::data(&facts), report::split(self.split_method(), sides)]);
        evaluation.sections.extend(self.stability(model));
        Ok(evaluation)
    }

    fn compare(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        model: &mut Model,
        target: &Target,
    ) -> Result<Evaluation> {
        let Self {
            data,
            plan,
            pending: PendingEvaluation { train, test, joint, is_bands_only, without, .. },
            ..
        } = *self;
        let (own, party) = (self.fit_own(target)?, &*model.party);
        let alone = |rows: &[usize]| own.alone.local_scores(party, &data.inputs(&own.alone.schema), rows);
        let sample = |scored: Scored, rows: &[usize]| {
            alone(rows).map(|alone| Sample { scored, alone, labels: target.pick(rows) })
        };
        let matched = sample(joint.pick(&Vec::from_iter(0..test.len())), test)?;
        let of_train = joint.pick(&Vec::from_iter(test.len()..joint.predictions.len()));
        let trained = (!of_train.predictions.is_empty()).then(|| sample(of_train, train)).transpose()?;
        let score_unmatched = |fallback: &Fallback| {
            sample(
                fallback.score(party, &data.inputs(fallback.inputs()), &own.unmatched_test)?,
                &own.unmatched_test,
            )
        };
        let unmatched = own.fallback.as_ref().map(score_unmatched).transpose()?;
        let book = [&test[..], &own.unmatched_test].concat();
        let whole_book = unmatched
            .as_ref()
            .map(|unmatched| sample(matched.scored.and(&unmatched.scored), &book))
            .transpose()?;

        let samples = Samples {
            party,
            response: &model.predictor.response,
            bands: plan.agreement.score.bands.as_ref(),
            is_bands_only: *is_bands_only,
            matched: &matched,
            whole_book: whole_book.as_ref(),
            train: trained.as_ref(),
            baseline: data
                .validation
                .baseline
                .as_ref()
                .map(|baseline| baseline.of_rows(&book, &own.trained, target)),
            other: None,
            without,
        };
        let mut evaluation = samples.measure(folder)?;
        if test.is_empty() && data.validation.dates.is_some() {
            context.progress.warn("`test_from` holds out no common row, so there are no metrics");
        } else if !evaluation.has_metrics() && !test.is_empty() {
            context.progress.warn("the held-out rows all have the same label, so there are no metrics");
        }
        self.save_scores(folder, &samples, (&own.unmatched_test, unmatched.as_ref()))?;
        if !own.unmatched.is_empty() {
            let scores = [alone(self.common)?.predictions, alone(&own.unmatched)?.predictions];
            let sides = [self.common, &own.unmatched].map(|rows| self.population(rows, Some(target)));
            let (index, metrics) = (shift("", &scores[0], &scores[1]).index(), evaluation.metrics.as_ref());
            evaluation.sections.push(report::coverage(
                sides,
                (&scores, samples.response.family),
                index,
                metrics,
            ));
        }
        if let Some(fallback) = &own.fallback {
            let tables = save::fallback(folder, party, fallback, data, &plan.agreement)?;
            evaluation.sections.push(report::fallback(&tables, samples.response.family));
        }

        let columns = data.inputs(&model.predictor.schema);
        let reference = model.reference.get_or_insert_default();
        reference.training_rows = training_rows::fingerprints(&data.input, &columns, &own.trained);
        reference.training_rows.sort_unstable();
        (reference.alone, reference.fallback) = (Some(own.alone), own.fallback);
        store::model::stage(model, folder).map(|()| evaluation)
    }

    fn fit_own(&self, target: &Target) -> Result<OwnModels> {
        let Self { data, common, plan, pending, .. } = *self;
        let unmatched = data.input.rows_besides(common);
        let unmatched_test = self.held_out_of(&unmatched);
        let trained = data.input.rows_besides(&[&pending.test[..], &unmatched_test].concat());
        let secret = data.secret_for(common, &plan.secret);
        let rows = OwnRows {
            data,
            agreement: &plan.agreement,
            rows: &trained,
            target: target.pick(&trained),
            secret,
        };
        let is_matched =
            || Vec::from_iter((0..target.rows()).map(|row| unmatched.binary_search(&row).is_err()));
        let fallback = plan.agreement.score.fallback.map(|_| rows.fallback(&is_matched())).transpose()?;
        Ok(OwnModels { alone: rows.alone()?, fallback, trained, unmatched, unmatched_test })
    }

    /// Lists the unmatched rows that are held out. A row follows its mark or its group. Of the others, the
    /// job's share is drawn at random if there is a fallback to measure.
    fn held_out_of(&self, unmatched: &[usize]) -> Vec<usize> {
        let Self { data, plan, pending: PendingEvaluation { train, test, .. }, .. } = *self;
        let units = data.validation.units(data.input.id_list());
        let mut sides = HashMap::new();
        for (rows, is_held_out) in
            [(train, false), (test, true)].into_iter().filter(|_| data.validation.groups.is_some())
        {
            sides.extend(rows.iter().map(|&row| (units[row], is_held_out)));
        }
        let share = plan.agreement.score.fallback.map_or(0.0, |_| plan.agreement.split.test);
        let coin = plan.secret.derive("unmatched split");
        let is_drawn =
            |unit: &str| share > 0.0 && (coin.number(unit.as_bytes()) as f64) < share * 2f64.powi(128);
        let is_held_out = |&row: &usize| match &data.validation.marks {
            Some(marks) => marks[row],
            None => sides.get(units[row]).copied().unwrap_or_else(|| is_drawn(units[row])),
        };
        unmatched.iter().copied().filter(is_held_out).collect()
    }

    fn save_scores(
        &self,
        folder: &mut Folder,
        samples: &Samples,
        (unmatched, fallback): (&[usize], Option<&Sample>),
    ) -> Result<()> {
        let PendingEvaluation { train, test, joint, has_scores_file: false, .. } = self.pending else {
            return Ok(());
        };
        let parts = [
            (test, Some(samples.matched), (true, true), 0),
            (train, samples.train, (true, false), test.len()),
            (&unmatched.to_vec(), fallback, (false, true), 0),
        ];
        let mut lines = Vec::new();
        for (rows, sample, (is_matched, is_held_out), start) in parts {
            let Some(Sample { scored, alone, labels }) = sample else { continue };
            lines.extend(rows.iter().enumerate().map(|(place, &row)| TrainingLine {
                row,
                score: (if is_matched { joint } else { scored }, start + place),
                is_matched,
                is_held_out,
                truth: (labels, alone, place),
            }));
        }
        let Samples { response, bands, is_bands_only, .. } = *samples;
        let format = ScoreFormat { joint, response, bands, is_bands_only, has_fallback: fallback.is_some() };
        save::training_scores(folder, &self.data.input, format, lines, self.plan.agreement.split.score_train)
    }

    fn population(&self, rows: &[usize], target: Option<&Target>) -> Population {
        let dates =
            self.data.validation.dates.as_ref().map(|(_, dates)| pick(dates, rows)).unwrap_or_default();
        Population {
            rows: rows.len(),
            positives: target
                .filter(|_| self.plan.agreement.model.family() == Family::Logistic)
                .map(|target| rows.iter().filter(|&&row| target.classes()[row]).count()),
            period: dates.iter().min().zip(dates.iter().max()).map(|(&first, &last)| [first, last]),
        }
    }

    fn split_method(&self) -> SplitMethod {
        match &self.data.validation {
            _ if self.data.input.labels.is_none() => SplitMethod::Unknown,
            Validation { dates: Some((from, _)), .. } => SplitMethod::ByDate(*from),
            Validation { marks: Some(_), .. } => SplitMethod::ByColumn,
            Validation { groups: Some(_), .. } => SplitMethod::ByGroup,
            _ => SplitMethod::AtRandom,
        }
    }

    /// Compares the held-out rows with the training rows, in this party's features and in the score if both
    /// have one.
    fn stability(&self, model: &Model) -> Option<Section> {
        let PendingEvaluation { test, joint, .. } = self.pending;
        let features = &model.predictor.features;
        let of_feature = |(feature, column): (&Feature, &Column)| Stability {
            name: format!("{}.{}", model.party, feature.name),
            bin_names: feature.bins.names(),
            sizes: [feature.sizes.clone(), feature.bins.sizes(&feature.bins.assign(&column.values, test))],
        };
        let mut all: Vec<_> = features.iter().zip(self.data.columns(features)).map(of_feature).collect();
        let scores =
            joint.predictions.split_at_checked(test.len()).filter(|(_, trained)| !trained.is_empty());
        all.extend(scores.map(|(held_out, trained)| shift("(score)", trained, held_out)));
        (!test.is_empty() && !all.is_empty()).then(|| report::stability(&all))
    }
}

/// Counts two sets of scores in the deciles of the first.
fn shift(name: &str, first: &[f64], second: &[f64]) -> Stability {
    let bins = Bins::Ranges { cuts: quantile_cuts(first.into(), 10), special: Vec::new() };
    let sizes = |scores: &[f64]| {
        bins.sizes(&bins.assign(&Values::Numbers(scores.into()), &Vec::from_iter(0..scores.len())))
    };
    Stability { name: name.into(), bin_names: bins.names(), sizes: [first, second].map(sizes) }
}

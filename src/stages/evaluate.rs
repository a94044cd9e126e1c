//! The `evaluate` stage: the joint model beside the label party's own, on rows that neither was trained on.
//!
//! It is the only stage that reads true labels, so it runs once the link has closed.

use verfed_core::format::{count, grouped, quoted_list};
use verfed_core::{Result, refuse};
use verfed_data::bands::{BandFigures, Bands};
use verfed_data::model::{Model, Predictor, Reference};
use verfed_data::table::{Column, ParseOptions};
use verfed_data::target::pick;
use verfed_net::Closed;
use verfed_protocols::context::Context;

use super::plan::Plan;
use super::read::{Input, ScoringData, TrainingData};
use super::score::Scores;
use super::{alone, training_rows};
use crate::checkpoint::PendingEvaluation;
use crate::outcome::{Comparison, Rows};
use crate::output::Folder;
use crate::report::{self, Section};
use crate::store;

/// Both models' metrics, and the report's sections on them.
#[derive(Default)]
pub struct Evaluation {
    /// The comparison, which is known only at the label party, and only for rows of both classes.
    pub metrics: Option<Comparison>,
    /// The rows and positives of each band, if the job has bands.
    pub bands: Vec<BandFigures>,
    pub sections: Vec<Section>,
}

/// A training run whose link has closed, and which has yet to be evaluated.
pub struct FinishedTraining<'a> {
    pub data: &'a TrainingData,
    pub common: &'a [usize],
    pub plan: &'a Plan,
    pub pending: &'a PendingEvaluation,
    pub closed: &'a Closed,
}

/// The label party's own model from a saved model's file, with its inputs from a later file.
pub struct Baseline<'a> {
    alone: &'a Predictor,
    columns: Vec<Column>,
    /// The sorted fingerprints of the rows that either model was trained on.
    training_rows: &'a [[u8; 6]],
}

impl FinishedTraining<'_> {
    /// Fits the label party's own model, adds it to the model's file, and compares the two on the held-out
    /// rows.
    pub fn evaluate(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        model: &mut Model,
    ) -> Result<Evaluation> {
        let Self {
            data,
            common,
            plan,
            pending: PendingEvaluation { test, joint, is_bands_only, .. },
            closed,
        } = *self;
        let Some(labels) = &data.input.labels else { return Ok(Evaluation::default()) };
        context.stage("evaluate", |context| {
            let (target, rows) = (labels.open(closed), data.rows_besides(test));
            let alone =
                alone::fit(data, &plan.agreement, &rows, target, &data.secret_for(common, &plan.secret))?;
            let probabilities = alone.local_probabilities(&data.columns(&alone.features), test)?;
            let bands = (plan.agreement.score.bands.as_ref(), *is_bands_only);
            let evaluation =
                compare(&model.party, (joint, bands), &probabilities, &pick(target.classes(), test));
            if evaluation.metrics.is_none() && !joint.is_empty() {
                context.progress.warn("the held-out rows all have the same label, so there are no metrics");
            }
            let columns = data.columns(model.predictor.inputs());
            let reference = model.reference.get_or_insert_default();
            reference.training_rows = training_rows::fingerprints(&data.input, &columns, &rows);
            reference.training_rows.sort_unstable();
            reference.alone = Some(alone);
            store::model::stage(model, folder).map(|()| evaluation)
        })
    }
}

impl<'a> Baseline<'a> {
    /// Reads the inputs of the label party's own model. A feature party has none.
    pub fn read(model: &'a Model, input: &Input, options: ParseOptions) -> Result<Option<Self>> {
        let Some(Reference { alone, training_rows, .. }) = &model.reference else { return Ok(None) };
        let Some(alone) = alone else {
            refuse!(
                "{} is from a run that stopped before its own evaluation; run `train` again here, in a \
                 simulation with --force",
                store::model::FILE
            )
        };
        // Without one of its inputs, the gain would be overstated.
        let is_absent =
            |name: &&String| input.table.position(name).is_none_or(|column| input.table.is_unread(column));
        let absent = quoted_list(alone.schema.iter().map(|schema| &schema.name).filter(is_absent));
        if !absent.is_empty() {
            refuse!(
                "{} lacks {absent}; `evaluate` needs all the columns that this party trained with, \
                 to measure `alone`",
                input.table.file()
            );
        }
        let columns = input.table.read_as(&Vec::from_iter(&alone.schema), &input.rows, options)?;
        Ok(Some(Self { alone, columns, training_rows }))
    }

    /// Compares it with the joint model's `scores`, on the common rows that neither was trained on.
    pub fn evaluate(
        &self,
        context: &mut Context,
        data: &ScoringData,
        common: &[usize],
        scores: &Scores,
        closed: &Closed,
    ) -> Result<(Rows, Evaluation)> {
        context.stage("evaluate", |context| {
            let target = data.input.labels.as_ref().expect("`evaluate` requires labels").open(closed);
            let fingerprints = training_rows::fingerprints(&data.input, &data.columns(), common);
            let is_new = |&place: &usize| self.training_rows.binary_search(&fingerprints[place]).is_err();
            let places: Vec<_> = (0..common.len()).filter(is_new).collect();
            let sizes = Rows::of_split(data.input.table.rows(), common.len() - places.len(), places.len());
            if sizes.test == 0 && sizes.train > 0 {
                refuse!(
                    "the model was trained on all {} common rows, so they cannot measure it; \
                     give it other rows",
                    grouped(common.len())
                );
            } else if sizes.train > 0 {
                let left_out = count(sizes.train, "row");
                context
                    .progress
                    .warn(format!("{left_out} left out of the metrics: the model was trained on them"));
            }
            let rows = pick(common, &places);
            let alone = self.alone.local_probabilities(&Vec::from_iter(&self.columns), &rows)?;
            let (joint, labels) = (pick(&scores.probabilities, &places), pick(target.classes(), &rows));
            let evaluation = compare(
                &context.name(),
                (&joint, (scores.bands.as_ref(), scores.is_bands_only)),
                &alone,
                &labels,
            );
            if evaluation.metrics.is_none() {
                refuse!("metrics need common rows of both labels, and there are none");
            }
            Ok((sizes, evaluation))
        })
    }
}

/// Compares both models. If the joint one's probabilities only stand for bands, it has only metrics of ranks.
fn compare(
    party: &str,
    (joint, (bands, is_bands_only)): (&[f64], (Option<&Bands>, bool)),
    alone: &[f64],
    labels: &[bool],
) -> Evaluation {
    let Some(mut metrics) = Comparison::of(joint, alone, labels) else { return Evaluation::default() };
    if is_bands_only {
        [metrics.joint.log_loss, metrics.joint.brier, metrics.joint.accuracy] = [f64::NAN; 3];
    }
    let bands = bands.map(|bands| bands.figures(joint, labels)).unwrap_or_default();
    let mut sections = report::performance(party, metrics, joint, alone, labels);
    sections.extend((!bands.is_empty()).then(|| report::bands(&bands)));
    Evaluation { metrics: Some(metrics), bands, sections }
}

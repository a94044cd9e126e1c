//! The evaluation of a saved model on a later file.

use std::collections::HashMap;

use verfed_core::format::{count, grouped, quoted, quoted_list};
use verfed_core::{Progress, Result, refuse};
use verfed_crypto::Id;
use verfed_data::model::Predictor;
use verfed_data::scored::Scored;
use verfed_data::table::Column;
use verfed_data::target::pick;
use verfed_data::trained::{Model, Reference};
use verfed_net::Closed;
use verfed_protocols::context::Context;

use super::measure::Evaluation;
use super::sample::{Sample, Samples};
use crate::job::Private;
use crate::outcome::Rows;
use crate::output::Folder;
use crate::stages::read::{Baseline, Input, ScoringData};
use crate::stages::score::{self, Scores, Unmatched};
use crate::stages::training_rows;
use crate::store;

/// The label party's own model from a saved model's file, with its inputs from a later file.
pub struct OwnModel<'a> {
    alone: &'a Predictor,
    columns: Vec<Column>,
    baseline: Option<Baseline>,
}

/// The common rows of a later file, and a saved model's scores of them.
pub struct LaterRows<'a> {
    pub model: &'a Model,
    pub data: &'a ScoringData,
    pub common: Vec<usize>,
    pub scores: Scores,
}

impl<'a> OwnModel<'a> {
    /// Reads the inputs of the label party's own model, and the baseline. A feature party has neither.
    pub fn read(
        model: &'a Model,
        input: &Input,
        private: &Private,
        progress: &mut Progress,
    ) -> Result<Option<Self>> {
        let Some(Reference { alone, .. }) = &model.reference else { return Ok(None) };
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
                "{} lacks {absent}; `evaluate` needs all the columns that this party trained with, to \
                 measure `alone`",
                input.table.file()
            );
        }
        let columns = input.table.read_as(
            &Vec::from_iter(&alone.schema),
            &input.rows,
            private.table.parse_options(),
        )?;
        let baseline = match private.label().and_then(|settings| settings.baseline.as_ref()).filter(is_absent)
        {
            Some(name) => {
                progress.warn(format!(
                    "{} lacks {}, so there is no baseline",
                    input.table.file(),
                    quoted(name)
                ));
                None
            }
            None => Baseline::read(&input.table, &input.rows, private)?,
        };
        Ok(Some(Self { alone, columns, baseline }))
    }

    /// Compares the first of the `scored` models with the label party's own, and with the second if there is
    /// one. It uses only the rows that no model was trained on.
    pub fn evaluate(
        &self,
        context: &mut Context,
        folder: &mut Folder,
        scored: &[LaterRows],
        closed: &Closed,
    ) -> Result<Evaluation> {
        context.stage("evaluate", |context| {
            let (first @ LaterRows { model, data, common, scores }, second) = (&scored[0], scored.get(1));
            let labels = data.input.labels.as_ref().expect("`evaluate` requires labels").open(closed);
            let (ids, theirs) = (data.input.id_hashes(), second.map(LaterRows::new_places));
            let mut places = first.new_among(common);
            places.retain(|&place| {
                theirs.as_ref().is_none_or(|theirs| theirs.contains_key(&ids[common[place]]))
            });
            let (rows, sizes) = (
                pick(common, &places),
                Rows::of_split(data.input.table.rows(), common.len() - places.len(), places.len()),
            );
            report_left_out(sizes, second.is_some(), &mut context.progress)?;

            let sample = |scored: Scored, rows: &[usize]| {
                let alone = self.alone.local_scores(&model.party, &Vec::from_iter(&self.columns), rows);
                alone.map(|alone| Sample { scored, alone, labels: labels.pick(rows) })
            };
            let (mut book, joint) = (rows.clone(), scores.joint.pick(&places));
            let of_unmatched = |Unmatched { rows, scored, .. }| {
                let places = first.new_among(&rows);
                book.extend(pick(&rows, &places));
                sample(joint.and(&scored.pick(&places)), &book)
            };
            let whole_book = score::unmatched_rows(context, data, common)?.map(of_unmatched).transpose()?;
            let of_second = |(LaterRows { scores, .. }, theirs): (&LaterRows, HashMap<Id, usize>)| {
                let places: Vec<_> = rows.iter().map(|&row| theirs[&ids[row]]).collect();
                (scores.joint.pick(&places), scores.is_bands_only)
            };
            let samples = Samples {
                party: &model.party,
                response: &model.predictor.response,
                bands: scores.bands.as_ref(),
                is_bands_only: scores.is_bands_only,
                matched: &sample(joint, &rows)?,
                whole_book: whole_book.as_ref(),
                train: None,
                baseline: self
                    .baseline
                    .as_ref()
                    .map(|baseline| baseline.of_rows(&book, &Vec::from_iter(0..ids.len()), labels)),
                other: second.zip(theirs).map(of_second),
                without: &[],
            };
            match samples.measure(folder)? {
                evaluation if !evaluation.has_metrics() => {
                    refuse!(
                        "metrics need common rows of both labels, or of different outcomes, and there are \
                         none"
                    )
                }
                evaluation => Ok(Evaluation { rows: sizes, ..evaluation }),
            }
        })
    }
}

impl LaterRows<'_> {
    /// Lists the places of those of these rows that the model was not trained on.
    fn new_among(&self, rows: &[usize]) -> Vec<usize> {
        let trained = self.model.reference.as_ref().map_or(&[][..], |reference| &reference.training_rows);
        let fingerprints = training_rows::fingerprints(&self.data.input, &self.data.columns(), rows);
        (0..rows.len()).filter(|&place| trained.binary_search(&fingerprints[place]).is_err()).collect()
    }

    /// Finds the place among the scores of each id that the model was not trained on.
    fn new_places(&self) -> HashMap<Id, usize> {
        let ids = self.data.input.id_hashes();
        self.new_among(&self.common).into_iter().map(|place| (ids[self.common[place]], place)).collect()
    }
}

/// Says how many common rows are left out as training rows, and refuses if all are.
fn report_left_out(sizes: Rows, has_second: bool, progress: &mut Progress) -> Result<()> {
    let model = if has_second { "one model or the other" } else { "the model" };
    if sizes.test == 0 && sizes.train > 0 {
        refuse!(
            "{model} was trained on all {} common rows, so they cannot measure it; give it other rows",
            grouped(sizes.common)
        );
    } else if sizes.train > 0 {
        progress.warn(format!(
            "{} left out of the metrics: {model} was trained on them",
            count(sizes.train, "row")
        ));
    }
    Ok(())
}

//! What `predict`, `evaluate` and `drift` have in common: load a model → read → align → score.

use std::path::Path;

use super::input::{Input, Labelling};
use super::party::Party;
use super::scores::{self, Scores};
use super::{align, disclosure, guards};
use crate::error::{Result, refuse};
use crate::model::{Model, Predictor};
use crate::store;
use crate::table::Column;
use crate::words::{count, some_of};

/// New rows, read for a saved model. Nothing is fitted again.
pub(super) struct Application {
    pub model: Model,
    pub input: Input,
    /// The values of the model's inputs.
    columns: Vec<Column>,
}

impl Application {
    pub fn read(party: &mut Party, model_folder: &Path, labelling: Labelling) -> Result<Self> {
        let model = load(party, model_folder)?;
        party.stage("read", |party| {
            let (input, columns) = read_for(party, &model.predictor, labelling)?;
            Ok(Self { model, input, columns })
        })
    }

    pub fn columns(&self) -> Vec<&Column> {
        self.columns.iter().collect()
    }

    /// The common rows, as indices into `input.rows`, and at the label party their scores.
    pub fn score(
        &self,
        party: &mut Party,
        more_disclosures: &[String],
    ) -> Result<(Vec<usize>, Option<Scores>)> {
        disclosure::announce(
            party,
            [
                &disclosure::of_prediction(&party.job.roster, self.model.predictor.part.kind()),
                more_disclosures,
            ]
            .concat(),
        );
        let run = party.connect(Some(&self.model.run))?;
        let common = align::stage(party, &self.input, run)?;
        guards::check_scored_rows(party, common.len())?;
        let scores = party.stage("score", |party| {
            scores::compute(
                party,
                &party.job.agreement.model,
                &self.model.predictor,
                &self.input,
                &self.columns(),
                &common,
            )
        })?;
        match self.input.rows.len() - common.len() {
            _ if common.is_empty() => party.context.progress.warn(align::NOTHING_IN_COMMON),
            unknown if unknown > 0 && scores.is_some() => party
                .context
                .progress
                .warn(format!("{} not scored: a partner lacks the id", count(unknown, "row"))),
            _ => {}
        }
        Ok((common, scores))
    }
}

/// The party's table, and the values of the predictor's inputs.
pub(super) fn read_for(
    party: &mut Party,
    predictor: &Predictor,
    labelling: Labelling,
) -> Result<(Input, Vec<Column>)> {
    let mut input = Input::read(party, labelling)?;
    input.protect_embeddings(party)?;
    let needed = predictor.inputs().map(|feature| (feature.name.as_str(), feature.bins.kind()));
    let columns = input.columns(&party.private, needed)?;
    Ok((input, columns))
}

pub(super) fn load(party: &mut Party, folder: &Path) -> Result<Model> {
    let path = folder.join(party.name()).join(store::model::FILE);
    if !path.exists() {
        refuse!("there is no {}; --model names the --out folder of an earlier `train`", path.display());
    }
    let model = store::model::load(&path)?;
    if model.party != party.name() {
        refuse!("{} is the part of {}, not of {}", path.display(), some_of([&model.party]), party.name());
    }
    if model.parties != party.job.roster.holder_names() {
        refuse!(
            "{} was trained by {}, and this job has other parties or roles",
            path.display(),
            some_of(&model.parties)
        );
    }
    if model.embeddings != party.private.embeddings {
        refuse!(
            "{} was trained with other `embeddings` settings than this job has; the file lists them",
            path.display()
        );
    }
    disclosure::add_embeddings(party);
    Ok(model)
}

//! What `predict`, `evaluate` and `drift` have in common: load a model → read → align → score.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::input::{Input, Labelling};
use super::party::Party;
use super::scores::{self, Scores};
use super::{align, disclosure, guards, score_guard};
use crate::disclosure::Disclosure;
use crate::error::{Result, refuse};
use crate::job::Role;
use crate::model::{Model, Predictor};
use crate::scoring::doubts;
use crate::table::Column;
use crate::words::{count, some_of};
use crate::{link, store};

/// In fewer rows, a partner may well know nobody.
const LONG_FILE: usize = 100;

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
            score_guard::check_saved(party, &model.predictor, &columns, input.rows.len())?;
            Ok(Self { model, input, columns })
        })
    }

    pub fn columns(&self) -> Vec<&Column> {
        self.columns.iter().collect()
    }

    pub fn check_columns(&self) -> Result<()> {
        check_columns(&self.input, &self.model.predictor, &self.columns)
    }

    /// The common rows, as indices into `input.rows`, and at the label party their scores.
    pub fn score(
        &self,
        party: &mut Party,
        more_disclosures: &[Disclosure],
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
        let mut scores = party.stage("score", |party| {
            scores::compute(
                party,
                &party.job.agreement.model,
                &self.model.predictor,
                &self.input,
                &self.columns(),
                &common,
            )
        })?;
        let mut warnings = self.warnings(party, &common);
        if let Some(scores) = &mut scores {
            doubts::receive(&mut party.context.link, &mut warnings)?;
            let doubtful = warnings.iter().filter(|warning| !warning.is_empty()).count();
            if doubtful > 0 {
                party
                    .context
                    .progress
                    .warn(format!("{} scored with a doubt about a value", count(doubtful, "row")));
            }
            scores.warnings = Some(warnings);
        } else {
            doubts::send(
                &mut party.context.link,
                &warnings.iter().map(|warning| !warning.is_empty()).collect::<Vec<_>>(),
            )?;
        }
        match self.input.rows.len() - common.len() {
            _ if common.is_empty() && scores.is_some() && self.input.table.rows() >= LONG_FILE => {
                refuse!("{}", align::NOTHING_IN_COMMON)
            }
            _ if common.is_empty() => party.context.progress.warn(align::NOTHING_IN_COMMON),
            unknown if unknown > 0 && scores.is_some() => party
                .context
                .progress
                .warn(format!("{} not scored: a partner lacks the id", count(unknown, "row"))),
            _ => {}
        }
        Ok((common, scores))
    }

    /// This party's first doubt about each of these rows, or nothing. Its log gets each column's first.
    fn warnings(&self, party: &mut Party, rows: &[usize]) -> Vec<String> {
        let mut warnings = vec![String::new(); rows.len()];
        for (schema, column) in self.model.predictor.schema.iter().zip(&self.columns) {
            let doubts = schema.doubts(&column.values);
            let doubtful: Vec<_> =
                (0..rows.len()).filter_map(|place| Some((place, doubts[rows[place]]?))).collect();
            if let Some(&(place, doubt)) = doubtful.iter().min_by_key(|(place, _)| rows[*place]) {
                let (table, others) = (&self.input.table, count(doubtful.len(), "row"));
                let line = table.line(self.input.rows[rows[place]]);
                let about = doubt.about(&schema.name);
                party
                    .context
                    .progress
                    .warn(format!("{}, {line}: {about}; the column is in doubt in {others}", table.file()));
            }
            for (place, doubt) in doubtful {
                if warnings[place].is_empty() {
                    warnings[place] = doubt.about(&schema.name);
                }
            }
        }
        warnings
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
    let columns = input.columns(&party.private, &predictor.schema.iter().collect::<Vec<_>>())?;
    Ok((input, columns))
}

/// Refuses a file in which a whole column differs from what the model was trained on.
pub(super) fn check_columns(input: &Input, predictor: &Predictor, columns: &[Column]) -> Result<()> {
    match predictor.schema.iter().zip(columns).find_map(|(schema, column)| schema.fault(&column.values)) {
        Some(fault) => refuse!("{}: {fault}", input.table.file()),
        None => Ok(()),
    }
}

pub(super) fn load(party: &mut Party, folder: &Path) -> Result<Model> {
    let path = model_file(party, &folder.join(party.name()))?;
    if !path.exists() {
        refuse!("there is no {}; --model names the --out folder of an earlier `train`", path.display());
    }
    let model = store::model::load(&path)?;
    if model.simulated && !party.outcome.simulated {
        refuse!(
            "{} was trained in a simulation, so it runs only with --simulate; run `train` with --as, or name another --model",
            path.display()
        );
    }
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
    if model.converged == Some(false) {
        party.context.progress.warn("the model's training stopped at `max_passes`, before it had converged");
    }
    party.spelt_ids = model.spelt_ids;
    disclosure::add_own(party);
    Ok(model)
}

/// The file of this party's part. After a `train` that was cut in its ending, a feature party may hold
/// several, and then it meets the label party first, to hear which model counts.
fn model_file(party: &mut Party, folder: &Path) -> Result<PathBuf> {
    let pending = store::model::pending_runs(folder);
    if party.role() != Role::Features || pending.is_empty() {
        return Ok(folder.join(store::model::FILE));
    }
    let is_service = party.outcome.command == "serve";
    party.meet(if is_service { Duration::MAX } else { party.job.agreement.link.wait() })?;
    let wanted = link::model_at_label_party(&mut party.context.link)?;
    let Some(run) = pending.iter().find(|run| Some(run.as_str()) == wanted) else {
        return Ok(folder.join(store::model::FILE));
    };
    let path = folder.join(store::model::pending_file(run));
    party.context.progress.note(format!(
        "{} uses {}, since the label party has that run's model; run that `train` again to get its tables",
        party.name(),
        path.display()
    ));
    Ok(path)
}

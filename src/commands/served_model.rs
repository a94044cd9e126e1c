//! Finding and loading a model for `serve`, with its table.

use std::path::{Path, PathBuf};

use verfed_core::{Progress, Result, Role, refuse};
use verfed_data::bands::Lookup;
use verfed_data::trained::Model;
use verfed_protocols::context::Context;
use verfed_protocols::scoring::blind;

use super::saved_model;
use super::setup::Setup;
use crate::serve::{
    ListMaker, Loaded, QueryReader, ServedModel, ServedTable, TableWatcher, default_scores_an_id,
};
use crate::stages::Purpose;
use crate::stages::read::{Labelling, ScoringData, TableSpec};
use crate::store;

/// A feature party's models. Each folder is the `--out` of a `train`, or has several such folders in it.
pub(super) struct ModelFiles<'a> {
    pub setup: &'a Setup<'a>,
    pub folders: &'a [&'a Path],
}

impl ModelFiles<'_> {
    /// Returns the file of this party's part in the folder of one `train`.
    pub fn main(setup: &Setup, folder: &Path) -> PathBuf {
        folder.join(setup.name()).join(store::model::FILE)
    }

    /// Lists the files to load at the start. A folder without any model is listed too, so that it gives the
    /// usual error.
    pub fn first(&self) -> Vec<PathBuf> {
        let is_first =
            |folder: &&&Path| Self::main(self.setup, folder).exists() || self.within(folder).next().is_none();
        self.folders.iter().filter(is_first).map(|folder| Self::main(self.setup, folder)).collect()
    }

    /// Finds the file of the model with this id, which may be any text.
    pub fn find(&self, id: &str, progress: &Progress) -> Option<PathBuf> {
        let mut files = self.folders.iter().flat_map(|folder| self.within(folder));
        let file = files.find(|file| store::model::load(file).is_ok_and(|model| model.run == id))?;
        progress.note(format!("the label party asks for the model {id}; loading {}", file.display()));
        Some(file)
    }

    /// Lists a folder's models, with those that a `train` left pending when it was cut as it closed.
    fn within(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let inner = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        inner.chain([folder.into()]).flat_map(|folder| {
            let own = folder.join(self.setup.name());
            let pending =
                store::model::pending_runs(&own).into_iter().map(|run| store::model::pending_file(&run));
            pending
                .chain([store::model::FILE.into()])
                .map(move |name| own.join(name))
                .filter(|file| file.is_file())
        })
    }
}

/// Loads a model and reads its table. A feature party keys its list too, which it keeps in `list_file`.
pub(super) fn load<'a>(
    setup: &'a Setup,
    context: &mut Context,
    file: &Path,
    list_file: Option<PathBuf>,
) -> Result<Loaded<'a>> {
    let (agreement, features) = (&setup.job.agreement, setup.private.features());
    let saved = saved_model::load_file(setup, &mut context.progress, file)?;
    let (id, predictor, fallback) =
        (saved.run.clone(), saved.predictor.clone(), saved_model::fallback(setup, &saved)?.cloned());
    let (lookup, terms) = (agreement.score.lookup, setup.private.sharing().terms(&predictor));
    terms.check(&predictor)?;
    let scores_an_id = features.and_then(|settings| {
        settings.max_scores_an_id_a_day.or(default_scores_an_id(settings, &predictor.part))
    });
    if lookup == Lookup::Blind
        && blind::check(&predictor, terms.bands_only).map(|_| scores_an_id.is_some())?
    {
        refuse!(
            "under lookup = \"blind\" a partner cannot tell ids apart, and so cannot keep \
             `max_scores_an_id_a_day`"
        );
    }

    let mut lists =
        features.map(|settings| ListMaker::new(lookup, terms, setup.list_cache(list_file, settings)));
    let mut read = move |context: &mut Context| {
        let data = read_table(setup, context, &saved)?;
        let (ids, mut table) =
            (lists.as_ref().map(|_| data.input.id_hashes()), ServedTable::new(data, &setup.private.table));
        if let Some((lists, ids)) = lists.as_mut().zip(ids) {
            lists.add_to(&mut table, context, &saved.predictor, &ids)?;
        }
        Ok(table)
    };
    let watcher = TableWatcher::start(&setup.private.table, || read(context))?;
    let reader = features
        .is_none()
        .then(|| QueryReader::new(&predictor, fallback.as_ref(), &setup.private.table, &agreement.align));
    let (table, cipher, bands) = (watcher.table(), agreement.model.cipher(), agreement.score.bands.clone());
    let model =
        ServedModel { id, predictor, fallback, reader, table, cipher, bands, lookup, terms, scores_an_id };
    Ok(Loaded { model, watcher, read: Box::new(read) })
}

/// Reads the party's table with the checks of `predict`, and refuses one that would score nobody.
fn read_table(setup: &Setup, context: &mut Context, model: &Model) -> Result<ScoringData> {
    let spec = TableSpec {
        spelt_ids: model.spelt_ids,
        model: Some(&model.predictor),
        recipe: model.aggregation.as_ref(),
        ..setup.table(Labelling::Ignored)?
    };
    let data = ScoringData::read(
        &spec,
        &model.predictor,
        saved_model::fallback(setup, model)?,
        &mut context.progress,
    )?;
    data.check_columns(&model.predictor)?;
    // Only the label party can do without rows, since its requests may bring the values.
    let (rows, table) = (data.input.rows.len(), &data.input.table);
    if rows == 0 && (setup.role() != Role::Label || table.rows() > 0) {
        refuse!(
            "{} has no row to score: none has an id and, where those are set, consent and what `require` \
             asks",
            table.file()
        );
    }
    setup.plan(Purpose::Model).score_guard().check_saved(context, &model.predictor, &data.columns, rows)?;
    Ok(data)
}

//! A model that a party serves, with its table.

use std::sync::Arc;
use std::thread::Scope;

use verfed_core::Result;
use verfed_data::bands::{Bands, Lookup};
use verfed_data::fallback::Fallback;
use verfed_data::model::Predictor;
use verfed_protocols::context::Context;
use verfed_protocols::cross_product::Cipher;
use verfed_protocols::scoring::{JointScorer, Terms, blind};

use super::query::QueryReader;
use super::reload::TableWatcher;
use super::table::{ServedTable, SharedTable};
use crate::threads;

/// A party's part of a model, and the settings that it scores under.
pub struct ServedModel {
    pub id: String,
    pub predictor: Predictor,
    /// The label party's model for an id that a partner lacks, if the job asks for one.
    pub fallback: Option<Fallback>,
    /// The label party's reader of requests.
    pub reader: Option<QueryReader>,
    pub table: SharedTable,
    pub cipher: Cipher,
    pub bands: Option<Bands>,
    pub lookup: Lookup,
    pub terms: Terms,
    /// A feature party's limit on the scores of one id in a day.
    pub scores_an_id: Option<usize>,
}

/// A model whose table has been read once, with the means of reading it again.
pub struct Loaded<'a> {
    pub model: ServedModel,
    pub watcher: TableWatcher,
    pub read: Box<ReadTable<'a>>,
}

type ReadTable<'a> = dyn FnMut(&mut Context) -> Result<ServedTable> + Send + 'a;

impl ServedModel {
    /// Agrees with the peers of a new connection on what the label party gets.
    pub fn start(&self, context: &mut Context) -> Result<JointScorer> {
        let scorer =
            JointScorer::start(context, self.cipher, &self.predictor, self.bands.as_ref(), self.terms)?;
        if self.lookup == Lookup::Blind {
            blind::check(&self.predictor, scorer.is_bands_only())?;
        }
        Ok(scorer)
    }
}

impl<'a> Loaded<'a> {
    /// Keeps the table in step with its file for as long as the result lives. That work has a pool of its
    /// own, so that no request waits behind it.
    pub(super) fn watch<'s>(self, scope: &'s Scope<'s, '_>, mut context: Context) -> Result<Arc<ServedModel>>
    where
        'a: 's,
    {
        let Self { model, mut watcher, mut read } = self;
        let pool = threads::pool(rayon::current_num_threads())?;
        let model = Arc::new(model);
        let in_use = Arc::downgrade(&model);
        scope.spawn(move || {
            while in_use.strong_count() > 0 {
                let change = watcher.poll(|| pool.install(|| read(&mut context)));
                // A service that is stopping abandons the read, which is no fault of the table.
                if let Some(change) = change.filter(|_| context.link.check().is_ok()) {
                    change.report(&context.name(), &mut context.progress);
                }
            }
        });
        Ok(model)
    }
}

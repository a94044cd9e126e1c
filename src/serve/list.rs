//! Making a feature party's list, in which the label party looks ids up, for each version of its table.

use std::sync::Arc;

use verfed_core::Result;
use verfed_crypto::Id;
use verfed_data::bands::Lookup;
use verfed_data::model::Predictor;
use verfed_protocols::context::Context;
use verfed_protocols::lists::BlindList;
use verfed_protocols::scoring::lookup::List;
use verfed_protocols::scoring::{Batch, Terms, blind};

use super::table::{self, ServedTable};
use crate::clock;
use crate::stages::list_cache::ListCache;

/// A maker of lists, which reuses what it can of the previous one.
pub struct ListMaker {
    lookup: Lookup,
    terms: Terms,
    cache: ListCache,
    last: Option<Arc<List>>,
}

impl ListMaker {
    pub fn new(lookup: Lookup, terms: Terms, cache: ListCache) -> Self {
        Self { lookup, terms, cache, last: None }
    }

    /// Gives the table its list. `ids` are those of the rows that can be scored, in the order of its columns.
    pub fn add_to(
        &mut self,
        table: &mut ServedTable,
        context: &mut Context,
        predictor: &Predictor,
        ids: &[Id],
    ) -> Result<()> {
        let last = self.last.clone().filter(|list| self.cache.is_valid(list.made()));
        let new = match (self.lookup, last.as_deref()) {
            (Lookup::Known, Some(List::Known(last))) => {
                self.cache.update(context, last, ids)?.map(List::Known)
            }
            (Lookup::Known, _) => {
                let stored = self.cache.keyed(context);
                let updated = self.cache.update(context, &stored, ids)?;
                Some(List::Known(updated.unwrap_or(stored)))
            }
            (Lookup::Blind, last) => {
                let (columns, rows) = (&Vec::from_iter(&table.columns), &Vec::from_iter(0..ids.len()));
                let doubtful: Vec<_> = rows
                    .iter()
                    .map(|&row| table::is_doubtful(&predictor.schema, &table.values(row)))
                    .collect();
                let entries = blind::entries(
                    context.link.roster(),
                    Batch { predictor, columns, rows },
                    self.terms,
                    &doubtful,
                )?;
                match last {
                    Some(List::Blind(last)) if last.is_of(ids, &entries) => None,
                    _ => Some(List::Blind(BlindList::new(context, ids, entries, clock::now())?)),
                }
            }
        };
        self.last = new.map(Arc::new).or(last);
        table.key_expiry = self.last.as_ref().map(|list| self.cache.expiry(list.made()));
        table.list = self.last.clone();
        Ok(())
    }
}

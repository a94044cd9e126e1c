//! Where a party keeps a cached list, and for how long its key lasts.

use std::io;
use std::path::{Path, PathBuf};

use verfed_core::{Progress, Result};
use verfed_crypto::Id;
use verfed_protocols::context::Context;
use verfed_protocols::lists::{KeyedList, TagList};

use crate::clock::{self, SECONDS_A_DAY};
use crate::store::lists;

/// One list's file. Without one, nothing is kept.
#[derive(Default)]
pub struct ListCache {
    pub path: Option<PathBuf>,
    pub key_days: usize,
    /// A digest of the partner, the table and the rules for ids. Two lists under one key could be compared,
    /// so each has its own.
    pub scope: [u8; 32],
}

impl ListCache {
    /// Returns the Unix time at which a key that was drawn at `made` must be renewed.
    pub fn expiry(&self, made: i64) -> i64 {
        made.saturating_add(SECONDS_A_DAY.saturating_mul(self.key_days.try_into().unwrap_or(i64::MAX)))
    }

    /// Tells whether such a key may still be used. One from a clock that was ahead may not.
    pub fn is_valid(&self, made: i64) -> bool {
        (made..self.expiry(made)).contains(&clock::now())
    }

    /// Returns the keyholder's stored list, or an empty one with a new key.
    pub fn keyed(&self, context: &mut Context) -> KeyedList {
        let stored = self
            .path
            .as_deref()
            .and_then(|path| lists::load_keyed(path, &self.scope))
            .filter(|list| self.is_valid(list.made));
        stored.unwrap_or_else(|| KeyedList::new(context.rng.bytes(), clock::now(), Vec::new()))
    }

    /// Brings a list up to these ids and stores it. Returns `None` if it has just those already.
    pub fn update(&self, context: &mut Context, list: &KeyedList, ids: &[Id]) -> Result<Option<KeyedList>> {
        let updated = list.updated(context, ids)?;
        if let Some(list) = &updated {
            self.save(&mut context.progress, |path| lists::save_keyed(path, &self.scope, list));
        }
        Ok(updated)
    }

    pub fn tags(&self) -> TagList {
        self.path.as_deref().and_then(lists::load_tags).unwrap_or_default()
    }

    pub fn save_tags(&self, list: &TagList, progress: &mut Progress) {
        self.save(progress, |path| lists::save_tags(path, list));
    }

    fn save(&self, progress: &mut Progress, write: impl FnOnce(&Path) -> io::Result<()>) {
        if let Some((path, Err(cause))) = self.path.as_deref().map(|path| (path, write(path))) {
            progress.warn(format!(
                "cannot write {}, so the next run starts without that list: {cause}",
                path.display()
            ));
        }
    }
}

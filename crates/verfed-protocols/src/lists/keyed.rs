//! A list that keeps its key, so that an update costs work only for the ids that were added or removed.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::Id;
use verfed_crypto::oprf::Key;
use zeroize::Zeroizing;

use super::tags::{self, Tag};
use crate::context::Context;

/// A keyholder's ids and their tags.
pub struct KeyedList {
    /// What the key is derived from.
    pub seed: Zeroizing<[u8; 32]>,
    /// When the seed was drawn, in Unix time.
    pub made: i64,
    /// Each id, as a number, and its tag, in the order of the ids.
    pub rows: Vec<[u128; 2]>,
    /// The tags in their own order, which says nothing of the ids.
    pub(crate) tags: Vec<Tag>,
    pub(crate) key: Key,
}

impl KeyedList {
    pub fn new(seed: [u8; 32], made: i64, rows: Vec<[u128; 2]>) -> Self {
        let mut tags: Vec<_> = rows.iter().map(|row| row[1]).collect();
        tags.par_sort_unstable();
        Self { key: Key::derive(&seed, b"verfed list"), seed: seed.into(), made, rows, tags }
    }

    /// Makes the list of these distinct ids under the same key, or returns `None` if they are those that it
    /// has.
    pub fn updated(&self, context: &mut Context, ids: &[Id]) -> Result<Option<Self>> {
        tags::check_length(ids.len())?;
        let mut ids: Vec<_> = ids.iter().map(|&id| u128::from_be_bytes(id)).collect();
        ids.par_sort_unstable();
        let (mut earlier, mut rows, mut new) =
            (self.rows.iter().peekable(), Vec::with_capacity(ids.len()), Vec::new());
        for id in ids {
            while earlier.next_if(|row| row[0] < id).is_some() {}
            match earlier.next_if(|row| row[0] == id) {
                Some(&row) => rows.push(row),
                None => new.push(id.to_be_bytes()),
            }
        }
        if new.is_empty() && rows.len() == self.rows.len() {
            return Ok(None);
        }
        let tags = tags::evaluate(context, &self.key, &new, tags::tag)?;
        rows.extend(new.into_iter().zip(tags).map(|(id, tag)| [u128::from_be_bytes(id), tag]));
        rows.sort();
        Ok(Some(Self::new(*self.seed, self.made, rows)))
    }

    pub(crate) fn has(&self, id: &Id) -> bool {
        self.rows.binary_search_by_key(&u128::from_be_bytes(*id), |row| row[0]).is_ok()
    }
}

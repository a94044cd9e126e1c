//! A list in which each tag carries an entry, encrypted under the function's value at its id.
//!
//! Its keyholder cannot tell which entry is opened, and so cannot refuse an old one. So a list never changes:
//! each new list has a new key, and the old key is dropped with the old list.

use rayon::prelude::*;
use verfed_core::Result;
use verfed_crypto::oprf::Key;
use verfed_crypto::{Hash, Id};
use zeroize::Zeroizing;

use super::tags::{self, Tag};
use crate::context::Context;
use crate::pairwise_masks::IdMasks;

/// The least step of a padded length.
const MIN_STEP: usize = 1024;

/// A keyholder's ids, each with an entry that starts with a number.
pub struct BlindList {
    /// When the key was drawn, in Unix time.
    pub made: i64,
    pub(crate) key: Key,
    /// The rows and the padding, in the order of their tags.
    rows: Vec<Row>,
    entries: Vec<u8>,
    width: usize,
    digest: [u8; 32],
}

struct Row {
    tag: Tag,
    key: [u8; 16],
    id: Id,
    /// The index of its entry. A padding row uses the first entry, under a key that nobody can find.
    place: usize,
}

impl BlindList {
    /// Keys a list of at least one id. The entries are of one size, and in the order of the ids.
    pub fn new(context: &mut Context, ids: &[Id], entries: Vec<u8>, made: i64) -> Result<Self> {
        tags::check_length(ids.len())?;
        let key = Key::derive(&Zeroizing::new(context.rng.bytes()), b"verfed blind list");
        let values =
            tags::evaluate(context, &key, ids, |output| (tags::tag(output), tags::entry_key(output)))?;
        let mut rows: Vec<_> = values
            .into_iter()
            .zip(ids)
            .zip(0..)
            .map(|(((tag, key), &id), place)| Row { tag, key, id, place })
            .collect();
        let (length, rng) = (
            ids.len().next_multiple_of((ids.len().next_power_of_two() / 32).max(MIN_STEP)),
            &mut context.rng,
        );
        rows.resize_with(length, || Row {
            tag: Tag::from_be_bytes(rng.bytes()),
            key: rng.bytes(),
            id: rng.bytes(),
            place: 0,
        });
        rows.par_sort_unstable_by_key(|row| row.tag);
        Ok(Self { made, key, rows, width: entries.len() / ids.len(), digest: digest(ids, &entries), entries })
    }

    /// Tells whether it was made of these very ids and entries.
    pub fn is_of(&self, ids: &[Id], entries: &[u8]) -> bool {
        self.digest == digest(ids, entries)
    }

    pub(crate) fn tags(&self) -> Vec<Tag> {
        self.rows.iter().map(|row| row.tag).collect()
    }

    /// Masks the number of the entry at one tag, and encrypts the entry.
    pub(crate) fn encrypted(&self, index: usize, masks: &IdMasks, nonce: &[u8; 16]) -> Vec<u8> {
        let row = &self.rows[index];
        let mut entry = self.entries[row.place * self.width..][..self.width].to_vec();
        let number = entry.first_chunk_mut().expect("an entry starts with a number");
        *number = i64::from_le_bytes(*number).wrapping_add(masks.of(&row.id)).to_le_bytes();
        tags::apply_pad(&mut entry, &row.key, nonce);
        entry
    }
}

fn digest(ids: &[Id], entries: &[u8]) -> [u8; 32] {
    Hash::Sha256.of("blind list", &[ids.as_flattened(), entries])
}

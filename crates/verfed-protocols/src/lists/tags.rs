//! The tags of a list, as its keyholder's partner holds them.

use rayon::prelude::*;
use verfed_core::format::grouped;
use verfed_core::{Result, refuse};
use verfed_crypto::oprf::{Key, Output};
use verfed_crypto::{Hash, Id};

use crate::context::Context;

/// The start of the function's value at an id.
pub type Tag = u128;

/// The most ids in a list, whose tags take 1 GiB.
pub const MAX_IDS: usize = 1 << 26;
/// The ids that are keyed between two checks of whether the run has stopped. `TASK` is those of one parallel
/// task.
const BLOCK: usize = 8192;
const TASK: usize = 256;

/// Tags in rising order, each with an encrypted entry if the list is blind.
#[derive(Default)]
pub struct TagList {
    pub tags: Vec<Tag>,
    pub(super) entries: Vec<u8>,
    pub(super) nonce: [u8; 16],
}

impl TagList {
    pub fn new(tags: Vec<Tag>) -> Self {
        Self { tags, ..Self::default() }
    }

    /// Finds the id at which the function has this value, and decrypts its entry.
    pub(crate) fn find(&self, output: &Output) -> Option<Vec<u8>> {
        let (place, width) =
            (self.tags.binary_search(&tag(output)).ok()?, self.entries.len() / self.tags.len());
        let mut entry = self.entries[place * width..][..width].to_vec();
        if width > 0 {
            apply_pad(&mut entry, &entry_key(output), &self.nonce);
        }
        Some(entry)
    }
}

pub(crate) fn tag(output: &Output) -> Tag {
    Tag::from_be_bytes(output.as_chunks().0[0])
}

/// Returns the key of an id's entry, which its tag says nothing about.
pub(super) fn entry_key(output: &Output) -> [u8; 16] {
    output.as_chunks().0[1]
}

/// Encrypts or decrypts an entry of up to 64 bytes. Each sending of a list has its own nonce.
pub(super) fn apply_pad(entry: &mut [u8], key: &[u8; 16], nonce: &[u8; 16]) {
    let pad: [u8; 64] = Hash::Sha256.expand("blind entry", [*key, *nonce].as_flattened());
    assert!(entry.len() <= pad.len());
    entry.iter_mut().zip(pad).for_each(|(byte, pad)| *byte ^= pad);
}

/// Computes what `keep` takes from the function's value at each id.
pub(super) fn evaluate<T: Send>(
    context: &mut Context,
    key: &Key,
    ids: &[Id],
    keep: impl Fn(&Output) -> T + Sync,
) -> Result<Vec<T>> {
    let mut kept = Vec::with_capacity(ids.len());
    for block in ids.chunks(BLOCK) {
        context.link.check()?;
        let task = |ids: &[Id]| Vec::from_iter(key.evaluate(ids).iter().map(&keep));
        context.crypto(|_| kept.par_extend(block.par_chunks(TASK).flat_map_iter(task)));
    }
    Ok(kept)
}

/// Refuses a list that its partner would not take.
pub(super) fn check_length(ids: usize) -> Result<()> {
    if ids > MAX_IDS {
        refuse!("a table that is served has at most {} rows", grouped(MAX_IDS));
    }
    Ok(())
}

//! Sending a list's tags, or what has changed in them. They go in pieces, so that a service can answer in
//! between.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::tags::{MAX_IDS, Tag, TagList};

/// The most tags that a piece removes, and the most that it adds.
const PIECE: usize = 4096;

/// One message of an update.
#[derive(Deserialize, Serialize)]
pub struct Piece {
    /// Whether the update replaces the whole list.
    is_whole: bool,
    nonce: [u8; 16],
    removed: Vec<[u8; 16]>,
    added: Vec<[u8; 16]>,
    entries: Vec<u8>,
    is_last: bool,
}

/// An update, as its sender holds it.
#[derive(Default)]
pub struct Update {
    is_whole: bool,
    removed: Vec<Tag>,
    added: Vec<Tag>,
    pieces_sent: usize,
}

/// An update, as far as its receiver has it.
#[derive(Default)]
pub struct PartialUpdate {
    pub is_whole: bool,
    pub is_complete: bool,
    removed: Vec<Tag>,
    added: TagList,
}

impl Update {
    pub fn whole(tags: Vec<Tag>) -> Self {
        Self { is_whole: true, added: tags, ..Self::default() }
    }

    /// Finds the changes between two lists of tags in rising order.
    pub fn between(old: &[Tag], new: &[Tag]) -> Self {
        Self { removed: difference(old, new), added: difference(new, old), ..Self::default() }
    }

    /// Makes the next piece, unless the last one has been made. `entry` gives the entry of the added tag at
    /// an index.
    pub fn next_piece(&mut self, nonce: [u8; 16], entry: impl Fn(usize) -> Vec<u8>) -> Option<Piece> {
        let (start, longest) = (self.pieces_sent * PIECE, self.removed.len().max(self.added.len()));
        if start >= longest.max(1) {
            return None;
        }
        self.pieces_sent += 1;
        let range = |tags: &[Tag]| -> Range<usize> { start.min(tags.len())..(start + PIECE).min(tags.len()) };
        let bytes = |tags: &[Tag]| tags[range(tags)].iter().map(|tag| tag.to_be_bytes()).collect();
        Some(Piece {
            is_whole: self.is_whole,
            nonce,
            removed: bytes(&self.removed),
            added: bytes(&self.added),
            entries: range(&self.added).flat_map(entry).collect(),
            is_last: start + PIECE >= longest,
        })
    }
}

impl PartialUpdate {
    /// Takes a piece of a list whose entries have `width` bytes, or says what is wrong with it. `most` bounds
    /// the tags that are removed and those that are added.
    pub fn add(&mut self, piece: Piece, width: usize, most: [usize; 2]) -> Result<(), &'static str> {
        let is_short = piece.removed.len().max(piece.added.len()) < PIECE && !piece.is_last;
        if self.is_complete
            || is_short
            || piece.entries.len() != width * piece.added.len()
            || (width > 0 && !piece.is_whole)
        {
            return Err("a piece of a list that does not fit");
        }
        for (tags, more, most) in
            [(&mut self.removed, piece.removed, most[0]), (&mut self.added.tags, piece.added, most[1])]
        {
            let last = tags.len().saturating_sub(1);
            tags.extend(more.into_iter().map(Tag::from_be_bytes));
            if tags.len() > most || !tags[last..].is_sorted() {
                return Err("tags that are too many or out of order");
            }
        }
        self.added.entries.extend(piece.entries);
        (self.is_whole, self.is_complete, self.added.nonce) = (piece.is_whole, piece.is_last, piece.nonce);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        !self.is_whole && self.removed.is_empty() && self.added.tags.is_empty()
    }

    /// Brings the list up to date.
    pub fn apply(self, list: &mut TagList) -> Result<(), &'static str> {
        if self.is_whole {
            *list = self.added;
        } else if !self.is_empty() {
            list.tags = difference(&list.tags, &self.removed);
            list.tags.extend(self.added.tags);
            // This sort merges the two runs that are in order already.
            list.tags.sort();
        }
        if list.tags.len() > MAX_IDS { Err("too many tags") } else { Ok(()) }
    }
}

/// Lists the tags that `others` lacks. Both are in rising order.
fn difference(tags: &[Tag], others: &[Tag]) -> Vec<Tag> {
    let mut others = others.iter().peekable();
    let is_absent = |tag: &Tag| {
        while others.next_if(|other| *other < tag).is_some() {}
        others.peek() != Some(&tag)
    };
    tags.iter().copied().filter(is_absent).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(verfed_testing::seeded(24))]

        #[test]
        fn an_update_turns_the_old_tags_into_the_new(ends in [0..3 * PIECE, 0..3 * PIECE], steps in [1..4usize, 1..4usize], is_whole: bool) {
            let [old, new] = [0, 1].map(|side| Vec::from_iter((0..ends[side].next_multiple_of(1024) as Tag).step_by(steps[side])));
            let mut update = if is_whole { Update::whole(new.clone()) } else { Update::between(&old, &new) };
            let (mut arriving, mut list) = (PartialUpdate::default(), TagList::new(old));
            while let Some(piece) = update.next_piece([0; 16], |_| Vec::new()) {
                arriving.add(piece, 0, [list.tags.len(), new.len()]).unwrap();
            }
            prop_assert!(arriving.is_complete && arriving.apply(&mut list).is_ok() && list.tags == new);
        }
    }
}

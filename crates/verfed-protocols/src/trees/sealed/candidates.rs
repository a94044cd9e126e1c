//! The splits that a party offers, of which its peer knows only how many there are.
//!
//! Levels cannot be ranked in secret, so a category splits one level against the rest. Each column's list is
//! padded to whole blocks of `model.bins`, so its length says little about the column.

use verfed_core::{PartyId, Result};
use verfed_net::{Link, Message};

use super::precision::check_size;
use crate::trees::feature::{Layout, TreeFeature};
use crate::trees::sample::Sample;
use crate::trees::task::Task;

const BLOCKS: Message<Vec<u16>> = Message::large("blocks");

/// One way to split a node.
pub(super) struct Candidate {
    pub column: usize,
    /// Whether each slot goes left. None does in padding, which is never chosen.
    pub left: Vec<bool>,
}

/// How many candidates each of a party's columns has.
pub(super) struct Counts {
    /// The party, or `None` for the label party.
    owner: Option<PartyId>,
    by_column: Vec<usize>,
}

/// Lists this party's candidates, column after column.
pub(super) fn list(task: Task) -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for (column, feature) in task.features.iter().enumerate() {
        let mut lefts = of_feature(feature);
        lefts.resize(
            lefts.len().max(1).next_multiple_of(task.settings.bins),
            vec![false; feature.layout.slots],
        );
        all.extend(lefts.into_iter().map(|left| Candidate { column, left }));
    }
    check_size(task.settings, task.rows, all.len()).map(|()| all)
}

impl Counts {
    /// Tells a peer this party's counts. Returns the label party's and then the partner's.
    pub fn exchange(link: &mut Link, peer: PartyId, task: Task, own: &[Candidate]) -> Result<[Self; 2]> {
        let (bins, label) = (task.settings.bins, link.roster().label_party());
        let blocks: Vec<_> =
            own.chunk_by(|a, b| a.column == b.column).map(|run| (run.len() / bins) as u16).collect();
        link.send(peer, BLOCKS, &blocks)?;
        let counts = |party, blocks: Vec<u16>| Self {
            owner: (party != label).then_some(party),
            by_column: blocks.into_iter().map(|blocks| usize::from(blocks) * bins).collect(),
        };
        let (own, theirs) = (counts(link.me(), blocks), counts(peer, link.receive(peer, BLOCKS)?));
        if theirs.by_column.contains(&0) || check_size(task.settings, task.rows, theirs.total()).is_err() {
            return Err(link.violation(peer, "blocks past the limits"));
        }
        Ok(if peer == label { [theirs, own] } else { [own, theirs] })
    }

    pub fn total(&self) -> usize {
        self.by_column.iter().sum()
    }

    /// Lists the candidates of the columns that a tree samples.
    pub fn sampled(&self, sample: &Sample) -> Vec<usize> {
        let ends: Vec<_> = self
            .by_column
            .iter()
            .scan(0, |end, count| {
                *end += count;
                Some(*end)
            })
            .collect();
        let columns = sample.columns(self.owner, self.by_column.len()).into_iter();
        columns.flat_map(|column| ends[column] - self.by_column[column]..ends[column]).collect()
    }
}

/// Lists a feature's splits. Ordered slots are cut at each threshold, with the others on either side. Each
/// other slot also stands against the rest.
fn of_feature(feature: &TreeFeature) -> Vec<Vec<bool>> {
    let Layout { slots, ordered } = feature.layout;
    let mut sizes = vec![0; slots];
    for (&slot, size) in feature.slots.iter().zip(&feature.sizes) {
        sizes[usize::from(slot)] += size;
    }
    let free: Vec<_> = (ordered..slots).filter(|&slot| sizes[slot] > 0).collect();
    let mut lefts: Vec<Vec<bool>> = Vec::new();
    let mut add = |goes_left: &dyn Fn(usize) -> bool| {
        let rows: usize = (0..slots).filter(|&slot| goes_left(slot)).map(|slot| sizes[slot]).sum();
        // A value that no training row has goes with the larger side.
        let side = |slot| {
            if slot >= ordered && sizes[slot] == 0 { 2 * rows > feature.codes.len() } else { goes_left(slot) }
        };
        if 0 < rows && rows < feature.codes.len() {
            lefts.push((0..slots).map(side).collect());
        }
    };
    for cut in 1..ordered {
        add(&|slot| slot < cut);
    }
    for cut in (0..ordered).filter(|_| !free.is_empty()) {
        add(&|slot| slot < cut || slot >= ordered);
    }
    for &single in free.iter().filter(|_| free.len() > 1) {
        add(&|slot| slot == single);
    }
    lefts
}

//! One party's part of a boosted forest.
//!
//! A tree's leaves are numbered from left to right, so each side of a split is a run of them. A party holds
//! only its own splits. Each closes, for a row, the leaves on the side that the row does not take; the one
//! leaf that no party closes is the row's. In a sealed tree, a run of leaves that no party splits counts as
//! its last.

use verfed_core::PartyId;
use verfed_crypto::bits::Bits;

use crate::bins::Bins;
use crate::encoding::Feature;
use crate::table::Column;

/// The most leaves in a whole forest.
pub const MAX_LEAVES: usize = 1 << 20;
/// The greatest depth of a sealed tree.
pub const MAX_SEALED_DEPTH: usize = 8;
/// The most that one sealed tree adds to a score, either way.
pub const MAX_SEALED_VALUE: f64 = 8.0;

/// One party's part of every tree, with the bins that its splits use.
#[derive(Clone, Default)]
pub struct Forest {
    /// Each feature's bins, which the splits name.
    pub bins: Vec<Bins>,
    /// The training rows in each bin. A level that counts as average takes the side with more of them.
    pub sizes: Vec<Vec<usize>>,
    /// The log odds before the first tree. It is zero at a feature party.
    pub base: f64,
    pub trees: Vec<Tree>,
    /// If the trees are sealed, the partner's side of each. The list is empty at a feature party.
    pub sealed: Option<Vec<PartnerSplits>>,
}

/// What the label party knows of the partner that a sealed tree was grown with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartnerSplits {
    /// Its place among the feature parties.
    pub partner: usize,
    /// The leaves under each of its splits, in its own order.
    pub splits: Vec<Span>,
}

/// One party's part of a tree: its own splits, and at the label party the leaves' values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    pub leaves: usize,
    pub splits: Vec<Split>,
    /// What each leaf adds to the log odds. It is empty at a feature party.
    pub values: Vec<f64>,
}

/// A split on one of this party's features.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: usize,
    /// The bins that go left.
    pub left: Vec<u8>,
    pub span: Span,
}

/// A tree as the label party knows it while training, with every party's splits.
#[derive(Clone)]
pub struct GrownTree {
    /// The splits, in the order in which they were made.
    pub branches: Vec<Branch>,
    /// What each leaf adds to the log odds.
    pub values: Vec<f64>,
    /// The leaf of every training row, sampled or not.
    pub leaf_of: Vec<u16>,
}

/// A split on any party's column, as the label party knows it.
#[derive(Clone)]
pub struct Branch {
    pub column: ColumnId,
    pub gain: f64,
    /// Whether each slot of the column's histogram goes left.
    pub left: Vec<bool>,
    pub span: Span,
}

/// A column of any party, by its owner and its place among the owner's columns.
#[derive(Clone, Copy)]
pub struct ColumnId {
    /// The feature party that owns the column, or `None` for the label party.
    pub owner: Option<PartyId>,
    pub index: usize,
}

/// The leaves under a split: the first on the left, the first on the right, and the first past both.
pub type Span = [usize; 3];

impl Forest {
    /// Counts the leaves of all the trees.
    pub fn leaves(&self) -> usize {
        self.trees.iter().map(|tree| tree.leaves).sum()
    }

    /// Finds whether each row goes left at each of this party's splits, tree by tree.
    pub fn sides(&self, columns: &[&Column], rows: &[usize]) -> Vec<Vec<Bits>> {
        // A level that counts as average gets a code past every bin.
        let code = |bin: Option<u8>| bin.unwrap_or(u8::MAX);
        let place = |(bins, column): (&Bins, &&Column)| {
            bins.place(&column.values, rows).into_iter().map(code).collect()
        };
        let codes: Vec<Vec<_>> = self.bins.iter().zip(columns).map(place).collect();
        let side = |Split { feature, left, .. }: &Split| {
            let mut table = [false; 256];
            table[usize::from(u8::MAX)] = self.is_larger(*feature, left);
            for &bin in left {
                table[usize::from(bin)] = true;
            }
            Bits::looked_up(&codes[*feature], &table)
        };
        self.trees.iter().map(|tree| tree.splits.iter().map(side).collect()).collect()
    }

    /// Marks, for each row in turn, the leaves of each tree that this party's splits close.
    pub fn closed(&self, columns: &[&Column], rows: &[usize]) -> Vec<bool> {
        let codes: Vec<_> =
            self.bins.iter().zip(columns).map(|(bins, column)| bins.place(&column.values, rows)).collect();
        let mut closed = vec![false; rows.len() * self.leaves()];
        let mut rest = &mut closed[..];
        for (row, _) in rows.iter().enumerate() {
            for tree in &self.trees {
                let leaves = rest.split_off_mut(..tree.leaves).expect("there is a mark for each leaf");
                for Split { feature, left, span: [first, middle, end] } in &tree.splits {
                    let goes_left = codes[*feature][row]
                        .map_or_else(|| self.is_larger(*feature, left), |bin| left.contains(&bin));
                    leaves[if goes_left { *middle..*end } else { *first..*middle }].fill(true);
                }
            }
        }
        closed
    }

    /// Computes each row's log odds from the leaves that any party closes. Returns `None` unless exactly one
    /// leaf of each tree is open.
    pub fn log_odds(&self, closed: &[bool]) -> Option<Vec<f64>> {
        let row = |mut rest: &[bool]| {
            self.trees.iter().try_fold(self.base, |sum, tree| {
                let mut open = rest.split_off(..tree.leaves)?.iter().zip(&tree.values).filter(|leaf| !leaf.0);
                open.next().filter(|_| open.next().is_none()).map(|(_, value)| sum + value)
            })
        };
        closed.chunks(self.leaves()).map(row).collect()
    }

    /// Returns how many rows to score in one batch, so that their marks take a few megabytes.
    pub fn rows_at_once(&self) -> usize {
        MAX_LEAVES / self.leaves()
    }

    /// Checks that a stored forest could have been grown on these features.
    pub fn fits(&self, features: &[Feature]) -> bool {
        let sound = |tree: &Tree| {
            (1..=MAX_LEAVES).contains(&tree.leaves)
                && [0, tree.leaves].contains(&tree.values.len())
                && tree
                    .splits
                    .iter()
                    .all(|split| split.feature < self.bins.len() && is_within(split.span, tree.leaves))
        };
        self.bins.iter().map(Bins::kind).eq(features.iter().map(|feature| feature.bins.kind()))
            && self.bins.iter().all(Bins::is_sound)
            && self.trees.iter().all(sound)
            && self.sealed.as_ref().is_none_or(|partners| {
                let of_partner =
                    |index: usize| partners.get(index).map_or(&[][..], |partner| &partner.splits);
                self.trees.iter().enumerate().all(|(index, tree)| is_sealed(tree, of_partner(index)))
            })
            && self.sizes.len() == self.bins.len()
            && (1..=MAX_LEAVES).contains(&self.leaves())
    }

    /// Tells whether these bins of a feature hold most of the training rows.
    fn is_larger(&self, feature: usize, bins: &[u8]) -> bool {
        let sign = |bin: usize| if bins.contains(&(bin as u8)) { 1.0 } else { -1.0 };
        self.sizes[feature].iter().enumerate().map(|(bin, &size)| sign(bin) * size as f64).sum::<f64>() > 0.0
    }
}

/// Checks that a tree is within the limits of sealed ones, and that of any two of its splits one is beside
/// the other or on one side of it.
fn is_sealed(tree: &Tree, partner_splits: &[Span]) -> bool {
    let spans: Vec<_> =
        tree.splits.iter().map(|split| split.span).chain(partner_splits.iter().copied()).collect();
    let is_under =
        |[first, _, end]: Span, above: Span| above.windows(2).any(|side| side[0] <= first && end <= side[1]);
    let nest = |a: Span, b: Span| a[2] <= b[0] || b[2] <= a[0] || is_under(a, b) || is_under(b, a);
    (spans.len() + 1..=1 << MAX_SEALED_DEPTH).contains(&tree.leaves)
        && tree.values.iter().all(|value| value.abs() <= MAX_SEALED_VALUE)
        && spans
            .iter()
            .enumerate()
            .all(|(index, &a)| is_within(a, tree.leaves) && spans[..index].iter().all(|&b| nest(a, b)))
}

/// Checks that a span has a leaf on each side, and fits a tree with so many leaves.
pub fn is_within([first, middle, end]: Span, leaves: usize) -> bool {
    first < middle && middle < end && end <= leaves
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_tree_has_splits_that_nest_and_small_values() {
        let tree = |value| Tree { leaves: 4, splits: Vec::new(), values: vec![value; 4] };
        assert!(is_sealed(&tree(-8.0), &[[2, 3, 4], [0, 2, 4], [0, 1, 2]]));
        assert!(!is_sealed(&tree(8.5), &[]));
        assert!(!is_sealed(&tree(0.0), &[[0, 2, 4], [1, 2, 3]]));
        assert!(!is_sealed(&tree(0.0), &[[0, 2, 4], [0, 2, 4]]));
        assert!(!is_sealed(&Tree { leaves: 512, ..Tree::default() }, &[]));
    }
}

//! Shares of the leaf values that rows reach in sealed trees, in one exchange.
//!
//! The label party follows its own splits, and takes the right side of each of the partner's. It also works
//! out what taking the left side there would add. The partner knows whether its own splits lead the row to
//! that split and then left. So each of the partner's splits takes one product of a bit with a number.

use verfed_core::Result;
use verfed_data::forest::{Span, Tree};

use crate::shares::{Bits, Pair, Shares};

/// One party's part of a tree, and whether each row goes left at each of its splits.
#[derive(Clone, Copy)]
pub(crate) struct Routed<'a> {
    pub tree: &'a Tree,
    pub sides: &'a [Bits],
    /// The partner's splits, at the label party.
    pub partner_splits: &'a [Span],
}

/// Computes shares, modulo `2^bits`, of each row's sum over these trees, in multiples of `1/scale`.
pub(crate) fn total(
    pair: &mut Pair,
    trees: &[Routed],
    rows: usize,
    (scale, bits): (f64, u32),
) -> Result<Shares> {
    let mut totals = Shares::zeros(rows, bits);
    let products = if pair.is_first() {
        let mut gains = Vec::new();
        for tree in trees {
            let mut own = vec![Shares::zeros(rows, bits); tree.partner_splits.len()];
            totals = &totals
                + &tree.follow([0, tree.tree.leaves], &Bits::filled(true, rows), (scale, bits), &mut own);
            gains.extend(own);
        }
        if gains.is_empty() {
            Vec::new()
        } else {
            pair.multiply_by_bits(&[], &[vec![&Shares::concat(&gains)]])?.concat()
        }
    } else {
        let turns: Vec<_> = trees.iter().flat_map(Routed::left_turns).collect();
        pair.multiply_by_bits(&[(&Bits::concat(&turns), vec![bits])], &[])?.concat()
    };
    for products in products.iter().flat_map(|products| products.words().chunks(rows.max(1))) {
        totals = totals.plus(products.iter().copied());
    }
    Ok(totals)
}

/// A split's place among the label party's, or among the partner's.
enum Owner {
    Own(usize),
    Partner(usize),
}

impl Routed<'_> {
    /// Lists the values of the leaves that the label party's own splits leave open for one row.
    pub fn open_values(&self, [first, end]: [usize; 2], row: usize) -> Vec<f64> {
        match self.split_of([first, end]) {
            Some((Owner::Own(own), middle)) => {
                self.open_values(if self.sides[own].get(row) { [first, middle] } else { [middle, end] }, row)
            }
            Some((Owner::Partner(_), middle)) => {
                [self.open_values([first, middle], row), self.open_values([middle, end], row)].concat()
            }
            None => vec![self.tree.values[end - 1]],
        }
    }

    /// Computes the value among these leaves that each `open` row reaches if the partner always sends it
    /// right. Writes what the left side of each of the partner's splits among them would add.
    fn follow(
        &self,
        [first, end]: [usize; 2],
        open: &Bits,
        format: (f64, u32),
        gains: &mut [Shares],
    ) -> Shares {
        match self.split_of([first, end]) {
            Some((Owner::Own(own), middle)) => {
                let left = open & &self.sides[own];
                &self.follow([first, middle], &left, format, gains)
                    + &self.follow([middle, end], &(open ^ &left), format, gains)
            }
            Some((Owner::Partner(theirs), middle)) => {
                let (left, right) = (
                    self.follow([first, middle], open, format, gains),
                    self.follow([middle, end], open, format, gains),
                );
                gains[theirs] = &left - &right;
                right
            }
            None => {
                let value = (self.tree.values[end - 1] * format.0).round() as i64 as u64;
                Shares::new(vec![value; open.len()], format.1).times_own(open)
            }
        }
    }

    /// Finds the split of just these leaves, and its middle: one of this party's, or else one of the
    /// partner's.
    fn split_of(&self, [first, end]: [usize; 2]) -> Option<(Owner, usize)> {
        let covers = |span: &Span| [span[0], span[2]] == [first, end];
        let own = self.tree.splits.iter().position(|split| covers(&split.span));
        let theirs = || {
            self.partner_splits
                .iter()
                .position(covers)
                .map(|index| (Owner::Partner(index), self.partner_splits[index][1]))
        };
        own.map(|index| (Owner::Own(index), self.tree.splits[index].span[1])).or_else(theirs)
    }

    /// Marks, for each of a partner's splits, the rows that its splits lead there and then left.
    fn left_turns(&self) -> Vec<Bits> {
        let splits = || self.tree.splits.iter().map(|split| split.span).zip(self.sides);
        let turn = |([first, _, end], side): (Span, &Bits)| {
            let above = splits()
                .filter(|(span, _)| span[0] <= first && end <= span[2] && span[2] - span[0] > end - first);
            above.fold(
                side.clone(),
                |turn, (span, side)| if end <= span[1] { &turn & side } else { &turn & &!side },
            )
        };
        splits().map(turn).collect()
    }
}

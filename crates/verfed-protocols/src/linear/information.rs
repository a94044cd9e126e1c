//! The information matrix `XᵀWX` over all parties' columns, from shares of the curvatures `W`. Only the label
//! party learns it.
//!
//! ```text
//! label ⇄ partner    cross products   each one's shares of `W` against the products of the other's pairs of columns, and those
//!                                     shares times its own columns against the other's columns
//! partner → label    masked columns   for each later partner: its columns, and those times its shares, less masks that that one has
//! label ⇄ that one   cross products   the block between those two partners
//! partners → label   opened shares    of each entry
//! ```
//!
//! Every block is exact on the same rounded columns, so rounding cannot make the matrix indefinite.

use faer::Mat;
use verfed_core::{PartyId, Result};
use verfed_crypto::integers::{dot, scale_into};
use verfed_net::Array;

use crate::context::Context;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape, join_digits};
use crate::shares::{Pair, Shares};

const MASKED_COLUMNS: Array<u64> = Array::new("masked columns");

/// The fractional bits of a curvature and of a column.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub curvature: u32,
    column: u32,
}

/// The public sizes of the matrix.
pub(super) struct Layout {
    /// Each party's number of columns, the label party's first.
    pub widths: Vec<(PartyId, usize)>,
    /// How many of the label party's last columns are pieces of a baseline hazard. No entry between two
    /// pieces is needed.
    pub pieces: usize,
    pub precision: Precision,
}

/// One party's side of the protocol.
struct Information<'a> {
    context: &'a mut Context,
    product: &'a mut CrossProduct,
    layout: &'a Layout,
    columns: Vec<Vec<i64>>,
    rows: usize,
}

/// A row and a column of the matrix.
type Entry = [usize; 2];

impl Precision {
    /// Divides the bits of a sum over `rows` rows between the curvature and the columns. Curvatures are below
    /// `2^headroom`.
    pub fn new(rows: usize, headroom: u32) -> Self {
        let row_bits = rows.next_power_of_two().ilog2();
        let bits = (63 - row_bits).saturating_sub(headroom).max(16);
        // The cipher takes a product of two columns only up to a norm of 2^48.
        let column = ((bits - 10) / 2).min(15).min((47 - row_bits) / 2);
        Self { curvature: (bits - 2 * column).min(20), column }
    }
}

/// Computes the matrix jointly, and returns it at the label party. There, `curvatures` has one set of shares
/// for each partner. At a partner it has only that partner's.
pub(super) fn matrix(
    context: &mut Context,
    product: &mut CrossProduct,
    layout: &Layout,
    columns: &[&[f64]],
    curvatures: &[Shares],
) -> Result<Option<Mat<f64>>> {
    let (me, rows, Precision { curvature, column }) =
        (context.link.me(), curvatures[0].len(), layout.precision);
    let rounded = |values: &&[f64]| {
        let mut integers = vec![0; rows];
        scale_into(values, f64::from(1 << column), &mut integers);
        integers
    };
    let mut information =
        Information { context, product, layout, columns: columns.iter().map(rounded).collect(), rows };
    let (parties, own) = (
        layout.widths.len(),
        layout.widths.iter().position(|party| party.0 == me).expect("a party with columns has a width"),
    );
    let shares = |partner: usize| &curvatures[if own == 0 { partner - 1 } else { 0 }];
    let mut entries = Vec::new();
    for partner in (1..parties).filter(|&partner| [0, partner].contains(&own)) {
        entries.extend(information.with_label_party([own, partner - own], shares(partner))?);
    }
    for [first, second] in
        (1..parties).flat_map(|first| (first + 1..parties).map(move |second| [first, second]))
    {
        if [0, first, second].contains(&own) {
            entries.extend(information.between_partners(own, [first, second], shares(first))?);
        }
    }
    let size = layout.start(parties);
    let mut matrix = Mat::zeros(size, size);
    for ([row, column_index], sum) in entries {
        let value = sum as f64 / f64::from(curvature + 2 * column).exp2();
        (matrix[(row, column_index)], matrix[(column_index, row)]) = (value, value);
    }
    Ok((own == 0).then_some(matrix))
}

impl Layout {
    /// Returns where a party's columns start, given its place in `widths`.
    pub fn start(&self, party: usize) -> usize {
        self.widths[..party].iter().map(|party| party.1).sum()
    }

    /// Lists the pairs of a party's own columns that have an entry.
    fn pairs(&self, party: usize) -> Vec<Entry> {
        let width = self.widths[party].1;
        let ordinary = if party == 0 { width - self.pieces } else { width };
        (0..ordinary).flat_map(|first| (first..width).map(move |second| [first, second])).collect()
    }

    /// Lists the entries between two parties, by the first one's columns.
    fn block(&self, parties: [usize; 2]) -> Vec<Entry> {
        let [first, second] = parties.map(|party| self.start(party)..self.start(party + 1));
        first.flat_map(|row| second.clone().map(move |column| [row, column])).collect()
    }
}

impl Information<'_> {
    /// Computes a partner's own block and the one between it and the label party. With the first partner, it
    /// also computes the label party's own. `parties` has this party's place, and then its peer's.
    fn with_label_party(&mut self, parties: [usize; 2], curvatures: &Shares) -> Result<Vec<(Entry, i64)>> {
        let Self { layout, columns, rows, .. } = self;
        let (peer, weights): (_, &[i64]) =
            (layout.widths[parties[1]].0, bytemuck::cast_slice(curvatures.words()));
        let [own_pairs, peer_pairs] = parties
            .map(|party| if party == 0 && !parties.contains(&1) { Vec::new() } else { layout.pairs(party) });
        let scale = f64::from(1 << layout.precision.column) + 1.0;
        let shape = |encrypted, plain, norm| Shape {
            rows: *rows,
            encrypted: Operand { columns: encrypted, ..Operand::SHARES },
            plain: Operand { columns: plain, norm },
        };

        let (pairs, columns, norm) = (&own_pairs, &*columns, scale * scale * *rows as f64);
        let a =
            Factor { shape: shape(1, peer_pairs.len(), norm), columns: Columns::shares(curvatures.words()) };
        let b = Factor {
            shape: shape(1, pairs.len(), norm),
            columns: products(move |pair| pairs[pair].map(|index| &columns[index][..])),
        };
        let [of_peer, mut of_own] = self.product.exchange_in_shares(self.context, peer, a, b)?;
        let mut weighted = (usize::MAX, Vec::new());
        for (sum, &[first, second]) in of_own.iter_mut().zip(pairs) {
            if weighted.0 != first {
                weighted = (
                    first,
                    weights
                        .iter()
                        .zip(&columns[first])
                        .map(|(weight, value)| weight.wrapping_mul(*value))
                        .collect(),
                );
            }
            *sum = sum.wrapping_add_signed(dot(&weighted.1, &columns[second]));
        }

        let ([own, theirs], norm) =
            (parties.map(|party| layout.widths[party].1), scale * (*rows as f64).sqrt());
        let a = Factor {
            shape: shape(own, theirs, norm),
            columns: products(move |index| [weights, &columns[index]]),
        };
        let b = Factor {
            shape: shape(theirs, own, norm),
            columns: Columns::by_entry(move |row, index| columns[index][row]),
        };
        let mut crossed = self.product.exchange_in_shares(self.context, peer, a, b)?;

        // From here on both parties list the label party's part first.
        let (mut places, mut pairs, mut sums) = (parties, [own_pairs, peer_pairs], [of_own, of_peer]);
        if parties[0] != 0 {
            places.reverse();
            pairs.reverse();
            sums.reverse();
            crossed.reverse();
        }
        let [first, second] = places.map(|party| layout.widths[party].1);
        let between = (0..first * second)
            .map(|index| crossed[0][index].wrapping_add(crossed[1][index % second * first + index / second]));
        let within = places.into_iter().zip(pairs).flat_map(|(party, pairs)| {
            let start = layout.start(party);
            pairs.into_iter().map(move |pair| pair.map(|index| start + index))
        });
        let entries = within.chain(layout.block(places)).collect();
        self.open(peer, entries, sums.concat().into_iter().chain(between).collect())
    }

    /// Computes the block between two partners, who have no link. The first splits its columns between the
    /// label party and the second, and `curvatures` are shared with the first.
    fn between_partners(
        &mut self,
        own: usize,
        parties: [usize; 2],
        curvatures: &Shares,
    ) -> Result<Vec<(Entry, i64)>> {
        let ([(first, width), (second, others)], label, rows) =
            (parties.map(|party| self.layout.widths[party]), self.layout.widths[0].0, self.rows);
        let Context { link, masks, .. } = &mut *self.context;
        // For each column of the first partner: an additive part of the column, and one of the column times
        // that partner's shares.
        let mut parts: Vec<[Vec<u64>; 2]> = Vec::new();
        for index in 0..width {
            if own == 0 {
                parts.push([
                    link.receive_array(first, MASKED_COLUMNS, rows)?,
                    link.receive_array(first, MASKED_COLUMNS, rows)?,
                ]);
            } else if own == parties[1] {
                parts.push([(); 2].map(|()| masks.masks(first).take(rows).collect()));
            } else {
                let column: &[u64] = bytemuck::cast_slice(&self.columns[index]);
                for values in [
                    column.to_vec(),
                    column
                        .iter()
                        .zip(curvatures.words())
                        .map(|(value, share)| value.wrapping_mul(*share))
                        .collect(),
                ] {
                    let masked = Shares::new(values, 64).plus(masks.masks(second).map(u64::wrapping_neg));
                    link.send_array(label, MASKED_COLUMNS, masked.words())?;
                }
            }
        }
        if own == parties[0] {
            return Ok(Vec::new());
        }

        let norm = (f64::from(1 << self.layout.precision.column) + 1.0) * (rows as f64).sqrt();
        let by_column = Shape {
            rows,
            encrypted: Operand { columns: width, ..Operand::SHARES },
            plain: Operand { columns: others, norm },
        };
        let (by_pair, parts, columns, words) =
            (Shape::of_words(rows, width * others), &parts, &self.columns, curvatures.words());
        let (mut sums, digits) = if own == 0 {
            let weighted = Columns::by_entry(|row, index| {
                words[row].wrapping_mul(parts[index][0][row]).wrapping_add(parts[index][1][row]) as i64
            });
            (
                self.product.ask(self.context, second, Factor { shape: by_column, columns: weighted })?,
                self.product.ask(
                    self.context,
                    second,
                    Factor { shape: by_pair, columns: Columns::shares(words) },
                )?,
            )
        } else {
            let pairs = Columns::digits(|row, pair| {
                parts[pair / others][0][row].wrapping_mul(columns[pair % others][row] as u64)
            });
            (
                self.product.answer_in_shares(
                    self.context,
                    label,
                    Factor { shape: by_column, columns: Columns::by_entry(|row, index| columns[index][row]) },
                )?,
                self.product.answer_in_shares(
                    self.context,
                    label,
                    Factor { shape: by_pair, columns: pairs },
                )?,
            )
        };
        for (pair, (sum, joined)) in
            sums.iter_mut().zip(join_digits(bytemuck::cast_slice(&digits))).enumerate()
        {
            let local = if own == 0 {
                0
            } else {
                dot(bytemuck::cast_slice(&parts[pair / others][1]), &columns[pair % others])
            };
            *sum = sum.wrapping_add_unsigned(joined).wrapping_add(local);
        }
        self.open(if own == 0 { second } else { label }, self.layout.block(parties), bytemuck::cast_vec(sums))
    }

    /// Shows the label party these entries.
    fn open(&mut self, peer: PartyId, entries: Vec<Entry>, shares: Vec<u64>) -> Result<Vec<(Entry, i64)>> {
        let sums =
            Pair::new(self.context, peer).open_to(self.layout.widths[0].0, &Shares::new(shares, 64))?;
        Ok(entries.into_iter().zip(sums.unwrap_or_default()).collect())
    }
}

/// Defines columns that are each the product of two others, modulo 2^64.
fn products<'a>(factors: impl Fn(usize) -> [&'a [i64]; 2] + Copy + Send + Sync + 'a) -> Columns<'a> {
    Columns::by_block(move |rows| {
        move |column: usize, out: &mut [i64]| {
            let [first, second] = factors(column).map(|values| &values[rows.clone()]);
            for (slot, (first, second)) in out.iter_mut().zip(first.iter().zip(second)) {
                *slot = first.wrapping_mul(*second);
            }
        }
    })
}

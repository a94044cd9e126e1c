//! The correlations of all parties' encoded columns, which the label party learns.
//!
//! ```text
//! label ⇄ features   width, widths
//! features → label   spans              how many encoded columns each of its features has
//! features → label   own correlations   among its own columns
//! label ⇄ features   cross product      the label party's columns with each feature party's
//! each pair → label  padded columns     A + R₁ from one, and B + R₂ from the other
//!                    pad products       (A + R₁)ᵀR₂ + Z from one, and R₁ᵀB − Z from the other
//! ```
//!
//! Two feature parties have no connection, but they share a random stream for `R₁`, `R₂` and `Z`.
//! Modulo 2^64 their messages are uniform but for `AᵀB`, which is `(A + R₁)ᵀ(B + R₂)` less both products.

use std::ops::Range;

use faer::Mat;
use rayon::prelude::*;
use verfed_core::format::grouped;
use verfed_core::{PartyId, Result, refuse};
use verfed_crypto::integers::dot;
use verfed_net::Array;

use super::statistics::ColumnStatistics;
use crate::context::Context;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape, fixed};
use crate::widths::Widths;

const SPANS: Array<u32> = Array::new("spans");
const OWN_CORRELATIONS: Array<f64> = Array::new("own correlations");
const PADDED_COLUMNS: Array<i64> = Array::new("padded columns");
const PAD_PRODUCTS: Array<i64> = Array::new("pad products");

const SCALE: f64 = (1 << 16) as f64;
/// The label party's columns in one product. More would force the lattice into a packing that costs more than
/// it saves.
const COLUMNS_AT_ONCE: usize = 8;
const MAX_COLUMNS: usize = 8192;

/// The correlation matrix of all parties' encoded columns, at the label party.
pub struct Correlations {
    pub matrix: Mat<f64>,
    /// The encoded columns in the matrix of each feature, in the order of the statistics. A dropped one has
    /// none.
    pub spans: Vec<Range<usize>>,
}

impl Correlations {
    /// Returns the strongest correlation between any encoded columns of two features.
    pub fn between(&self, first: usize, second: usize) -> f64 {
        let pairs = self.spans[first].clone().flat_map(|i| self.spans[second].clone().map(move |j| (i, j)));
        pairs.map(|pair| self.matrix[pair]).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }

    /// Returns the correlations of the encoded columns that are left, and the feature that each belongs to.
    pub fn of_kept<'a>(&self, statistics: &'a [ColumnStatistics]) -> (Mat<f64>, Vec<&'a str>) {
        let kept = self.spans.iter().zip(statistics).filter(|(_, column)| column.dropped.is_none());
        let (places, names): (Vec<_>, _) =
            kept.flat_map(|(span, column)| span.clone().map(|place| (place, column.name.as_str()))).unzip();
        (Mat::from_fn(places.len(), places.len(), |i, j| self.matrix[(places[i], places[j])]), names)
    }
}

/// Computes the correlations jointly, and returns them at the label party. `columns` are z-scored, and
/// `spans` says how many belong to each own feature that is left.
pub fn correlations(
    context: &mut Context,
    product: &mut CrossProduct,
    widths: &Widths,
    columns: &Mat<f64>,
    spans: Vec<u32>,
    statistics: &[ColumnStatistics],
) -> Result<Option<Correlations>> {
    let (label, partners) = (context.link.roster().label_party(), context.link.roster().feature_parties());
    let size = widths.of(label) + partners.iter().map(|&partner| widths.of(partner)).sum::<usize>();
    if size > MAX_COLUMNS {
        refuse!("correlations take at most {} encoded columns in all; raise `min_iv`", grouped(MAX_COLUMNS));
    }
    let own = columns.transpose() * columns / columns.nrows() as f64;
    if context.link.me() != label {
        context.link.send_array(label, SPANS, &spans)?;
        context.link.send_array(
            label,
            OWN_CORRELATIONS,
            &own.col_iter().flat_map(|column| column.iter().copied()).collect::<Vec<_>>(),
        )?;
        return feature_party(context, product, widths, columns).map(|()| None);
    }

    let offset = |party| {
        widths.of(label)
            + partners
                .iter()
                .take_while(|&&other| other != party)
                .map(|&other| widths.of(other))
                .sum::<usize>()
    };
    let (mut matrix, mut all_spans, rows) = (Mat::zeros(size, size), spans, columns.nrows());
    matrix.submatrix_mut(0, 0, own.nrows(), own.ncols()).copy_from(&own);
    let mut place = |first: usize, second: usize, width: usize, values: &mut dyn Iterator<Item = f64>| {
        for (index, value) in values.enumerate() {
            let (i, j) = (first + index / width, second + index % width);
            (matrix[(i, j)], matrix[(j, i)]) = (value.clamp(-1.0, 1.0), value.clamp(-1.0, 1.0));
        }
    };
    let unscaled = |sum: i64| sum as f64 / (SCALE * SCALE * rows as f64);

    for &partner in &partners {
        let (width, features) = (
            widths.of(partner),
            statistics.iter().filter(|column| column.party == partner && column.dropped.is_none()),
        );
        let spans = context.link.receive_array(partner, SPANS, features.count())?;
        if spans.contains(&0) || spans.iter().map(|&span| span as usize).sum::<usize>() != width {
            return Err(context.link.violation(partner, "spans that do not fit its width"));
        }
        all_spans.extend(spans);
        let theirs = context.link.receive_array(partner, OWN_CORRELATIONS, width * width)?;
        place(offset(partner), offset(partner), width, &mut theirs.into_iter());
        for (first, shape) in shapes(rows, columns.ncols(), width) {
            let columns = Columns::by_entry(|row, column| fixed(SCALE * columns[(row, first + column)]));
            let sums = product.ask(context, partner, Factor { shape, columns })?;
            place(first, offset(partner), width, &mut sums.into_iter().map(unscaled));
        }
    }
    for [a, b] in pairs(&partners) {
        let mut receive = |party| -> Result<_> {
            let padded = context.link.receive_array(party, PADDED_COLUMNS, rows * widths.of(party))?;
            Ok((padded, context.link.receive_array(party, PAD_PRODUCTS, widths.of(a) * widths.of(b))?))
        };
        let ((padded_a, pads_a), (padded_b, pads_b)) = (receive(a)?, receive(b)?);
        let sums = wrapping_product(&padded_a, &padded_b, rows).into_iter().zip(pads_a).zip(pads_b);
        place(
            offset(a),
            offset(b),
            widths.of(b),
            &mut sums.map(|((sum, a), b)| unscaled(sum.wrapping_sub(a).wrapping_sub(b))),
        );
    }

    let (mut lengths, mut end) = (all_spans.into_iter(), 0);
    let span = |column: &ColumnStatistics| {
        let start = end;
        end += if column.dropped.is_none() { lengths.next().unwrap_or(0) as usize } else { 0 };
        start..end
    };
    Ok(Some(Correlations { matrix, spans: statistics.iter().map(span).collect() }))
}

fn feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    widths: &Widths,
    columns: &Mat<f64>,
) -> Result<()> {
    let (me, label, rows) = (context.link.me(), context.link.roster().label_party(), columns.nrows());
    let entry = |row, column| fixed(SCALE * columns[(row, column)]);
    for (_, shape) in shapes(rows, widths.of(label), columns.ncols()) {
        product.answer(context, label, Factor { shape, columns: Columns::by_entry(entry) })?;
    }
    for [a, b] in
        pairs(&context.link.roster().feature_parties()).into_iter().filter(|pair| pair.contains(&me))
    {
        let mut stream = context.masks.masks(if me == a { b } else { a }).map(|mask| mask as i64);
        let sizes = [rows * widths.of(a), rows * widths.of(b), widths.of(a) * widths.of(b)];
        let [pad_a, pad_b, blind] = sizes.map(|size| stream.by_ref().take(size).collect::<Vec<_>>());
        let own: Vec<_> =
            (0..rows * columns.ncols()).map(|index| entry(index % rows, index / rows)).collect();
        let padded: Vec<_> = own
            .iter()
            .zip(if me == a { &pad_a } else { &pad_b })
            .map(|(value, pad)| value.wrapping_add(*pad))
            .collect();
        let (products, sign) = if me == a {
            (wrapping_product(&padded, &pad_b, rows), 1)
        } else {
            (wrapping_product(&pad_a, &own, rows), -1)
        };
        let products: Vec<_> = products
            .iter()
            .zip(blind)
            .map(|(sum, blind)| sum.wrapping_add(blind.wrapping_mul(sign)))
            .collect();
        context.link.send_array(label, PADDED_COLUMNS, &padded)?;
        context.link.send_array(label, PAD_PRODUCTS, &products)?;
    }
    Ok(())
}

/// Lists the first of the label party's columns in each product, and the product's shape.
fn shapes(rows: usize, label_width: usize, width: usize) -> impl Iterator<Item = (usize, Shape)> {
    let side = move |columns| Operand { columns, norm: (SCALE + 1.0) * (rows as f64).sqrt() };
    let shape = move |first: usize| Shape {
        rows,
        encrypted: side(COLUMNS_AT_ONCE.min(label_width - first)),
        plain: side(width),
    };
    (0..label_width).step_by(COLUMNS_AT_ONCE).map(move |first| (first, shape(first)))
}

fn pairs(partners: &[PartyId]) -> Vec<[PartyId; 2]> {
    partners
        .iter()
        .enumerate()
        .flat_map(|(index, &a)| partners[index + 1..].iter().map(move |&b| [a, b]))
        .collect()
}

/// Computes `AᵀB` modulo 2^64, from columns laid end to end.
fn wrapping_product(a: &[i64], b: &[i64], rows: usize) -> Vec<i64> {
    a.par_chunks(rows).flat_map_iter(|a| b.chunks(rows).map(move |b| dot(a, b))).collect()
}

//! Counting labels in bins, by the cross product of the labels with each bin's indicator.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use verfed_core::format::{grouped, printable};
use verfed_core::{Epsilon, PartyId, Result, refuse};
use verfed_data::bins::{BinCounts, MAX_BINS, MAX_LEVELS, MAX_PRE_BINS, Merging};
use verfed_net::{Link, Message};

use super::column::BinnedColumn;
use crate::context::Context;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape};
use crate::labels::Labels;
use crate::pooled;

const LISTING: Message<Vec<Entry>> = Message::large("listing");

const MAX_LISTED_BINS: usize = 500_000;

/// One column's counts, at the label party.
pub struct ColumnCounts {
    pub party: PartyId,
    /// Its name as `party.name`, with an alias for the name if the party keeps its own.
    pub name: String,
    pub counts: BinCounts,
    /// How many of its bins hold neither special nor missing values.
    pub ordinary: usize,
    pub merging: Merging,
    pub keep: bool,
}

/// Counts the rows and positives in every party's bins, its own columns first. Rows that `counted` leaves out
/// are in no count, and no partner can tell which.
pub fn count_as_label_party(
    context: &mut Context,
    product: &mut CrossProduct,
    own: &[BinnedColumn],
    labels: &Labels,
    counted: Option<&[bool]>,
) -> Result<Vec<ColumnCounts>> {
    let entry = label_entries(labels, counted);
    let own_counts = |column: usize| {
        own.iter().flat_map(move |binned| {
            let mut counts = vec![0; binned.bins.count()];
            for (row, &bin) in binned.codes.iter().enumerate() {
                counts[usize::from(bin)] += entry(row, column);
            }
            counts
        })
    };
    let (link, rows) = (&context.link, labels.classes().len());
    let counts: Vec<_> = own_counts(0).chain(own_counts(1)).collect();
    let mut listed = by_column(link, link.me(), listing(own), &counts, (rows, labels.epsilon()))?;
    for partner in context.link.roster().feature_parties() {
        let (entries, counts) = ask(context, product, partner, labels, counted)?;
        listed.extend(by_column(&context.link, partner, entries, &counts, (rows, labels.epsilon()))?);
    }
    Ok(listed)
}

/// Lists this party's bins, and lets the label party count the labels in them.
pub fn count_as_feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    own: &[BinnedColumn],
    rows: usize,
) -> Result<()> {
    let label = context.link.roster().label_party();
    let bins = list(&mut context.link, own, 0..rows)?;
    product.answer(
        context,
        label,
        Factor { shape: shape(rows, bins.len()), columns: Columns::indicators(&bins) },
    )
}

/// Counts the rows and positives of all label parties in the feature party's bins. No party learns one label
/// party's counts, not even that party. `all_rows` is the number of rows that they have together.
pub fn pool_as_label_party(
    context: &mut Context,
    product: &mut CrossProduct,
    labels: &Labels,
    counted: Option<&[bool]>,
    all_rows: usize,
) -> Result<Vec<ColumnCounts>> {
    let partner = context.link.coordinator();
    let (entries, shares) = ask(context, product, partner, labels, counted)?;
    let totals = pooled::total(context, shares)?;
    by_column(&context.link, partner, entries, &totals, (all_rows, labels.epsilon()))
}

/// Runs the feature party's side of [`pool_as_label_party`]. Its columns have each label party's `rows`, one
/// party after another.
pub fn pool_as_feature_party(
    context: &mut Context,
    product: &mut CrossProduct,
    own: &[BinnedColumn],
    rows: &[usize],
) -> Result<()> {
    let (mut rows, mut start) = (rows.iter(), 0);
    let mut sum = vec![0i64; 2 * own.iter().map(|column| column.bins.count()).sum::<usize>()];
    context.with_each_label_party(|context| {
        let (label, &rows) =
            (context.link.roster().label_party(), rows.next().expect("each label party has rows"));
        let bins = list(&mut context.link, own, start..start + rows)?;
        start += rows;
        let factor = Factor { shape: shape(rows, bins.len()), columns: Columns::indicators(&bins) };
        for (sum, share) in sum.iter_mut().zip(product.answer_in_shares(context, label, factor)?) {
            *sum = sum.wrapping_add(share);
        }
        Ok(())
    })?;
    pooled::relay(&mut context.link, sum)
}

/// Returns the label party's two columns: the rows that count, and the positive ones among them.
fn label_entries<'a>(
    labels: &'a Labels,
    counted: Option<&'a [bool]>,
) -> impl Fn(usize, usize) -> i64 + Copy + Send + Sync {
    let classes = labels.classes();
    move |row, column| i64::from(counted.is_none_or(|counted| counted[row]) && (column == 0 || classes[row]))
}

/// Receives a partner's listing, and what the product with its bins decrypts to.
fn ask(
    context: &mut Context,
    product: &mut CrossProduct,
    partner: PartyId,
    labels: &Labels,
    counted: Option<&[bool]>,
) -> Result<(Vec<Entry>, Vec<i64>)> {
    let entries = context.link.receive(partner, LISTING)?;
    if !is_within_limits(&entries) {
        return Err(context.link.violation(partner, "a listing past the limits"));
    }
    let shape = shape(labels.classes().len(), entries.iter().map(|entry| entry.bins).sum());
    let columns = Columns::by_entry(label_entries(labels, counted));
    Ok((entries, product.ask(context, partner, Factor { shape, columns })?))
}

/// Sends the label party this party's listing. Returns each bin, with its column's codes of these rows.
fn list<'a>(link: &mut Link, own: &'a [BinnedColumn], rows: Range<usize>) -> Result<Vec<(&'a [u8], u8)>> {
    let entries = listing(own);
    if !is_within_limits(&entries) {
        refuse!("the columns start with over {} bins in all; drop some", grouped(MAX_LISTED_BINS));
    }
    link.send(link.roster().label_party(), LISTING, &entries)?;
    let bins = |column: &'a BinnedColumn| {
        let codes = &column.codes[rows.clone()];
        (0..column.bins.count()).map(move |bin| (codes, bin as u8))
    };
    Ok(own.iter().flat_map(bins).collect())
}

/// Divides a party's counts, of rows and then of positives, among its columns.
fn by_column(
    link: &Link,
    party: PartyId,
    entries: Vec<Entry>,
    counts: &[i64],
    (all_rows, epsilon): (usize, Option<Epsilon>),
) -> Result<Vec<ColumnCounts>> {
    let (mut rows, mut positives) = counts.split_at(counts.len() / 2);
    if !rows
        .iter()
        .zip(positives)
        .all(|(rows, positives)| (0..=*rows).contains(positives) && *rows <= all_rows as i64)
    {
        return Err(link.violation(party, "counts that no bins have"));
    }
    let column = |Entry { name, bins, ordinary, merging, keep }| {
        let counts = BinCounts::new(&rows[..bins], &positives[..bins], epsilon);
        (rows, positives) = (&rows[bins..], &positives[bins..]);
        let name = if party == link.me() { name } else { printable(&name) };
        ColumnCounts {
            party,
            name: format!("{}.{name}", link.roster().name(party)),
            counts,
            ordinary,
            merging,
            keep,
        }
    };
    Ok(entries.into_iter().map(column).collect())
}

/// One column in a party's listing.
#[derive(Deserialize, Serialize)]
struct Entry {
    name: String,
    bins: usize,
    ordinary: usize,
    merging: Merging,
    keep: bool,
}

fn is_within_limits(entries: &[Entry]) -> bool {
    let fits = |entry: &Entry| {
        let fixed = matches!(entry.merging, Merging::FixedRanges | Merging::FixedGroups);
        entry.bins <= MAX_BINS
            && (1..entry.bins).contains(&entry.ordinary)
            && (fixed
                || entry.ordinary <= if entry.merging.is_ordered() { MAX_PRE_BINS } else { MAX_LEVELS + 1 })
    };
    entries.iter().all(fits) && entries.iter().map(|entry| entry.bins).sum::<usize>() <= MAX_LISTED_BINS
}

fn listing(columns: &[BinnedColumn]) -> Vec<Entry> {
    let entry = |BinnedColumn { known_as, bins, merging, keep, .. }: &BinnedColumn| Entry {
        name: known_as.clone(),
        bins: bins.count(),
        ordinary: bins.ordinary(),
        merging: *merging,
        keep: *keep,
    };
    columns.iter().map(entry).collect()
}

/// Returns the product's shape.
fn shape(rows: usize, bins: usize) -> Shape {
    let norm = (rows as f64).sqrt() + 1.0;
    Shape { rows, encrypted: Operand { columns: 2, norm }, plain: Operand { columns: bins, norm } }
}

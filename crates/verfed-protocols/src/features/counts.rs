//! Counting labels in bins, by the cross product of the labels with each bin's indicator.

use serde::{Deserialize, Serialize};
use verfed_core::format::{grouped, printable};
use verfed_core::{PartyId, Result, refuse};
use verfed_data::bins::{BinCounts, MAX_BINS, MAX_LEVELS, MAX_PRE_BINS, Merging};
use verfed_net::Message;

use super::column::BinnedColumn;
use crate::context::Context;
use crate::cross_product::{Columns, CrossProduct, Factor, Operand, Shape};
use crate::labels::Labels;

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
    let classes = labels.classes();
    let entry = |row: usize, column: usize| {
        i64::from(counted.is_none_or(|counted| counted[row]) && (column == 0 || classes[row]))
    };
    let own_counts = |column: usize| {
        own.iter().flat_map(move |binned| {
            let mut counts = vec![0; binned.bins.count()];
            for (row, &bin) in binned.codes.iter().enumerate() {
                counts[usize::from(bin)] += entry(row, column);
            }
            counts
        })
    };
    let mut parties = vec![(context.link.me(), listing(own), own_counts(0).chain(own_counts(1)).collect())];
    for partner in context.link.roster().feature_parties() {
        let entries = context.link.receive(partner, LISTING)?;
        if !is_within_limits(&entries) {
            return Err(context.link.violation(partner, "a listing past the limits"));
        }
        let shape = shape(classes.len(), entries.iter().map(|entry| entry.bins).sum());
        let counts = product.ask(context, partner, Factor { shape, columns: Columns::by_entry(entry) })?;
        let (rows, positives) = counts.split_at(shape.plain.columns);
        if !rows
            .iter()
            .zip(positives)
            .all(|(rows, positives)| (0..=*rows).contains(positives) && *rows <= classes.len() as i64)
        {
            return Err(context.link.violation(partner, "counts that no bins have"));
        }
        parties.push((partner, entries, counts));
    }

    let mut listed = Vec::new();
    for (party, entries, counts) in parties {
        let (mut rows, mut positives) = counts.split_at(counts.len() / 2);
        for Entry { name, bins, ordinary, merging, keep } in entries {
            let bin_counts = BinCounts::new(&rows[..bins], &positives[..bins], labels.epsilon());
            (rows, positives) = (&rows[bins..], &positives[bins..]);
            let name = if party == context.link.me() { name } else { printable(&name) };
            let name = format!("{}.{name}", context.link.roster().name(party));
            listed.push(ColumnCounts { party, name, counts: bin_counts, ordinary, merging, keep });
        }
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
    let entries = listing(own);
    if !is_within_limits(&entries) {
        refuse!("the columns start with over {} bins in all; drop some", grouped(MAX_LISTED_BINS));
    }
    context.link.send(label, LISTING, &entries)?;
    let bins: Vec<_> = own
        .iter()
        .flat_map(|column| (0..column.bins.count()).map(|bin| (&column.codes[..], bin as u8)))
        .collect();
    product.answer(
        context,
        label,
        Factor { shape: shape(rows, bins.len()), columns: Columns::indicators(&bins) },
    )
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

/// Returns the product's shape. The encrypted columns are the rows that count, and the positive ones among
/// them.
fn shape(rows: usize, bins: usize) -> Shape {
    let norm = (rows as f64).sqrt() + 1.0;
    Shape { rows, encrypted: Operand { columns: 2, norm }, plain: Operand { columns: bins, norm } }
}

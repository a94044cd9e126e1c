//! The sections on a party's data: where it came from, what was left out, and how it was split.

use chrono::NaiveDate;
use maud::{Markup, html};
use verfed_core::format::{count, grouped};
use verfed_data::table::SkipReason;
use verfed_data::table::aggregate::Aggregation;

use super::features::FeatureRow;
use super::widgets::{Section, name, percent, table, text, with_code, words};

/// A party's table, and what of it the model does not use.
pub struct DataFacts<'a> {
    pub file: &'a str,
    pub label: Option<&'a str>,
    pub aggregation: Option<&'a Aggregation>,
    /// The reason why each row takes no part, if there is one.
    pub skipped: &'a [Option<SkipReason>],
    /// The number of other rows that a partner lacks.
    pub unmatched: usize,
    pub columns: &'a [FeatureRow],
}

/// Some rows, with their positives and their first and last dates where those are known.
#[derive(Clone, Copy)]
pub struct Population {
    pub rows: usize,
    pub positives: Option<usize>,
    pub period: Option<[NaiveDate; 2]>,
}

/// The way in which rows were held out.
#[derive(Clone, Copy)]
pub enum SplitMethod {
    AtRandom,
    ByGroup,
    ByColumn,
    ByDate(NaiveDate),
    /// Not known, since the label party chose it and this is another party.
    Unknown,
}

/// Renders the source of the rows, and the rows and columns that were left out.
pub fn data(&DataFacts { file, label, aggregation, skipped, unmatched, columns }: &DataFacts) -> Section {
    let mut reasons: Vec<_> = skipped.iter().flatten().map(|reason| reason.reason()).collect();
    reasons.sort_unstable();
    let mut rows: Vec<_> = reasons.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect();
    rows.extend((unmatched > 0).then_some(("an id that a partner lacks", unmatched)));
    let line = |&(reason, rows): &(&str, usize)| {
        [with_code(reason), text(grouped(rows)), text(percent(rows as f64 / skipped.len() as f64))]
    };
    let dropped: Vec<_> = columns.iter().filter(|column| !column.reason.is_empty()).collect();
    html! {
        h2 { "Data" }
        p {
            "The table is " code { (file) } ". "
            @if let Some(Aggregation { recipe, end, rows_read, rows_used }) = aggregation {
                "Of its " (count(*rows_read, "row")) ", " (grouped(*rows_used)) " are aggregated"
                @if let Some(window) = &recipe.window {
                    " over " (window.describe(*end)) ", by " code { (window.column) } ","
                }
                " into " (count(skipped.len(), "id")) ". Scoring repeats that on the latest rows."
            } @else { "It has " (count(skipped.len(), "row")) "." }
            @if let Some(label) = label { " The model predicts " code { (label) } "." }
        }
        h3 { "Exclusions" }
        @if rows.is_empty() { p { "No row is left out of the joint model." } }
        @else { (table(["Rows left out for", "Rows", "Share"], rows.iter().map(line))) }
        @if dropped.is_empty() { p { "No candidate column is left out." } }
        @else {
            (table(
                ["Column left out", "Reason"],
                dropped.iter().map(|column| [name(&column.name), words(&column.reason)]),
            ))
        }
    }
}

/// Renders how the common rows were divided into training rows and held-out ones.
pub fn split(method: SplitMethod, [train, test]: [Population; 2]) -> Section {
    html! {
        h2 { "The split" }
        p { @match method {
            SplitMethod::AtRandom => "The held-out rows are a random share of the common rows.",
            SplitMethod::ByGroup => "Whole groups are held out at random, so that no group is on both sides.",
            SplitMethod::ByColumn => "A column of the table marks the held-out rows.",
            SplitMethod::ByDate(from) => {
                "The test is out of time: the rows from " (from) " on are held out."
            },
            SplitMethod::Unknown => "The label party chose the held-out rows.",
        } }
        (populations([("Training", train), ("Held out", test)]))
    }
}

/// Renders two sets of rows, in the columns that are known.
pub(super) fn populations(sides: [(&str, Population); 2]) -> Markup {
    let (has_labels, has_dates) = (sides[0].1.positives.is_some(), sides[0].1.period.is_some());
    html! {
        div.scroll { table {
            thead {
                tr {
                    th {} th { "Rows" } @if has_labels { th { "Positives" } th { "Bad rate" } }
                    @if has_dates { th { "From" } th { "To" } }
                }
            }
            tbody { @for (title, Population { rows, positives, period }) in sides { tr {
                td { (title) } td { (grouped(rows)) }
                @if let Some(positives) = positives {
                    td { (grouped(positives)) } td { (percent(positives as f64 / rows.max(1) as f64)) }
                }
                @for day in period.into_iter().flatten() { td { (day) } }
            } } }
        } }
    }
}

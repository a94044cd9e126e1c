//! A party's section on a forest.

use maud::html;
use verfed_core::format::{count, grouped};

use verfed_data::forest::Forest;

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, name, percent, table, text};

const MAX_SHOWN: usize = 40;

/// The share of a forest's gain, or of a sealed one's splits, that a party or a column has.
pub struct Importance {
    pub name: String,
    pub share: f64,
    pub splits: Option<usize>,
}

/// Renders a party's section on its trees. Only the label party has `parties` and `losses`: those of the rows
/// that grew the trees, and of the validation rows.
pub fn forest(
    party: &str,
    part: &Forest,
    [parties, columns]: [&[Importance]; 2],
    losses: [&[f64]; 2],
) -> Section {
    let rows = |rows: &[Importance]| {
        let largest = rows.iter().map(|row| row.share).fold(0.0, f64::max);
        let row = |row: &Importance| {
            [
                name(&row.name),
                bar(row.share, [0.0, largest]),
                text(percent(row.share)),
                text(row.splits.map(grouped).unwrap_or_default()),
            ]
        };
        rows.iter().take(MAX_SHOWN).map(row).collect::<Vec<_>>()
    };
    let (is_sealed, of) = if part.sealed.is_some() { (true, "splits") } else { (false, "gain") };
    html! {
        h2 { "The trees at " (party) }
        p {
            "The model has " (count(part.trees.len(), "tree")) ". "
            @if is_sealed {
                "They are sealed, so nobody knows a split's gain, and importance counts splits."
            } @else {
                "A split's gain is how far it lowers the training loss."
            }
            " Each party keeps its own thresholds."
        }
        @if !parties.is_empty() { (table(["Party", "", &format!("Share of all {of}"), ""], rows(parties))) }
        @if columns.is_empty() {
            p { (party) " has no column in the model." }
        } @else {
            (table(["Column", "", &format!("Share of own {of}"), "Splits"], rows(columns)))
            @if columns.len() > MAX_SHOWN {
                p { "These are the " (MAX_SHOWN) " largest; importance.csv has them all." }
            }
        }
        @if !losses.concat().is_empty() { (charts([learning_curve(losses)])) }
    }
}

fn learning_curve(losses: [&[f64]; 2]) -> Chart {
    let line = |(colour, (name, losses)): (usize, (&str, &[f64]))| {
        Line::new(name, colour, losses.iter().zip(1..).map(|(&loss, tree)| (f64::from(tree), loss)).collect())
    };
    let curves =
        ["training rows", "validation rows"].into_iter().zip(losses).filter(|curve| !curve.1.is_empty());
    Chart {
        title: "Learning curve".into(),
        x: Axis::spanning("trees", [0.0, losses[0].len().max(losses[1].len()).max(5) as f64]),
        y: Axis::spanning("mean loss", losses.concat()),
        lines: curves.enumerate().map(line).collect(),
    }
}

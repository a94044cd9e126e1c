//! The sections on selection, bins and the scorecard.

use maud::{Markup, html};
use verfed_core::format::{grouped, significant};
use verfed_data::bins::strength;
use verfed_data::scorecard::ScorecardSettings;

use super::widgets::{Section, bar, decimals, name, percent, span, table, text};

/// The most features that get a table of bins. The CSV files have them all.
const MAX_SHOWN: usize = 60;

/// One column, as far as this party knows it.
#[derive(Default)]
pub struct FeatureRow {
    pub party: String,
    pub name: String,
    /// The name by which the label party knows a feature party's column.
    pub alias: String,
    pub iv: Option<f64>,
    pub vif: Option<f64>,
    pub missing_share: Option<f64>,
    /// The number that is imputed.
    pub fill: Option<f64>,
    /// The reason why it was dropped, or empty if it was kept.
    pub reason: String,
    pub bins: Vec<BinRow>,
}

/// One bin of a column, as far as this party knows it.
pub struct BinRow {
    pub number: usize,
    pub values: Option<String>,
    pub rows: usize,
    /// Negatives and positives.
    pub classes: Option<[f64; 2]>,
    pub woe: Option<f64>,
    pub iv: Option<f64>,
    /// The value that the model is given for it.
    pub encoded: Option<f64>,
}

/// One line of a scorecard: a bin's points or, without a WOE, the base points.
pub struct PointsRow {
    pub party: String,
    pub feature: String,
    pub values: String,
    pub woe: Option<f64>,
    pub points: i64,
}

/// Renders the columns by information value, and the bins of those that are kept.
pub fn features(rows: &[FeatureRow]) -> Section {
    let mut ranked: Vec<_> = rows.iter().collect();
    ranked.sort_by(|a, b| b.iv.unwrap_or(-1.0).total_cmp(&a.iv.unwrap_or(-1.0)));
    let largest = ranked.first().and_then(|row| row.iv).unwrap_or(0.0);
    let line = |row: &&FeatureRow| {
        [
            html! { (name(&row.name)) @if let Some(iv) = row.iv { (bar(iv, [0.0, largest])) } },
            text(decimals(row.iv)),
            text(row.iv.map_or("", strength)),
            html! {
                span.words.soft[!row.reason.is_empty()] {
                    @if row.reason.is_empty() { "kept" } @else { (row.reason) }
                }
            },
        ]
    };

    html! {
        h2 { "Features" }
        p {
            (rows.iter().filter(|row| row.reason.is_empty()).count()) " of " (rows.len())
            " columns are kept. Information values are on the training rows, \
             and a feature party gets its own only under share_iv."
        }
        (table(["Column", "IV", "Strength", "Verdict"], ranked.iter().map(line)))
        @if let Some(bins) = bins(rows) { (bins) }
    }
}

/// Renders the columns that a model has, by information value where that is known.
pub fn variables(rows: &[FeatureRow]) -> Section {
    let line = |row: &FeatureRow| {
        [
            name(&row.name),
            text(decimals(row.iv)),
            text(row.iv.map_or("", strength)),
            text(row.missing_share.map(percent).unwrap_or_default()),
            text(row.fill.map(significant).unwrap_or_default()),
        ]
    };
    let (has_iv, has_fill) =
        (rows.iter().any(|row| row.iv.is_some()), rows.iter().any(|row| row.fill.is_some()));
    let rows = kept(rows).into_iter().map(line);
    html! {
        h2 { "Variables" }
        p { "These are the model's columns that this party knows of. The figures are of the training rows." }
        @if has_iv && has_fill { (table(["Column", "IV", "Strength", "Missing", "Imputed"], rows)) }
        @else if has_iv {
            (table(["Column", "IV", "Strength", "Missing"], rows.map(|[cells @ .., _]| cells)))
        }
        @else {
            (table(
                ["Column", "Missing", "Imputed"],
                rows.map(|[name, _, _, missing, fill]| [name, missing, fill]),
            ))
        }
    }
}

/// Renders the bins of the columns that are kept, if they have any.
pub fn bins(rows: &[FeatureRow]) -> Option<Section> {
    let binned: Vec<_> = kept(rows).into_iter().filter(|row| !row.bins.is_empty()).collect();
    (!binned.is_empty()).then(|| {
        html! {
            h2 { "Bins" }
            p {
                "A weight of evidence above zero marks a riskier bin than the average. \
                 A partner's bins are known by number, unless it shares them."
                @if binned.len() > MAX_SHOWN {
                    " These are the first " (MAX_SHOWN) " columns; bins.csv has them all."
                }
            }
            div.cards.risk {
            @for row in binned.iter().take(MAX_SHOWN) {
                    figure { figcaption { (row.name) } (bin_table(&row.bins)) }
                }
            }
        }
    })
}

pub fn scorecard(settings: &ScorecardSettings, rows: &[PointsRow]) -> Section {
    html! {
        h2 { "Scorecard" }
        p {
            (settings.points) " points stand for " (settings.odds) " negatives to one positive, and each "
            (settings.double)
            " more double the odds. A row's points are the sum of every party's table"
            @if let Some(base) = rows.iter().find(|row| row.woe.is_none()) {
                ", starting from " strong { (base.points) }
            } "."
        }
        (points_tables(rows))
    }
}

pub(super) fn points_tables(rows: &[PointsRow]) -> Markup {
    let scale = span(rows.iter().filter(|row| row.woe.is_some()).map(|row| row.points as f64));
    let line = |row: &PointsRow| {
        [name(&row.values), bar(row.points as f64, scale), text(format!("{:+}", row.points))]
    };
    let by_feature = rows.chunk_by(|a, b| a.feature == b.feature).filter(|rows| rows[0].woe.is_some());
    html! {
        div.cards {
            @for feature in by_feature.take(MAX_SHOWN) {
                figure {
                    figcaption { (feature[0].feature) }
                    (table(["Bin", "", "Points"], feature.iter().map(line)))
                }
            }
        }
    }
}

/// Lists the columns that are kept, by information value.
fn kept(rows: &[FeatureRow]) -> Vec<&FeatureRow> {
    let mut kept: Vec<_> = rows.iter().filter(|row| row.reason.is_empty()).collect();
    kept.sort_by(|a, b| b.iv.unwrap_or(-1.0).total_cmp(&a.iv.unwrap_or(-1.0)));
    kept
}

fn bin_table(bins: &[BinRow]) -> Markup {
    let scale = span(bins.iter().filter_map(|bin| bin.woe));
    let line = |bin: &BinRow| {
        [
            name(bin.values.clone().unwrap_or(format!("bin {}", bin.number))),
            text(grouped(bin.rows)),
            text(
                bin.classes
                    .filter(|_| bin.rows > 0)
                    .map(|classes| percent(classes[1] / bin.rows as f64))
                    .unwrap_or_default(),
            ),
            html! { @if let Some(woe) = bin.woe { (bar(woe, scale)) } },
            text(decimals(bin.woe)),
        ]
    };
    table(["Bin", "Rows", "Bad rate", "", "WOE"], bins.iter().map(line))
}

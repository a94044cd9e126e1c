//! The sections on stability, in `drift` and in training.

use maud::{Markup, html};
use verfed_data::bins::BinCounts;
use verfed_data::stability::{BANDS, PartnerIndex, Stability, band};

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, decimals, name, table, text};

const MAX_CHARTS: usize = 12;

/// One feature's counts of labels in training, if training made them, and on the new rows.
pub struct RecountedFeature {
    pub name: String,
    pub then: Option<BinCounts>,
    pub now: BinCounts,
}

/// Renders the stability indices and, if there are new labels, the WOE in training and on the new rows.
pub fn drift(
    stabilities: &[Stability],
    partners: &[PartnerIndex],
    recounted: &[RecountedFeature],
) -> Section {
    let mut ranked: Vec<_> = stabilities.iter().map(|stability| (stability.index(), stability)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let indices = partners.iter().map(|partner| (partner.index, partner.name()));
    let indices =
        indices.chain(ranked.iter().map(|(index, stability)| (*index, stability.name.clone()))).collect();
    let mut strongest: Vec<_> = recounted.iter().collect();
    strongest.sort_by(|a, b| b.now.information_value().total_cmp(&a.now.information_value()));
    let values = |column: &&RecountedFeature| {
        let [then, now] = [column.then.as_ref(), Some(&column.now)]
            .map(|counts| text(decimals(counts.map(BinCounts::information_value))));
        [name(&column.name), then, now]
    };

    html! {
        h2 { "Stability" }
        p {
            "The common rows against those of training. Below " (BANDS[0])
            " is stable, and from " (BANDS[1])
            " a model usually needs another look."
        }
        (index_table(indices))
        (charts(ranked.iter().take(MAX_CHARTS).map(|(_, stability)| share_chart(stability))))
        @if !recounted.is_empty() {
            h2 { "Evidence on the new labels" }
            (table(["Feature", "IV in training", "IV now"], strongest.iter().map(values)))
            (charts(strongest.iter().take(MAX_CHARTS).map(|column| woe_chart(column))))
        }
    }
}

/// Renders how far the held-out rows are from the training rows.
pub fn stability(stabilities: &[Stability]) -> Section {
    html! {
        h2 { "Stability" }
        p {
            "The held-out rows against the training rows, in this party's columns. Below " (BANDS[0])
            " is stable, and from "
            (BANDS[1]) " a model usually needs another look."
        }
        (index_table(stabilities.iter().map(|stability| (stability.index(), stability.name.clone())).collect()))
    }
}

fn index_table(mut indices: Vec<(f64, String)>) -> Markup {
    indices.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = indices.first().map_or(0.0, |first| first.0).max(BANDS[1]);
    let line = |(index, feature): (f64, String)| {
        [
            name(feature),
            bar(index, [0.0, largest]),
            text(format!("{index:.3}")),
            html! { span.alarm[index >= BANDS[1]] { (band(index)) } },
        ]
    };
    table(["Feature", "", "Index", "Band"], indices.into_iter().map(line))
}

fn share_chart(stability: &Stability) -> Chart {
    by_bin(&stability.name, "share of rows", stability.shares().map(Some))
}

fn woe_chart(column: &RecountedFeature) -> Chart {
    let woe = |counts: &BinCounts| counts.woe_and_iv().into_iter().map(|(woe, _)| woe).collect();
    by_bin(&format!("WOE of {}", column.name), "WOE", [column.then.as_ref().map(woe), Some(woe(&column.now))])
}

/// Plots the training values and the new ones by bin. The last bin, which is the missing values', is left out
/// while it has nothing to show.
fn by_bin(title: &str, label: &'static str, mut series: [Option<Vec<f64>>; 2]) -> Chart {
    if series.iter().flatten().all(|values| values.last() == Some(&0.0)) {
        for values in series.iter_mut().flatten() {
            values.pop();
        }
    }
    let x = Axis::steps("bin", (1..=series[1].as_ref().map_or(1, Vec::len)).map(|bin| bin.to_string()));
    let y = Axis::spanning(label, series.iter().flatten().flatten().copied().chain([0.0]));
    let line = |(values, (name, colour)): (Option<Vec<f64>>, _)| {
        Some(Line::new(name, colour, (0..).map(f64::from).zip(values?).collect()))
    };
    Chart {
        title: title.into(),
        x,
        y,
        lines: series.into_iter().zip([("training", 0), ("now", 1)]).filter_map(line).collect(),
    }
}

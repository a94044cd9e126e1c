//! The pieces that sections are made of.

use maud::{Markup, Render, html};

use super::chart::Chart;

/// One section of the page.
pub type Section = Markup;

/// Renders headline figures, each under its name.
pub(super) fn figures<'a>(items: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! { dl { @for (name, value) in items { div { dt { (name) } dd { (value) } } } } }
}

pub(super) fn table<Cell: Render, const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for name in header { th { (name) } } } }
            tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
        } }
    }
}

pub(super) fn charts(charts: impl IntoIterator<Item = Chart>) -> Markup {
    html! { div.charts { @for chart in charts { (chart.render()) } } }
}

/// Renders a bar from zero to `value`, on a scale from `low` to `high`.
pub(super) fn bar(value: f64, [low, high]: [f64; 2]) -> Markup {
    let percent = |length: f64| 100.0 * length / (high - low).max(f64::MIN_POSITIVE);
    let style = format!("left:{:.1}%;width:{:.1}%", percent(value.min(0.0) - low), percent(value.abs()));
    html! { span.bar { i.negative[value < 0.0] style=(style) {} } }
}

pub(super) fn text(content: impl AsRef<str>) -> Markup {
    html! { (content.as_ref()) }
}

/// Renders a user's text, which may be long and have no space to break at.
pub(super) fn name(content: impl AsRef<str>) -> Markup {
    html! { span.name { (content.as_ref()) } }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Renders a message, with what it has between backticks set as code.
pub(super) fn with_code(message: &str) -> Markup {
    html! {
        @for (index, piece) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// Returns the least and the greatest of zero and these values.
pub(super) fn span(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([0.0; 2], |[low, high], value| [value.min(low), value.max(high)])
}

/// Formats a value to three decimals, or as nothing if it is absent.
pub(super) fn decimals(value: Option<f64>) -> String {
    value.map(|value| format!("{value:.3}")).unwrap_or_default()
}

/// Renders a sentence in a table's cell, which may break between its words.
pub(super) fn words(message: &str) -> Markup {
    html! { span.words { (with_code(message)) } }
}

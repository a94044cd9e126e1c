//! The sections on the people whom a partner lacks, and on the model that scores them.

use maud::html;
use verfed_core::format::figure;
use verfed_data::gain::Gain;
use verfed_data::metrics::Metrics;
use verfed_data::response::Family;
use verfed_data::stability::band;

use super::data::{Population, populations};
use super::features::points_tables;
use super::model::coefficient_tables;
use super::training::TrainingTables;
use super::widgets::{Section, percent, table};
use crate::outcome::Comparison;

/// Renders the matched rows beside the unmatched ones. `alone` has each side's predictions under the label
/// party's own model, and `index` is their stability index.
pub fn coverage(
    [matched, unmatched]: [Population; 2],
    (alone, family): (&[Vec<f64>; 2], Family),
    index: f64,
    metrics: Option<&Comparison>,
) -> Section {
    let (what, shown): (_, fn(f64) -> String) = match family {
        Family::Logistic => ("a bad rate", percent),
        Family::OneVsRest => ("its likeliest class to have a probability", percent),
        Family::Survival => ("a relative hazard", figure),
        _ => ("a mean outcome", figure),
    };
    let mean = |side: usize| shown(alone[side].iter().sum::<f64>() / alone[side].len() as f64);
    let gains = metrics.and_then(|metrics| {
        let book = metrics.whole_book?;
        Some([
            ("Matched rows", metrics.joint, metrics.alone, metrics.gain),
            ("Whole book", book.joint, book.alone, book.gain),
        ])
    });
    let gain_row = |(rows, joint, alone, gain): (&str, Metrics, Metrics, Gain)| {
        [
            rows.to_owned(),
            format!("{:.4}", joint.auc),
            format!("{:.4}", alone.auc),
            format!("{:+.4}", gain.auc),
            format!("{:+.4} to {:+.4}", gain.low, gain.high),
        ]
    };
    html! {
        h2 { "People whom a partner lacks" }
        p {
            (percent(unmatched.rows as f64 / (matched.rows + unmatched.rows) as f64))
            " of the rows are not matched. "
            "The label party's own model expects " (what) " of " (mean(0)) " among the matched rows and "
            (mean(1)) " among the others. The stability index of its score between the two is "
            (format!("{index:.3}")) ", which is " (band(index)) "."
        }
        (populations([("Matched", matched), ("Unmatched", unmatched)]))
        @if let Some(gains) = gains {
            p { "On the whole book, the fallback scores the held-out rows that are not matched." }
            (table(["Held-out rows", "AUC", "AUC alone", "Gain", "95% interval"], gains.map(gain_row)))
        } @else if metrics.is_some() {
            p { "They get no score unless the job sets " code { "score.fallback" } "." }
        }
    }
}

/// Renders the fallback's points, or else its coefficients. Trees have neither.
pub fn fallback(tables: &TrainingTables, family: Family) -> Section {
    html! {
        h2 { "The fallback" }
        p {
            "This model scores a row that a partner lacks. It is trained on all the label party's rows that \
             are not held out, and knows which of them were matched."
            @if let Some(base) = tables.points.first() {
                " Its points are on the same scale, and start from " strong { (base.points) } "."
            }
        }
        @if !tables.points.is_empty() { (points_tables(&tables.points)) }
        @else if !tables.coefficients.is_empty() { (coefficient_tables(&tables.coefficients, family)) }
    }
}

//! A party's section on its own part of the model.

use maud::html;
use verfed_data::encoding::Feature;
use verfed_data::model::Linear;

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, name, span, table, text};
use crate::outcome::Training;

const MAX_SHOWN: usize = 40;

/// Renders a party's largest coefficients, and the training loss.
pub fn coefficients(party: &str, features: &[Feature], linear: &Linear, training: &Training) -> Section {
    let named = linear.coefficients(features).map(|(feature, level, _, weight)| match level {
        Some(level) => (format!("{feature} = {level}"), weight),
        None => (feature.to_owned(), weight),
    });
    let mut weights: Vec<_> =
        named.chain(linear.crosses.iter().map(|term| (term.name.clone(), term.weight))).collect();
    weights.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let scale = span(weights.iter().map(|(_, weight)| *weight));
    let rows = weights
        .iter()
        .take(MAX_SHOWN)
        .map(|(column, weight)| [name(column), bar(*weight, scale), text(format!("{weight:+.3}"))]);
    html! {
        h2 { "The model at " (party) }
        @if weights.is_empty() {
            p { (party) " has no column in the model." }
        } @else {
            p {
                "The change in log odds when a column rises by one standard deviation. \
                 Other parties keep their own coefficients."
                @if weights.len() > MAX_SHOWN {
                    " These are the " (MAX_SHOWN) " largest; coefficients.csv has them all."
                }
            }
            (table(["Column", "", "Coefficient"], rows))
        }
        (charts([loss_chart(training)]))
    }
}

fn loss_chart(training: &Training) -> Chart {
    let unit = if training.converged.is_some() { "pass" } else { "epoch" };
    Chart {
        title: "Training loss".into(),
        x: Axis::spanning(unit, [0.0, training.passes.max(5) as f64]),
        y: Axis::spanning("mean loss, with the penalty", training.loss.iter().copied()),
        lines: vec![Line::new(
            "",
            0,
            training.loss.iter().zip(1..).map(|(&loss, pass)| (f64::from(pass), loss)).collect(),
        )],
    }
}

//! A party's section on the coefficients that it knows.

use maud::{Markup, html};
use verfed_core::format::significant;

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, name, span, table, text};
use crate::outcome::Training;

const MAX_SHOWN: usize = 100;

/// One term of a linear model.
pub struct CoefficientRow {
    pub party: String,
    pub feature: String,
    pub level: String,
    pub coefficient: f64,
    /// The centre and the scale of its column, which only its owner knows.
    pub scaling: Option<[f64; 2]>,
    /// The change in the score for one unit of the column, or for the level against its reference.
    pub effect: Option<f64>,
}

impl CoefficientRow {
    pub const INTERCEPT: &str = "(intercept)";

    /// Makes the row of a term that is no column of a file.
    pub fn unscaled(party: &str, name: &str, coefficient: f64) -> Self {
        Self {
            party: party.into(),
            feature: name.into(),
            level: String::new(),
            coefficient,
            scaling: None,
            effect: None,
        }
    }
}

/// Renders the largest coefficients, and the training loss.
pub fn coefficients(party: &str, rows: &[CoefficientRow], training: &Training) -> Section {
    html! {
        h2 { "The model at " (party) }
        @if rows.iter().all(|row| row.feature == CoefficientRow::INTERCEPT) {
            p { (party) " has no column in the model." }
        } @else {
            p {
                "A coefficient is the change in log odds when a column rises by one standard deviation. An effect is that for \
                 one unit of the column or of its WOE, or for a level against its reference. A partner's terms are here only if it shares them."
            }
            (coefficient_table(rows))
        }
        (charts([loss_chart(training)]))
    }
}

pub(super) fn coefficient_table(rows: &[CoefficientRow]) -> Markup {
    let mut ranked: Vec<_> = rows.iter().filter(|row| row.feature != CoefficientRow::INTERCEPT).collect();
    ranked.sort_by(|a, b| b.coefficient.abs().total_cmp(&a.coefficient.abs()));
    let scale = span(ranked.iter().map(|row| row.coefficient));
    let line = |CoefficientRow { feature, level, coefficient, effect, .. }: &CoefficientRow| {
        let [effect, ratio] =
            [*effect, effect.map(f64::exp)].map(|value| text(value.map(significant).unwrap_or_default()));
        let term = if level.is_empty() { feature.clone() } else { format!("{feature} = {level}") };
        [name(term), bar(*coefficient, scale), text(format!("{coefficient:+.3}")), effect, ratio]
    };
    html! {
        div.risk {
            (table(["Column", "", "Coefficient", "Effect", "Odds ratio"], ranked.iter().copied().take(MAX_SHOWN).map(line)))
        }
        @if ranked.len() > MAX_SHOWN { p { "These are the " (MAX_SHOWN) " largest; the CSV file has them all." } }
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

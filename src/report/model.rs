//! A party's section on the coefficients that it knows.

use maud::{Markup, html};
use verfed_core::format::{figure, significant};
use verfed_data::effects::Uncertainty;
use verfed_data::response::Family;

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
    /// The class whose model it is in, under one-vs-rest.
    pub class: Option<String>,
    pub uncertainty: Option<Uncertainty>,
}

impl CoefficientRow {
    pub const INTERCEPT: &str = "(intercept)";

    fn term(&self) -> String {
        if self.level.is_empty() {
            self.feature.clone()
        } else {
            format!("{} = {}", self.feature, self.level)
        }
    }

    /// Makes the row of a term that is no column of a file.
    pub fn unscaled(party: &str, name: &str, coefficient: f64) -> Self {
        Self {
            party: party.into(),
            feature: name.into(),
            level: String::new(),
            coefficient,
            scaling: None,
            effect: None,
            class: None,
            uncertainty: None,
        }
    }
}

/// Renders the largest coefficients, and the training loss.
pub fn coefficients(party: &str, family: Family, rows: &[CoefficientRow], training: &Training) -> Section {
    let score = match family {
        Family::Logistic | Family::OneVsRest => "log odds",
        Family::Linear => "the prediction",
        Family::Poisson | Family::Tweedie(_) => "the logarithm of the prediction",
        Family::Survival => "the logarithm of the hazard",
    };
    html! {
        h2 { "The model at " (party) }
        @if rows.iter().all(|row| row.feature == CoefficientRow::INTERCEPT) {
            p { (party) " has no column in the model." }
        } @else {
            p {
                "A coefficient is the change in " (score) " when a column rises by one standard deviation. "
                "An effect is that for one unit of the column or of its WOE, or for a level against its \
                 reference. A partner's terms are here only if it shares them."
            }
            @if rows.iter().any(|row| row.uncertainty.is_some()) {
                p {
                    "Standard errors, p-values and intervals are those of the effects. With "
                    code { "l2 = 0" } " they are the usual ones. "
                    "A penalty draws effects towards zero and narrows their intervals, which matters for a \
                     rare level or nearly collinear columns."
                }
            }
            (coefficient_tables(rows, family))
        }
        (charts([loss_chart(training)]))
    }
}

/// Renders a table of terms for each model.
pub(super) fn coefficient_tables(rows: &[CoefficientRow], family: Family) -> Markup {
    let ratio = match family {
        Family::Logistic | Family::OneVsRest => Some("Odds ratio"),
        Family::Linear => None,
        Family::Poisson | Family::Tweedie(_) => Some("Rate ratio"),
        Family::Survival => Some("Hazard ratio"),
    };
    html! {
        @for rows in rows.chunk_by(|a, b| a.class == b.class) {
            @if let Some(class) = &rows[0].class { h3 { (name(class)) " against the rest" } }
            @if rows.iter().any(|row| row.uncertainty.is_some()) { (summary_table(rows, ratio)) }
            @else { (coefficient_table(rows, ratio)) }
        }
    }
}

/// Renders the effects in their columns' order, as statsmodels' summary does. Linear regression has no
/// `ratio`, and is tested by Student's t in place of z.
fn summary_table(rows: &[CoefficientRow], ratio: Option<&str>) -> Markup {
    let statistic = if ratio.is_some() { "z" } else { "t" };
    html! {
        div.scroll { table {
            thead { tr {
                th {} th { "coef" } th { "std err" } th { (statistic) } th { "P>|" (statistic) "|" }
                th { "[0.025" } th { "0.975]" }
                @if let Some(ratio) = ratio { th { (ratio) } th { "95% interval" } }
            } }
            tbody { @for (row, effect) in rows.iter().filter_map(|row| Some((row, row.effect?))) { tr {
                td { (name(row.term())) }
                @if let Some(Uncertainty { std_error, p_value, interval: [low, high] }) = row.uncertainty {
                    td { (figure(effect)) } td { (figure(std_error)) }
                    td { (format!("{:.3}", effect / std_error)) } td { (format!("{p_value:.3}")) }
                    td { (figure(low)) } td { (figure(high)) }
                    @if ratio.is_some() {
                        td { (figure(effect.exp())) } td { (figure(low.exp())) " to " (figure(high.exp())) }
                    }
                } @else { td { "reference" } }
            } } }
        } }
    }
}

fn coefficient_table(rows: &[CoefficientRow], ratio: Option<&str>) -> Markup {
    let mut ranked: Vec<_> = rows.iter().filter(|row| row.feature != CoefficientRow::INTERCEPT).collect();
    ranked.sort_by(|a, b| b.coefficient.abs().total_cmp(&a.coefficient.abs()));
    let scale = span(ranked.iter().map(|row| row.coefficient));
    let line = |row @ &CoefficientRow { coefficient, effect, .. }: &CoefficientRow| {
        let [effect, ratio] = [effect, ratio.and(effect).map(f64::exp)]
            .map(|value| text(value.map(significant).unwrap_or_default()));
        [name(row.term()), bar(coefficient, scale), text(format!("{coefficient:+.3}")), effect, ratio]
    };
    html! {
        div.risk {
            (table(
                ["Column", "", "Coefficient", "Effect", ratio.unwrap_or_default()],
                ranked.iter().copied().take(MAX_SHOWN).map(line),
            ))
        }
        @if ranked.len() > MAX_SHOWN {
            p { "These are the " (MAX_SHOWN) " largest; the CSV file has them all." }
        }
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

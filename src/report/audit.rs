//! The section of `audit`.

use maud::html;
use verfed_core::format::{count, significant};

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, percent, table, text};
use crate::outcome::Finding;

/// The excess above which a finding is highlighted. The guards keep a sealed job below it.
const ALARMING_EXCESS: f64 = 0.05;

/// Renders a table of findings for each scenario.
pub fn audit(findings: &[Finding], known_rows: usize) -> Section {
    let row = |finding: &Finding| {
        let alarming = finding.excess().is_some_and(|excess| excess > ALARMING_EXCESS);
        [
            html! {
                (finding.observer) ": " (finding.inference.description())
                @if let Some(excess) = finding.excess() { (bar(excess.max(0.0), [0.0, 1.0])) }
            },
            html! { span.words.alarm[alarming] { (finding.verdict()) } },
            text(finding.found.map(percent).unwrap_or_default()),
            text(finding.anyway.map(percent).unwrap_or_default()),
        ]
    };
    html! {
        h2 { "What each party could infer" }
        p {
            "Each inference stands beside what the observer's final model gives anyway, \
             and the excess is what training adds. "
            "For labels, the figures are the share of the rarer class that is found among as many rows as it \
             has. For columns, they are the share of the variance; for scores and bins, of the rows."
        }
        p {
            "Each inference uses only the messages that one party received, and its own columns. \
             A feature party is told the base rate and, for trees, the labels of "
            (count(known_rows, "row")) ". "
            "The label party is told its partners' values for " (count(known_rows, "row"))
            ", or half of them if that is fewer, and, for held-out scores, which rows occur, \
             without their ids. "
            "For gradients, a party is told the others' weights and such a list. \
             An inference that fails here does not show that none would work."
        }
        p {
            "Membership is whether a person was a training row, as judged by whoever gets their score and \
             knows their label. Its figure is the share of the training rows that is found at 1% false \
             positives. Chance is 1%, and an AUC of 0.5."
        }
        (charts(against_epsilon(findings)))
        @for scenario in findings.chunk_by(|a, b| a.scenario == b.scenario) {
            @let shown = scenario.iter().filter(|finding| finding.is_shown());
            h3 { (scenario[0].scenario) }
            (table(["Inference", "Excess", "Found", "By the final model"], shown.map(row)))
        }
    }
}

/// Plots the inferences under the job's own protocol against ε, if the audit tried several values.
fn against_epsilon(findings: &[Finding]) -> Vec<Chart> {
    let is_plotted =
        |finding: &&Finding| finding.scenario.is_like(findings[0].scenario) && finding.found.is_some();
    let epsilon = |finding: &Finding| finding.scenario.epsilon.map_or(f64::INFINITY, |epsilon| epsilon.get());
    let mut plotted: Vec<_> = findings.iter().filter(is_plotted).collect();
    plotted.sort_by(|a, b| epsilon(a).total_cmp(&epsilon(b)));
    let runs: Vec<_> = plotted.chunk_by(|a, b| epsilon(a) == epsilon(b)).collect();
    if runs.len() < 3 {
        return Vec::new();
    }
    let points = |like: &Finding, figure: fn(&Finding) -> Option<f64>| {
        let is_same =
            |finding: &&&Finding| (&finding.observer, finding.inference) == (&like.observer, like.inference);
        (0..)
            .zip(&runs)
            .filter_map(|(step, run)| Some((f64::from(step), figure(run.iter().find(is_same)?)?)))
            .collect()
    };
    let name = |finding: &Finding| format!("{}: {}", finding.observer, finding.inference.description());
    let chart = |title: &str, label, lines| {
        let names = runs
            .iter()
            .map(|run| run[0].scenario.epsilon.map_or("none".into(), |epsilon| significant(epsilon.get())));
        Chart { title: title.into(), x: Axis::steps("ε", names), y: Axis::unit(label), lines }
    };
    let protected = runs[0]
        .iter()
        .filter(|finding| finding.inference.is_of_labels() || finding.inference.is_of_membership());
    let lines = protected
        .enumerate()
        .map(|(colour, like)| Line::new(name(like), colour, points(like, |finding| finding.found)));
    let bounded = runs[0].iter().find(|finding| finding.bound.is_some()).map(|like| {
        let right = Line::new(name(like), 0, points(like, |finding| finding.recovered));
        let bound = Line::reference("the bound of ε", points(like, |finding| finding.bound));
        chart("Labels guessed against ε", "share that is right", vec![right, bound])
    });
    [chart("Inferences against ε", "share found", lines.collect())].into_iter().chain(bounded).collect()
}

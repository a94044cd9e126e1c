//! The sections of `sweep` and `audit`.

use maud::html;
use verfed_core::format::{count, significant};

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, percent, table, text};
use crate::outcome::{Finding, Spread, SweepFigures, SweepPoint};

/// A metric's name, and how to get it from a point's figures.
type Figure = (&'static str, fn(&SweepFigures) -> Spread);

const FIGURES: [Figure; 2] = [("AUC", |all| all.auc), ("Accuracy", |all| all.accuracy)];

/// The excess above which a finding is highlighted. The guards keep a sealed job below it.
const ALARMING_EXCESS: f64 = 0.05;

/// Renders a sweep. `points` has a run for each penalty: each ε in rising order, and then no privacy.
pub fn sweep(points: &[SweepPoint], repeats: usize) -> Section {
    let runs: Vec<_> = points.split_inclusive(|point| point.epsilon.is_none()).collect();
    let (mut plots, any_fitted) = (Vec::new(), points.iter().any(|point| point.figures.is_ok()));
    if any_fitted && runs[0].len() > 1 {
        plots.extend(FIGURES.map(|figure| against_epsilon(&runs, figure)));
    }
    if any_fitted && runs.len() > 1 {
        plots.extend(FIGURES.map(|figure| against_penalty(&runs, figure)));
    }
    let spread = |Spread { mean, sd }| format!("{mean:.4} ± {sd:.4}");
    let row = |point: &SweepPoint| {
        let [auc, accuracy, brier] = match &point.figures {
            Ok(figures) => [figures.auc, figures.accuracy, figures.brier].map(spread),
            Err(_) => ["not fitted".into(), String::new(), String::new()],
        };
        [point.privacy(), significant(point.l2), auc, accuracy, brier]
    };
    html! {
        h2 { "What privacy costs" }
        p {
            "A smaller ε flips more labels. Each point is the mean of " (count(repeats, "draw"))
            ", with one standard deviation either side. These figures come from true labels, \
             so they are not private."
        }
        (charts(plots))
        (table(["Privacy", "l2", "AUC", "Accuracy", "Brier"], points.iter().map(row)))
    }
}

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
        @for scenario in findings.chunk_by(|a, b| a.scenario == b.scenario) {
            @let shown = scenario.iter().filter(|finding| finding.is_shown());
            h3 { (scenario[0].scenario) }
            (table(["Inference", "Excess", "Found", "By the final model"], shown.map(row)))
        }
    }
}

fn against_epsilon(runs: &[&[SweepPoint]], figure: Figure) -> Chart {
    let private = runs[0].len() - 1;
    let lines = runs.iter().enumerate().flat_map(|(colour, run)| {
        let name =
            if runs.len() > 1 { format!("l2 = {}", significant(run[0].l2)) } else { "with privacy".into() };
        let level = run[private].figures.iter().map(|figures| figure.1(figures).mean);
        let ends = level.flat_map(|level| [(0.0, level), ((private - 1).max(1) as f64, level)]).collect();
        let open = Line {
            colour: Some(colour),
            ..Line::reference(if colour == 0 { "no privacy" } else { "" }, ends)
        };
        [line(name, colour, run[..private].iter(), figure), open]
    });
    let names = runs[0].iter().filter_map(|point| point.epsilon).map(significant);
    chart(format!("{} against ε", figure.0), Axis::steps("ε", names), figure.0, lines.collect())
}

fn against_penalty(runs: &[&[SweepPoint]], figure: Figure) -> Chart {
    let lines = runs[0].iter().enumerate().map(|(index, point)| {
        let line = line(point.privacy(), index, runs.iter().map(|run| &run[index]), figure);
        if point.epsilon.is_none() { Line { colour: None, dashed: true, ..line } } else { line }
    });
    let names = runs.iter().map(|run| significant(run[0].l2));
    chart(format!("{} against l2", figure.0), Axis::steps("l2", names), figure.0, lines.collect())
}

/// Draws one metric over these points, and leaves out any that was not fitted.
fn line<'a>(
    name: String,
    colour: usize,
    steps: impl Iterator<Item = &'a SweepPoint>,
    figure: Figure,
) -> Line {
    let values =
        steps.zip(0..).filter_map(|(point, step)| Some((figure.1(point.figures.as_ref().ok()?), step)));
    let (points, spread) = values.map(|(value, step)| ((f64::from(step), value.mean), value.sd)).unzip();
    Line { spread, ..Line::new(name, colour, points) }
}

fn chart(title: String, x: Axis, figure: &'static str, lines: Vec<Line>) -> Chart {
    let reach = lines.iter().flat_map(|line| {
        let spreads = line.spread.iter().chain(std::iter::repeat(&0.0));
        line.points.iter().zip(spreads).flat_map(|(&(_, y), spread)| [y - spread, (y + spread).min(1.0)])
    });
    Chart { title, x, y: Axis::spanning(figure, reach), lines }
}

//! The section of `sweep`.

use maud::html;
use verfed_core::format::{count, significant};

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, charts, table};
use crate::outcome::{Spread, SweepFigures, SweepPoint, SweepSetting};

/// A metric's name, and how to get it from a point's figures.
type Figure = (&'static str, fn(&SweepFigures) -> Spread);
/// A setting's name, and its value at a point.
type Dimension = (&'static str, fn(&SweepSetting) -> Option<f64>);

const FIGURES: [Figure; 2] = [("AUC", |all| all.auc), ("Accuracy", |all| all.accuracy)];
const EPSILON: Dimension = ("ε", |setting| setting.epsilon.map(|epsilon| epsilon.get()));
const DIMENSIONS: [Dimension; 3] =
    [EPSILON, ("l2", |setting| setting.l2), ("laplace_scale", |setting| setting.laplace_scale)];

/// Renders a sweep, with charts against each setting that it varies.
pub fn sweep(points: &[SweepPoint], repeats: usize) -> Section {
    let is_plotted = |dimension: &Dimension| {
        points.iter().any(|point| point.figures.is_ok())
            && steps(points, *dimension).len() > usize::from(dimension.0 != EPSILON.0)
    };
    let plots = DIMENSIONS
        .into_iter()
        .filter(is_plotted)
        .flat_map(|dimension| FIGURES.map(|figure| chart(points, dimension, figure)));
    let spread = |Spread { mean, sd }| format!("{mean:.4} ± {sd:.4}");
    let row = |point: &SweepPoint| {
        let [auc, accuracy, brier] = match &point.figures {
            Ok(figures) => [figures.auc, figures.accuracy, figures.brier].map(spread),
            Err(_) => ["not fitted".into(), String::new(), String::new()],
        };
        [point.setting.describe(), significant(point.l2), auc, accuracy, brier]
    };
    html! {
        h2 { "What privacy costs" }
        p {
            "A smaller ε hides the labels better. Each point is the mean of " (count(repeats, "draw"))
            ", with one standard deviation either side. These figures come from true labels, \
             so they are not private."
        }
        (charts(plots))
        (table(["Privacy", "l2", "AUC", "Accuracy", "Brier"], points.iter().map(row)))
    }
}

/// Lists the values that a setting takes, in rising order.
fn steps(points: &[SweepPoint], (_, value): Dimension) -> Vec<f64> {
    let mut values: Vec<_> = points.iter().filter_map(|point| value(&point.setting)).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// Plots a metric against one setting, with a line for each choice of the others. A point that was not fitted
/// is left out, and one without privacy is a level across the chart against ε.
fn chart(points: &[SweepPoint], dimension: Dimension, (metric, figure): Figure) -> Chart {
    let (values, mut lines) = (steps(points, dimension), Vec::<Line>::new());
    for point in points {
        let Ok(Spread { mean, sd }) = point.figures.as_ref().map(figure) else { continue };
        let (name, is_open) = (line_name(points, &point.setting, dimension), point.setting.epsilon.is_none());
        let place = lines.iter().position(|line| line.name == name).unwrap_or_else(|| {
            lines.push(Line { dashed: is_open, ..Line::new(name, lines.len(), Vec::new()) });
            lines.len() - 1
        });
        let line = &mut lines[place];
        match values.iter().position(|&value| Some(value) == dimension.1(&point.setting)) {
            Some(step) => {
                line.points.push((step as f64, mean));
                line.spread.push(sd);
            }
            None => line.points = vec![(0.0, mean), ((values.len() - 1).max(1) as f64, mean)],
        }
    }
    let reach = lines.iter().flat_map(|line| {
        let spreads = line.spread.iter().chain(std::iter::repeat(&0.0));
        line.points.iter().zip(spreads).flat_map(|(&(_, y), spread)| [y - spread, (y + spread).min(1.0)])
    });
    let (x, y) =
        (Axis::steps(dimension.0, values.into_iter().map(significant)), Axis::spanning(metric, reach));
    Chart { title: format!("{metric} against {}", dimension.0), x, y, lines }
}

/// Names a point's line by its privacy, and by the other settings that vary and are not `along` the axis.
fn line_name(points: &[SweepPoint], setting: &SweepSetting, along: Dimension) -> String {
    let privacy = match setting.epsilon {
        Some(_) if along.0 == EPSILON.0 => setting.mechanism_name().into(),
        _ => setting.privacy(),
    };
    let varied =
        DIMENSIONS[1..].iter().filter(|other| other.0 != along.0 && steps(points, **other).len() > 1);
    let others = varied.filter_map(|(name, value)| Some(format!(", {name} = {}", value(setting)?)));
    privacy + &others.collect::<String>()
}

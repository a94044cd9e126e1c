//! The label party's sections on how well a model predicts numbers, times or several classes.

use maud::{Markup, html};
use verfed_core::format::{count, figure, grouped};
use verfed_data::concordance::kaplan_meier;
use verfed_data::metrics::{quantile_groups, roc};
use verfed_data::quality::lorenz;
use verfed_data::response::Family;
use verfed_data::scored::Scored;
use verfed_data::target::Target;

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, charts, figures, name};
use crate::outcome::{Assessment, Contrast};

const MODELS: [&str; 2] = ["joint", "alone"];
/// The most classes that get a curve. More would repeat the colours.
const MAX_CURVES: usize = 6;

/// Renders the verdict and the headline figures.
pub fn worth(assessment: &Assessment) -> Section {
    let Assessment { held_out: Contrast { joint, alone, gain, rows }, whole_book, baseline, other, .. } =
        assessment;
    let names = [format!("Joint {}", gain.measure.name), format!("{} alone", capitalised(gain.measure.name))];
    html! {
        h2 { "What the partnership is worth" }
        p {
            "Both models are scored on the same " (count(*rows, "held-out row")) ". The joint model shows "
            (gain) ". "
            @if gain.low <= 0.0 && gain.high >= 0.0 {
                "The interval includes zero, so the difference may be chance. "
            }
            @if let Some(book) = whole_book {
                "On the whole book, with the fallback, it shows " (book.gain) ". "
            }
            @if let Some(baseline) = baseline { "Over the baseline it shows " (baseline.gain) ". " }
            @if let Some(other) = other { "Over the second model it shows " (other.gain) "." }
        }
        (figures([
            (&*names[0], figure(joint.figures[0].1)),
            (&*names[1], figure(alone.figures[0].1)),
            ("Gain", figure(gain.value)),
            ("95% interval", format!("{} to {}", figure(gain.low), figure(gain.high))),
        ]))
    }
}

/// Renders every model's metrics, and the charts of its family. `scores` has the joint model's, and the label
/// party's own.
pub fn quality(assessment: &Assessment, family: Family, scores: [&Scored; 2], target: &Target) -> Section {
    let (drawn, meaning) = match family {
        Family::Linear => (
            vec![by_tenths(scores, target), errors(scores, target)],
            "R² is the share of the variance that is explained, and MAE the mean absolute error.",
        ),
        Family::Poisson | Family::Tweedie(_) => (
            vec![by_tenths(scores, target), lorenz_curves(scores, target)],
            "Deviance is a mean, and lower is better; the share that is explained compares it with that of \
             one rate for all. Gini is twice the area between the Lorenz curve and the diagonal. Balance is \
             the predicted total over the observed one.",
        ),
        Family::Survival => (
            vec![survival_curves(scores[0], target)],
            "Concordance is the share of pairs in which the higher hazard has the earlier event. Chance is \
             0.5.",
        ),
        Family::Logistic | Family::OneVsRest => (
            vec![roc_by_class(scores[0], target)],
            "Accuracy is the share of rows whose likeliest class is their own.",
        ),
    };
    let models = assessment.models();
    html! {
        h2 { "Performance" }
        div.scroll { table {
            thead { tr {
                th { "Model" } th { "Rows" }
                @for (measure, _) in &models[0].quality.figures { th { (capitalised(measure.name)) } }
                th { "Joint gain over it" } th { "95% interval" }
            } }
            tbody { @for model in &models { tr {
                td { (model.title) } td { (grouped(model.rows)) }
                @for &(_, value) in &model.quality.figures { td { (figure(value)) } }
                td { @if let Some(gain) = model.gain { (figure(gain.value)) } }
                td { @if let Some(gain) = model.gain { (figure(gain.low)) " to " (figure(gain.high)) } }
            } } }
        } }
        p { (meaning) }
        (charts(drawn))
        @if family == Family::OneVsRest {
            (confusion(&assessment.classes, &assessment.held_out.joint.confusion))
        }
    }
}

fn confusion(classes: &[String], rows: &[Vec<usize>]) -> Markup {
    html! {
        h3 { "Confusion table" }
        p { "Each line has the rows of one class, by the class that the joint model gives them." }
        div.scroll { table {
            thead { tr { th { "True class" } @for class in classes { th { (name(class)) } } } }
            tbody { @for (class, counts) in classes.iter().zip(rows) { tr {
                td { (name(class)) } @for &count in counts { td { (grouped(count)) } }
            } } }
        } }
    }
}

/// Plots the mean outcome against the mean prediction, for each tenth of the predictions.
fn by_tenths(scores: [&Scored; 2], target: &Target) -> Chart {
    let mut lines = of_both(scores, |predictions| {
        let point = |rows: Vec<usize>| {
            let target = target.pick(&rows);
            (target.mean(|place| predictions[rows[place]]), target.mean(|place| target.value(place)))
        };
        quantile_groups(predictions, 10).into_iter().map(point).collect()
    });
    let values: Vec<_> =
        lines.iter().flat_map(|line| &line.points).flat_map(|point| [point.0, point.1]).collect();
    let ends = [f64::min, f64::max].map(|end| values.iter().copied().reduce(end).unwrap_or(0.0));
    lines.push(Line::reference("perfect", ends.map(|end| (end, end)).into()));
    Chart {
        title: "Predicted against observed".into(),
        x: Axis::spanning("mean prediction, by tenths", ends),
        y: Axis::spanning("mean outcome", ends),
        lines,
    }
}

/// Plots the share of the rows whose error is at most so large.
fn errors(scores: [&Scored; 2], target: &Target) -> Chart {
    let lines = of_both(scores, |predictions| {
        let mut errors: Vec<_> = predictions
            .iter()
            .enumerate()
            .map(|(row, prediction)| (target.value(row) - prediction).abs())
            .collect();
        errors.sort_unstable_by(f64::total_cmp);
        (0..=95).map(|percent| (errors[percent * errors.len() / 100], percent as f64 / 100.0)).collect()
    });
    let x = Axis::spanning("absolute error", lines.iter().flat_map(|line| &line.points).map(|point| point.0));
    Chart { title: "Errors".into(), x, y: Axis::unit("share of rows within it"), lines }
}

fn lorenz_curves(scores: [&Scored; 2], target: &Target) -> Chart {
    let mut lines = of_both(scores, |predictions| lorenz(predictions, target));
    lines.push(Line::reference("chance", vec![(0.0, 0.0), (1.0, 1.0)]));
    Chart {
        title: "Lorenz curve".into(),
        x: Axis::unit("share of exposure, lowest rates first"),
        y: Axis::unit("share of the outcome"),
        lines,
    }
}

/// Plots the Kaplan–Meier curve of each third of the predicted hazards.
fn survival_curves(scored: &Scored, target: &Target) -> Chart {
    let groups =
        quantile_groups(&scored.predictions, 3).into_iter().zip(["highest hazards", "middle", "lowest"]);
    let lines = groups
        .zip([1, 0, 2])
        .map(|((rows, name), colour)| Line::new(name, colour, kaplan_meier(&target.pick(&rows))))
        .collect();
    let x = Axis::spanning("time", target.times.iter().flatten().copied().chain([0.0]));
    Chart { title: "Survival by thirds".into(), x, y: Axis::unit("share without the event"), lines }
}

fn roc_by_class(scored: &Scored, target: &Target) -> Chart {
    let line = |(class, name)| {
        Some(Line::new(name, class, roc(&scored.by_class[class], &target.one_vs_rest(class))?))
    };
    let lines = target.class_names().iter().enumerate().filter_map(line).take(MAX_CURVES);
    Chart {
        title: "ROC by class".into(),
        x: Axis::unit("share of the other classes flagged"),
        y: Axis::unit("share of the class caught"),
        lines: lines.chain([Line::reference("chance", vec![(0.0, 0.0), (1.0, 1.0)])]).collect(),
    }
}

fn of_both(scores: [&Scored; 2], points: impl Fn(&[f64]) -> Vec<(f64, f64)>) -> Vec<Line> {
    (0..2).map(|model| Line::new(MODELS[model], model, points(&scores[model].predictions))).collect()
}

fn capitalised(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

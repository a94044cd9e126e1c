//! The label party's sections on how well the model scores.

use maud::{Markup, html};
use verfed_core::format::{count, grouped};
use verfed_data::bands::BandFigures;
use verfed_data::metrics::{self, Band, Metrics};
use verfed_data::target::Target;

use super::chart::{Axis, Chart, Line};
use super::cutoffs::Ranking;
use super::widgets::{Section, charts, figures, percent, table};
use crate::outcome::{Comparison, PartnerWorth};

const BANDS: usize = 10;

/// Renders the verdict and the headline figures. For a rare label, average precision leads.
pub fn summary(metrics: &Comparison) -> Section {
    let (Comparison { joint, alone, gain, .. }, is_clear) = (metrics, metrics.gain.excludes_zero());
    let precision = [("Joint average precision", joint), ("Average precision alone", alone)];
    let precision = precision.map(|(name, metrics)| (name, format!("{:.3}", metrics.average_precision)));
    html! {
        h2 { "What the partnership is worth" }
        p {
            "Both models are scored on the same " (count(metrics.rows, "held-out row")) ", with "
            (count(metrics.positives, "positive")) ", against their true labels. The joint model shows "
            (gain) ". "
            @if !is_clear { "The interval includes zero, so the difference may be chance. " }
            @if let Some(book) = metrics.whole_book {
                "On the whole book, with the fallback, it shows " (book.gain) ". "
            }
            @if let Some(baseline) = metrics.baseline {
                "Over the baseline it shows " (baseline.result(metrics.rows)) ". "
            }
            @if let Some(other) = metrics.other { "Over the second model it shows " (other.gain) "." }
        }
        (figures(precision.into_iter().filter(|_| metrics.is_rare()).chain([
            ("Joint AUC", format!("{:.3}", joint.auc)),
            ("AUC alone", format!("{:.3}", alone.auc)),
            ("Gain in AUC", if is_clear { format!("{:+.3}", gain.auc) } else { gain.verdict().into() }),
            ("95% interval", format!("{:+.3} to {:+.3}", gain.low, gain.high)),
        ])))
    }
}

/// Renders every model's metrics and curves. `rankings` start with the joint model's and the label party's
/// own. `joint` has the joint model's probabilities, which only stand for bands if it has no log loss.
pub fn performance(
    comparison: &Comparison,
    rankings: &[Ranking],
    (joint, labels): (&[f64], &Target),
    partners: &[PartnerWorth],
) -> Section {
    let on_same_rows = || rankings.iter().filter(|ranking| !ranking.is_of_whole_book()).enumerate();
    let lines = |points: fn(&Ranking) -> &Vec<(f64, f64)>, chance: Line| {
        on_same_rows()
            .map(|(colour, ranking)| Line::new(&ranking.title, colour, points(ranking).clone()))
            .chain([chance])
            .collect()
    };
    let base_rate = comparison.base_rate();
    let mut curves = vec![
        Chart {
            title: "ROC".into(),
            x: Axis::unit("share of negatives flagged"),
            y: Axis::unit("share of positives caught"),
            lines: lines(|ranking| &ranking.roc, diagonal("chance", 1.0)),
        },
        Chart {
            title: "Precision and recall".into(),
            x: Axis::unit("share of positives caught"),
            y: Axis::unit("share of the flagged that are positive"),
            lines: lines(
                |ranking| &ranking.precision,
                Line::reference("chance", vec![(0.0, base_rate), (1.0, base_rate)]),
            ),
        },
        ks_chart(&rankings[0].roc, base_rate, comparison.joint.ks),
    ];
    curves[..2].rotate_left(comparison.is_rare().into());
    curves.extend(
        (!comparison.joint.log_loss.is_nan())
            .then(|| calibration_chart(&metrics::bands(joint, labels, BANDS))),
    );
    let worth = |PartnerWorth { party, auc_without, gain }: &PartnerWorth| {
        [
            party.clone(),
            format!("{auc_without:.4}"),
            format!("{:+.4}", gain.auc),
            format!("{:+.4} to {:+.4}", gain.low, gain.high),
        ]
    };
    html! {
        h2 { "Performance" }
        (metric_table(comparison, rankings))
        (charts(curves))
        @if !partners.is_empty() {
            h3 { "What each partner is worth" }
            p { "The model is fitted again without each partner, on the same rows." }
            (table(["Partner", "AUC without it", "Its gain", "95% interval"], partners.iter().map(worth)))
        }
    }
}

/// Renders the rows and the rate of positives in each of the job's bands.
pub fn bands(figures: &[BandFigures]) -> Section {
    let row = |&BandFigures { band, from, to, rows, positives, rate, .. }: &BandFigures| {
        let rate = rate.map(percent).unwrap_or_default();
        [band.to_string(), format!("{from} to {to}"), grouped(rows), grouped(positives), rate]
    };
    html! {
        h2 { "The job's bands" }
        (table(["Band", "Probability", "Rows", "Positives", "Bad rate"], figures.iter().map(row)))
    }
}

fn ks_chart(roc: &[(f64, f64)], base_rate: f64, ks: f64) -> Chart {
    let flagged =
        |&(negatives, positives): &(f64, f64)| negatives * (1.0 - base_rate) + positives * base_rate;
    let widest = roc.iter().max_by(|a, b| (a.1 - a.0).abs().total_cmp(&(b.1 - b.0).abs()));
    let gap =
        widest.into_iter().flat_map(|point| [(flagged(point), point.0), (flagged(point), point.1)]).collect();
    Chart {
        title: "KS".into(),
        x: Axis::unit("share of rows flagged, riskiest first"),
        y: Axis::unit("share of the class"),
        lines: vec![
            Line::new("positives", 0, roc.iter().map(|point| (flagged(point), point.1)).collect()),
            Line::new("negatives", 2, roc.iter().map(|point| (flagged(point), point.0)).collect()),
            Line::reference(&format!("KS {ks:.3}"), gap),
        ],
    }
}

fn calibration_chart(bands: &[Band]) -> Chart {
    let points: Vec<_> = bands.iter().map(|band| (band.mean_probability, band.rate)).collect();
    let top = (points.iter().map(|(x, y)| x.max(*y)).fold(0.05, f64::max) * 20.0).ceil() / 20.0;
    Chart {
        title: "Calibration".into(),
        x: Axis::spanning("predicted probability", [0.0, top]),
        y: Axis::spanning("observed rate", [0.0, top]),
        lines: vec![Line::new("joint, by band", 0, points), diagonal("perfect", top)],
    }
}

fn diagonal(name: &str, top: f64) -> Line {
    Line::reference(name, vec![(0.0, 0.0), (top, top)])
}

/// Renders a line of metrics for each model. Accuracy is left out for a rare label, where approving everyone
/// scores well.
fn metric_table(comparison: &Comparison, rankings: &[Ranking]) -> Markup {
    let title = |model: &str| {
        rankings.iter().find(|ranking| ranking.model == model).map_or("", |ranking| &ranking.title)
    };
    let mut models = vec![
        ("joint".to_owned(), comparison.joint, comparison.rows),
        (title("alone").into(), comparison.alone, comparison.rows),
    ];
    for (model, score) in [("baseline", comparison.baseline), ("other", comparison.other)] {
        models.extend(score.map(|score| (title(model).into(), score.metrics, score.rows)));
    }
    for (rows, pair) in [("training rows", comparison.train), ("whole book", comparison.whole_book)] {
        if let Some(pair) = pair {
            models.push((format!("joint, {rows}"), pair.joint, pair.rows));
            models.push((format!("{}, {rows}", title("alone")), pair.alone, pair.rows));
        }
    }
    let known = |value: f64| if value.is_nan() { String::new() } else { format!("{value:.4}") };
    let rows = models.into_iter().map(
        |(model, Metrics { auc, ks, average_precision, log_loss, brier, accuracy, .. }, rows)| {
            let [auc, ks, precision, log_loss, brier] =
                [auc, ks, average_precision, log_loss, brier].map(known);
            [
                model,
                grouped(rows),
                precision,
                auc,
                ks,
                log_loss,
                brier,
                if accuracy.is_nan() { String::new() } else { percent(accuracy) },
            ]
        },
    );
    if comparison.is_rare() {
        table(
            ["Model", "Rows", "Average precision", "AUC", "KS", "Log loss", "Brier"],
            rows.map(|[cells @ .., _]| cells),
        )
    } else {
        let rows = rows.map(|mut cells| {
            cells[2..5].rotate_left(1);
            cells
        });
        table(["Model", "Rows", "AUC", "KS", "Average precision", "Log loss", "Brier", "Accuracy"], rows)
    }
}

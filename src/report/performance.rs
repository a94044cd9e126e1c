//! The label party's sections on how well the model scores.

use maud::html;
use verfed_core::format::{count, grouped};
use verfed_data::bands::{BandFigures, Bands};
use verfed_data::gain::Gain;
use verfed_data::metrics::{self, Band, Metrics};

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, bar, charts, figures, percent, table, text};
use crate::outcome::Comparison;

const BANDS: usize = 10;

/// Renders the gain and the table of cut-offs. `joint` and `alone` are the two models' probabilities for the
/// held-out rows. If the joint model has no log loss, its probabilities only stand for bands, and rank the rows.
pub fn performance(
    party: &str,
    comparison: Comparison,
    joint: &[f64],
    alone: &[f64],
    labels: &[bool],
) -> Vec<Section> {
    let bands = (!comparison.joint.log_loss.is_nan()).then(|| metrics::bands(joint, labels, BANDS));
    let known = |value: f64, shown: String| if value.is_nan() { String::new() } else { shown };
    let alone_name = format!("{party} alone");
    let row = |name: &str, Metrics { auc, ks, log_loss, brier, accuracy, .. }| {
        [
            name.into(),
            format!("{auc:.4}"),
            format!("{ks:.3}"),
            known(log_loss, format!("{log_loss:.4}")),
            known(brier, format!("{brier:.4}")),
            known(accuracy, percent(accuracy)),
        ]
    };
    let [joint_roc, alone_roc] =
        [joint, alone].map(|scores| metrics::roc(scores, labels).unwrap_or_default());
    let base_rate = labels.iter().filter(|&&label| label).count() as f64 / labels.len() as f64;
    let Gain { auc, low, high, .. } = comparison.gain;
    let is_clear = comparison.gain.excludes_zero();
    let gain = html! {
        h2 { "What the partnership is worth" }
        p {
            "Both models are scored on the same " (count(labels.len(), "held-out row")) ", with "
            (count(comparison.positives, "positive")) ", against their true labels. The joint model shows "
            (comparison.gain) ". "
            @if !is_clear { "The interval includes zero, so the difference may be chance." }
        }
        (figures([
            ("Joint AUC", format!("{:.3}", comparison.joint.auc)),
            ("AUC alone", format!("{:.3}", comparison.alone.auc)),
            ("Gain in AUC", if is_clear { format!("{auc:+.3}") } else { comparison.gain.verdict().into() }),
            ("95% interval", format!("{low:+.3} to {high:+.3}")),
        ]))
        (table(
            ["Model", "AUC", "KS", "Log loss", "Brier", "Accuracy"],
            [row("Joint", comparison.joint), row(&alone_name, comparison.alone)],
        ))
        (charts([
            Chart {
                title: "ROC".into(),
                x: Axis::unit("share of negatives flagged"),
                y: Axis::unit("share of positives caught"),
                lines: vec![
                    Line::new("joint", 0, joint_roc.clone()),
                    Line::new(&alone_name, 1, alone_roc),
                    diagonal("chance", 1.0),
                ],
            },
            ks_chart(&joint_roc, base_rate, comparison.joint.ks),
        ].into_iter().chain(bands.as_deref().map(calibration_chart))))
    };
    [gain].into_iter().chain(bands.map(|bands| band_table(&bands, base_rate))).collect()
}

/// Renders the rows and the rate of positives in each of the job's bands.
pub fn bands(figures: &[BandFigures]) -> Section {
    let row = |&BandFigures { band, from, to, rows, positives, .. }: &BandFigures| {
        let rate = if rows > 0 { percent(positives as f64 / rows as f64) } else { String::new() };
        [band.to_string(), format!("{from} to {to}"), grouped(rows), grouped(positives), rate]
    };
    html! {
        h2 { "The job's bands" }
        (table(["Band", "Probability", "Rows", "Positives", "Bad rate"], figures.iter().map(row)))
    }
}

/// Renders how the probabilities of `predict` are spread, over the job's bands or else in tenths.
pub fn predictions(probabilities: &[f64], bands: Option<&Bands>, unscored: usize) -> Section {
    let tenths = Bands::try_from(Vec::from_iter((1..BANDS).map(|cut| cut as f64 / BANDS as f64)));
    let counts = bands
        .or(tenths.as_ref().ok())
        .map(|bands| bands.figures(probabilities, &vec![false; probabilities.len()]))
        .unwrap_or_default();
    let most = counts.iter().map(|band| band.rows).max().unwrap_or(0) as f64;
    let row = |&BandFigures { from, to, rows, .. }: &BandFigures| {
        [text(format!("{from:?} to {to:?}")), bar(rows as f64, [0.0, most]), text(grouped(rows))]
    };
    html! {
        h2 { "Scores" }
        (figures([("Scored", grouped(probabilities.len())), ("Not scored", grouped(unscored))]))
        (table(["Probability", "", "Rows"], counts.iter().map(row)))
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
    let points: Vec<_> = bands.iter().map(|band| (band.mean_probability, band.rate())).collect();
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

fn band_table(bands: &[Band], base_rate: f64) -> Section {
    let all_positives: usize = bands.iter().map(|band| band.positives).sum();
    let (mut rows, mut positives) = (0, 0);
    let row = |(index, band): (usize, &Band)| {
        (rows, positives) = (rows + band.rows, positives + band.positives);
        [
            (index + 1).to_string(),
            format!("{:.4}", band.cut_off),
            grouped(band.rows),
            percent(band.rate()),
            format!("{:.2}", band.rate() / base_rate),
            percent(positives as f64 / all_positives as f64),
            percent(positives as f64 / rows as f64),
        ]
    };
    html! {
        h2 { "Choosing a cut-off" }
        p {
            "The held-out rows in bands of a tenth, riskiest first; tied scores stay together. \
             The bad rate is the share of positives, "
            (percent(base_rate)) " overall. The last two columns are for all rows at or above the cut-off."
        }
        (table(
            ["Band", "Cut-off", "Rows", "Bad rate", "Lift", "Recall", "Precision"],
            bands.iter().enumerate().map(row),
        ))
    }
}

//! The section on cut-offs: what each would approve and decline.

use maud::html;
use verfed_core::format::{grouped, significant};
use verfed_data::cutoffs::{self, Cutoff};
use verfed_data::metrics;
use verfed_data::target::Target;

use super::chart::{Axis, Chart, Line};
use super::widgets::{Section, charts, percent, table};
use crate::outcome::Comparison;

/// Some rows ranked by one score, with the cut-offs and curves that follow.
pub struct Ranking {
    /// Its name in `cutoffs.csv`.
    pub model: &'static str,
    pub(super) title: String,
    pub unit: Unit,
    pub cutoffs: Vec<Cutoff>,
    pub(super) roc: Vec<(f64, f64)>,
    /// The recall and the precision at each score.
    pub(super) precision: Vec<(f64, f64)>,
}

/// What a score is given in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Probability,
    Points,
    Band,
    /// The scale of a baseline score. `rises` says whether a higher score means more risk.
    Score {
        rises: bool,
    },
}

impl Ranking {
    /// Ranks rows by their risks. `names` are those for the file and for the report.
    pub fn new((model, title): (&'static str, String), unit: Unit, risks: &[f64], labels: &Target) -> Self {
        let roc = metrics::roc(risks, labels).unwrap_or_default();
        Self {
            model,
            title,
            unit,
            cutoffs: cutoffs::cutoffs(risks, labels),
            precision: metrics::precision_and_recall(&roc, labels),
            roc,
        }
    }

    pub(super) fn is_of_whole_book(&self) -> bool {
        self.model.starts_with("whole_book")
    }
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Probability => "probability",
            Self::Points => "points",
            Self::Band => "band",
            Self::Score { .. } => "score",
        }
    }

    /// Converts a risk to this unit, or back.
    pub fn value(self, risk: f64) -> f64 {
        if self.falls() { 0.0 - risk } else { risk }
    }

    fn falls(self) -> bool {
        matches!(self, Self::Points | Self::Score { rises: false })
    }
}

/// Renders the cut-offs of the joint model, and charts of all models. With a fallback they are those of the
/// whole book, since that is what will be decided on.
pub fn cutoffs(metrics: &Comparison, rankings: &[Ranking]) -> Section {
    let book = metrics.whole_book;
    let rankings: Vec<_> =
        rankings.iter().filter(|ranking| ranking.is_of_whole_book() == book.is_some()).collect();
    let (unit, base_rate) = (rankings[0].unit, book.map_or(metrics.base_rate(), |book| book.rate));
    let row = |cutoff: &Cutoff| {
        let value = unit.value(cutoff.risk);
        [
            if unit == Unit::Probability { significant(value) } else { value.to_string() },
            percent(cutoff.approved_share()),
            format!("{:.2}%", 100.0 * cutoff.approved.rate()),
            grouped(cutoff.declined.rows),
            percent(cutoff.declined.rate()),
            format!("{:.2}", cutoff.declined.rate() / base_rate),
            percent(cutoff.recall()),
        ]
    };
    let chart = |title: &str, labels: [&'static str; 2], point: fn(&Cutoff) -> Option<(f64, f64)>| {
        let line = |(colour, ranking): (usize, &Ranking)| {
            Line::new(&ranking.title, colour, ranking.cutoffs.iter().filter_map(point).collect())
        };
        let lines: Vec<_> = rankings.iter().copied().enumerate().map(line).collect();
        let points = || lines.iter().flat_map(|line| &line.points).chain([&(0.0, 0.0)]);
        let (x, y) = (
            Axis::spanning(labels[0], points().map(|point| point.0)),
            Axis::spanning(labels[1], points().map(|point| point.1)),
        );
        Chart { title: title.into(), x, y, lines }
    };
    let mut both = [
        chart("Cut-offs", ["share approved", "bad rate of the approved"], |cutoff| {
            Some((cutoff.approved_share(), cutoff.approved.rate()))
        }),
        chart("The riskiest rows", ["share declined", "share of positives caught"], |cutoff| {
            Some((1.0 - cutoff.approved_share(), cutoff.recall())).filter(|point| point.0 < 0.12)
        }),
    ];
    both.rotate_left(metrics.is_rare().into());
    html! {
        h2 { "Choosing a cut-off" }
        p {
            "A row is declined if its " (unit.name()) " " (if unit == Unit::Points { "are" } else { "is" })
            " at the cut-off or "
            (if unit.falls() { "below" } else { "above" }) ". The bad rate is the share of positives, "
            (percent(base_rate))
            " overall. The table is for the joint model"
            @if book.is_some() { " with the fallback, on all held-out rows whether matched or not" }
            ". cutoffs.csv has every model's."
        }
        (charts(both))
        (table(
            ["Cut-off", "Approved", "Their bad rate", "Declined", "Precision", "Lift", "Recall"],
            rankings[0].cutoffs.iter().map(row),
        ))
    }
}

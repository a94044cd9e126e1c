//! An outcome, in a few lines for a person.

use std::fmt::{self, Display};

use verfed_core::format::{bytes, count, figure, grouped, significant};
use verfed_data::gain::Gain;
use verfed_data::metrics::Metrics;
use verfed_data::model::ModelKind;

use super::assessment::{AssessedModel, Assessment};
use super::comparison::{Comparison, PartnerWorth};
use super::finding::Finding;
use super::record::Outcome;
use super::sweep::{SweepFigures, SweepPoint};
use crate::job::Command;

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, seconds, .. } = self;
        let simulated = if self.simulated { ", simulated" } else { "" };
        writeln!(f, "{}: {} done in {:.1} s{simulated}", self.party, self.command, seconds.total)?;
        let mut line = |title: &str, text: String| writeln!(f, "  {title:<11}{text}");

        let (own, common) = (grouped(rows.own), grouped(rows.common));
        match self.command {
            Command::Check => {
                line("agreement", self.agreement.clone())?;
                line("rows", own)?;
                line(
                    "link",
                    if self.run.is_some() { "connected; the copies agree" } else { "not tried" }.into(),
                )?;
                for text in &self.disclosures {
                    line("discloses", text.clone())?;
                }
            }
            Command::Serve => line("rows", format!("{own} own, {common} scored"))?,
            _ if rows.own == 0 => {}
            Command::Evaluate if rows.train > 0 => {
                let (train, test) = (grouped(rows.train), grouped(rows.test));
                line(
                    "rows",
                    format!("{own} own, {common} common: {test} measured, {train} left out as training rows"),
                )?
            }
            _ if rows.train > 0 => line(
                "rows",
                format!(
                    "{own} own, {common} common: {} to train, {} held out",
                    grouped(rows.train),
                    grouped(rows.test)
                ),
            )?,
            _ => {
                let noise = self.count_noise.map(|sd| format!(", give or take {}", significant(sd)));
                line("rows", format!("{own} own, {common} common{}", noise.unwrap_or_default()))?
            }
        }
        if let Some(expected) = self.expected_bytes {
            let (align, pass) = (bytes(expected.align), bytes(expected.pass));
            let unit = match expected.kind {
                ModelKind::Boost => "a tree",
                _ => "a training pass (6 to 30 are usual)",
            };
            line(
                "expect",
                format!("roughly {align} to align and {pass} {unit}, with partners of this size"),
            )?;
        } else {
            let (sent, received) = (bytes(self.bytes.sent), bytes(self.bytes.received));
            line(
                "traffic",
                format!("{sent} sent, {received} received, {}", count(self.rounds as usize, "round")),
            )?;
        }
        if let Some(selection) = self.features {
            line(
                "features",
                format!("{} kept of {}", grouped(selection.kept), grouped(selection.candidates)),
            )?;
        }
        if let Some(index) = self.stability_index {
            line("drift", format!("the largest stability index is {index:.3}"))?;
        }
        if let Some(training) = &self.training {
            line(
                "training",
                match training.converged {
                    _ if training.kind == ModelKind::Boost => count(training.passes, "tree"),
                    Some(true) => format!("converged after pass {}", training.passes),
                    Some(false) => format!("stopped after pass {}", training.passes),
                    None => format!(
                        "{}, loss {:.4}",
                        count(training.passes, "epoch"),
                        training.loss[training.passes - 1]
                    ),
                },
            )?;
        }
        if let Some(privacy) = &self.privacy {
            let spent = privacy
                .spent
                .map(|spent| {
                    let delta =
                        privacy.spent_delta.map(|delta| format!(" at δ = {delta:e}")).unwrap_or_default();
                    format!("; ε = {spent}{delta} spent {} with this run", privacy.period())
                })
                .unwrap_or_default();
            let means = match privacy.flip_rate {
                Some(rate) => format!("which flips {:.1}% of labels", 100.0 * rate),
                None => format!("δ = {:e}, by noise on sums", privacy.label_delta.unwrap_or_default()),
            };
            line("privacy", format!("ε = {}, {means}{spent}", privacy.label_epsilon))?;
            if let Some(exception) = privacy.exception() {
                line("", exception)?;
            }
        }
        let title = if self.command == Command::Evaluate { "measured" } else { "held out" };
        let lines = self.metrics.iter().flat_map(|metrics| metric_lines(title, metrics));
        for (title, text) in
            lines.chain(self.assessment.iter().flat_map(|assessment| assessment_lines(title, assessment)))
        {
            line(title, text)?;
        }
        for PartnerWorth { party, gain, .. } in &self.partners {
            line("  worth", format!("{party} brings {gain}"))?;
        }
        for band in &self.bands {
            let rate = band.rate.map(|rate| format!(", {:.1}% positive", 100.0 * rate)).unwrap_or_default();
            line(
                &format!("  band {}", band.band),
                format!("{} to {}: {}{rate}", band.from, band.to, count(band.rows, "row")),
            )?;
        }
        write_audit(f, &self.audit)?;
        write_sweep(f, &self.sweep)?;
        write!(f, "  {:<11}{}", "files", self.folder.display())
    }
}

/// Writes all findings for the job's protocol and, for the other protocols, those that the job's does not
/// offer.
fn write_audit(f: &mut fmt::Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    let is_listed = |finding: &&Finding| {
        let in_job =
            |own: &Finding| own.scenario.this_job && own.inference == finding.inference && own.is_exposed();
        finding.is_shown() && (finding.scenario.this_job || !findings.iter().any(in_job))
    };
    let shown: Vec<_> = findings.iter().filter(is_listed).collect();
    for (index, scenario) in shown.chunk_by(|a, b| a.scenario == b.scenario).enumerate() {
        if index == 0 {
            writeln!(f, "  {:<48}{:>19}{:>8}{:>13}", "audit", "excess", "found", "final model")?;
        }
        writeln!(f, "    {}", scenario[0].scenario)?;
        for finding in scenario {
            let inference = format!("{}: {}", finding.observer, finding.inference.description());
            write!(f, "      {inference:<44}{:>19}", finding.verdict())?;
            if let Some((found, anyway)) = finding.found.zip(finding.anyway) {
                write!(f, "{:>7.1}%{:>12.1}%", 100.0 * found, 100.0 * anyway)?;
            }
            writeln!(f)?;
        }
    }
    if !shown.is_empty() {
        writeln!(
            f,
            "    Each line names the party that infers. Its excess is what it finds beyond what its \
             final model"
        )?;
        writeln!(f, "    gives anyway; above about 5 points, the run itself discloses something.")?;
        writeln!(f, "    Membership is found at 1% false positives, so chance is 1%, and an AUC of 0.50.")?;
    }
    Ok(())
}

fn write_sweep(f: &mut fmt::Formatter<'_>, points: &[SweepPoint]) -> fmt::Result {
    let width = points.iter().map(|point| point.setting.describe().chars().count()).fold(12, usize::max);
    if !points.is_empty() {
        writeln!(f, "  {:<width$}  {:>10}{:>18}{:>10}{:>8}", "sweep", "l2", "AUC", "accuracy", "Brier")?;
    }
    for point in points {
        write!(f, "    {:<width$}{:>10}", point.setting.describe(), significant(point.l2))?;
        match &point.figures {
            Ok(SweepFigures { auc, accuracy, brier, .. }) => {
                writeln!(f, "{:>9.4} ± {:.4}{:>10.3}{:>8.4}", auc.mean, auc.sd, accuracy.mean, brier.mean)?
            }
            Err(_) => writeln!(f, "{:>18}", "not fitted")?,
        }
    }
    Ok(())
}

/// Lists the lines on the metrics of numbers, times or several classes, each with its title.
fn assessment_lines<'a>(title: &'a str, assessment: &Assessment) -> Vec<(&'a str, String)> {
    let models = assessment.models();
    let width = models.iter().map(|model| model.title.chars().count()).fold(0, usize::max);
    let names: String =
        models[0].quality.figures.iter().map(|(measure, _)| format!("{:>13}", measure.name)).collect();
    let mut lines = vec![(title, format!("{:width$}{names}", ""))];
    for AssessedModel { title, quality, gain, .. } in models {
        let figures: String =
            quality.figures.iter().map(|&(_, value)| format!("{:>13}", figure(value))).collect();
        lines.push(("", format!("{title:width$}{figures}")));
        lines.extend(gain.map(|gain| ("  result", gain.to_string())));
    }
    lines
}

/// Lists the lines on the metrics, each with its title. For a rare label, average precision comes first, and
/// accuracy is left out.
fn metric_lines<'a>(title: &'a str, metrics: &Comparison) -> Vec<(&'a str, String)> {
    let arrange = |precision: String, usual: String, accuracy: String| {
        if metrics.is_rare() { precision + "  " + &usual } else { usual + &accuracy }
    };
    let figures = |&Metrics { auc, ks, average_precision, log_loss, brier, accuracy, .. }: &Metrics| {
        let (precision, ranks) = (format!("{average_precision:>14.4}"), format!("{auc:>6.4}{ks:>8.3}"));
        match log_loss.is_nan() {
            true => arrange(precision, ranks + "  (ranks only)", String::new()),
            false => arrange(
                precision,
                format!("{ranks}{log_loss:>10.4}{brier:>8.4}"),
                format!("{accuracy:>10.3}"),
            ),
        }
    };
    let result = |gain: &Gain, positives| format!("{gain}, on {}", count(positives, "positive"));
    let names = format!("{:>6}{:>8}{:>10}{:>8}", "AUC", "KS", "log loss", "Brier");
    let names = arrange("avg. precision".into(), names, format!("{:>10}", "accuracy"));
    let mut lines = vec![
        (title, names.clone()),
        ("  joint", figures(&metrics.joint)),
        ("  alone", figures(&metrics.alone)),
        ("  result", result(&metrics.gain, metrics.positives)),
    ];
    for (title, score) in [("  baseline", metrics.baseline), ("  other", metrics.other)] {
        if let Some(score) = score {
            lines.extend([(title, figures(&score.metrics)), ("  over it", score.result(metrics.rows))]);
        }
    }
    if let Some(book) = metrics.whole_book {
        lines.extend([
            ("whole book", names),
            ("  joint", figures(&book.joint)),
            ("  alone", figures(&book.alone)),
            ("  result", result(&book.gain, book.positives)),
        ]);
    }
    lines.extend(metrics.train.map(|train| ("trained on", figures(&train.joint))));
    lines
}

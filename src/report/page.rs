//! The frame of the page, and the sections that every command has.

use chrono::Utc;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use verfed_core::format::{bytes, grouped, keyword};

use super::widgets::{Section, bar, figures, percent, table, text, with_code, words};
use crate::job::Setting;
use crate::outcome::{Outcome, Privacy};

/// The most headings of a page that needs no table of contents.
const MAX_UNLISTED: usize = 5;

/// Renders the page. The command's own `sections` stand between the rows and what was disclosed.
pub fn page(outcome: &Outcome, sections: &[Section], settings: &[Setting]) -> String {
    let (sections, titles) =
        numbered([sections, &[disclosures(outcome), costs(outcome), versions(outcome, settings)]].concat());
    let title = format!("Verfed {}: {}", outcome.command, outcome.party);
    let rows = outcome.rows;
    let rows = [
        ("Own rows", rows.own),
        ("In common", rows.common),
        ("Trained on", rows.train),
        ("Held out", rows.test),
    ];
    let shown = rows.into_iter().enumerate().filter(|&(index, row)| index < 2 || row.1 > 0);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                p.soft {
                    @if outcome.simulated { "A simulation: every party ran on one machine." }
                    @else { "This page holds only what " (outcome.party) " knows." }
                }
                (figures(shown.map(|(_, (name, count))| (name, grouped(count)))))
                @if !outcome.warnings.is_empty() {
                    ul.warnings { @for warning in &outcome.warnings { li { (with_code(warning)) } } }
                }
                @if titles.len() > MAX_UNLISTED {
                    nav {
                        @for (index, title) in titles.iter().enumerate() {
                            a href={ "#section-" (index) } { (title) }
                        }
                    }
                }
                @for section in sections { section { (section) } }
            }
        }
    };
    page.into_string()
}

/// Gives each heading an anchor, and lists their titles. Users' text is escaped, so it holds no tag.
fn numbered(mut sections: Vec<Section>) -> (Vec<Section>, Vec<Markup>) {
    let mut titles = Vec::new();
    for PreEscaped(section) in &mut sections {
        while let Some((before, rest)) = section.split_once("<h2>") {
            let anchored = format!("{before}<h2 id=\"section-{}\">{rest}", titles.len());
            titles.push(PreEscaped(rest.split("</h2>").next().unwrap_or_default().to_owned()));
            *section = anchored;
        }
    }
    (sections, titles)
}

/// Renders what identifies the run, and the settings of the agreement that are not defaults.
fn versions(outcome: &Outcome, settings: &[Setting]) -> Markup {
    let facts = [
        ("Verfed", outcome.version),
        ("Engine", outcome.engine),
        ("Written", &Utc::now().format("%Y-%m-%d %H:%M UTC").to_string()),
        (if outcome.training.is_some() { "Model" } else { "Run" }, outcome.run.as_deref().unwrap_or("none")),
        ("Agreement", &outcome.agreement),
    ];
    let set = settings.iter().filter(|setting| !setting.is_default);
    html! {
        h2 { "Versions and settings" }
        (table(["", ""], facts.map(|(title, value)| [text(title), words(value)])))
        (table(
            ["Setting of the agreement", "Value"],
            set.map(|setting| [text(&setting.key), words(&setting.value)]),
        ))
    }
}

fn disclosures(outcome: &Outcome) -> Markup {
    html! {
        @if !outcome.disclosures.is_empty() {
            h2 { "What each party learned" }
            ul { @for statement in &outcome.disclosures { li { (with_code(statement)) } } }
        }
        @if let Some(privacy) = &outcome.privacy {
            (label_privacy(privacy))
        } @else if outcome.training.is_some() {
            p {
                "No label privacy was used, so the labels have no guarantee against inference, \
                 or against comparing reruns."
            }
        }
    }
}

fn label_privacy(privacy: &Privacy) -> Markup {
    let Privacy { label_epsilon, label_delta, flip_rate, correction, spent, spent_delta, .. } = *privacy;
    let (exception, period) = (privacy.exception(), privacy.period());
    let total = format!("ε spent {period}");
    let numbers = [
        Some(("ε of this run", label_epsilon.to_string())),
        flip_rate.map(|rate| ("Labels flipped", percent(rate))),
        label_delta.map(|delta| ("δ of the noise on sums", format!("{delta:e}"))),
    ];
    html! {
        h3 { "Label privacy" }
        (figures(numbers.into_iter().flatten().chain(spent.map(|spent| (total.as_str(), spent.to_string())))))
        @if let Some(exception) = &exception { p { strong { "There is " (exception) "." } } }
        p {
            @if spent.is_some() || exception.is_none() {
                "This run moves another party's odds on any one label by a factor of "
                (format!("{:.2}", label_epsilon.exp())) " at most"
                @if let Some(spent) = spent.filter(|&spent| spent > label_epsilon) {
                    ", and the ε spent " (period) " by " (format!("{:.2}", spent.exp()))
                }
                @if let Some(delta) = spent_delta.or(label_delta) {
                    ", but for a chance of " (format!("{delta:e}"))
                }
                ". That does not cover what the parties' columns predict, which rows have a label, \
                 or rows held out by a column. "
            }
            @if let Some(correction) = correction {
                "The correction in the fit is “" (keyword(&correction)) "”."
            }
        }
    }
}

fn costs(Outcome { stages, seconds, bytes: traffic, rounds, ciphertexts, .. }: &Outcome) -> Markup {
    let longest = stages.iter().map(|stage| stage.seconds).fold(0.0, f64::max);
    let rows = stages.iter().map(|stage| {
        let [wall, cpu] = [stage.seconds, stage.cpu_seconds].map(|seconds| text(format!("{seconds:.2}")));
        [text(stage.name), bar(stage.seconds, [0.0, longest]), wall, cpu, text(bytes(stage.bytes_sent))]
    });
    html! {
        h2 { "Time and traffic" }
        (figures([
            ("Time", format!("{:.1} s", seconds.total)),
            ("Sent", bytes(traffic.sent)),
            ("Received", bytes(traffic.received)),
            ("Rounds", grouped(*rounds as usize)),
        ]))
        @if let Some(size) = ciphertexts {
            (figures([
                ("Ciphertexts made", grouped(size.count)),
                ("Bytes in one", grouped(size.bytes_each)),
                ("Expansion over 8-byte values", format!("{:.1}×", size.expansion)),
            ]))
        }
        (table(["Stage", "", "Seconds", "CPU", "Sent"], rows))
        p.soft {
            (format!(
                "{:.1} s of cryptography, {:.1} s of waiting for peers, {:.1} s of other work.",
                seconds.crypto, seconds.network, seconds.compute
            ))
        }
    }
}

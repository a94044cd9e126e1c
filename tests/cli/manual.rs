//! The manual: its commands run as they are written, its links lead somewhere, and its keys are the parser's.

use std::fs;
use std::path::Path;

use crate::pages::{ROOT, blocks, follow, page};
use crate::workspace::{Workspace, number};

/// Makes a test of each page.
macro_rules! pages {
    ($($name:ident),*) => {
        const FOLLOWED: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            follow(&Workspace::empty(), &(stringify!($name).replace('_', "-") + ".md"));
        })*
    };
}

pages!(
    first_model,
    walkthrough,
    node,
    scorecard,
    serving,
    privacy,
    alignment,
    features,
    validation,
    trees,
    protocols,
    transactions,
    deployment,
    install
);

/// The pages whose results other tests look at, or whose blocks are another page's.
const CHECKED: [&str; 4] = ["course", "course.zh_CN", "eligibility", "outcomes"];

/// Lists the manual's pages and the other documents, from `docs`.
fn documents() -> Vec<String> {
    let names = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let others = ["README.md", "README.zh-CN.md", "CHANGELOG.md", "CONTRIBUTING.md", "data/README.md"]
        .map(|name| format!("../{name}"));
    names.filter(|name| name.ends_with(".md")).chain(others).collect()
}

#[test]
fn every_page_with_commands_is_followed() {
    for name in documents().iter().filter(|name| !name.starts_with("..")) {
        let (text, test) = (page(name), name.trim_end_matches(".md").replace('-', "_"));
        let is_followed = FOLLOWED.iter().chain(&CHECKED).any(|followed| *followed == test);
        for (language, block) in blocks(&text) {
            // A `bash` block builds or installs, which `.ci/install` does.
            let runs_verfed = block.lines().any(|line| line.starts_with("verfed ")) && language != "text";
            assert!(if language == "sh" { is_followed } else { !runs_verfed }, "{name}: {block}");
        }
    }
}

#[test]
fn the_readmes_have_the_same_commands_and_they_run() {
    let commands = |name| {
        let text = page(name);
        let lines = blocks(&text).into_iter().flat_map(|(_, block)| block.lines());
        Vec::from_iter(lines.map(|line| line.split('#').next().unwrap().trim().to_owned()))
    };
    assert_eq!(commands("../README.md"), commands("../README.zh-CN.md"));
    follow(&Workspace::empty(), "../README.md");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let letters = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        String::from_iter(letters.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)))
    };
    let mut broken = Vec::new();
    for name in documents() {
        let (text, path) = (page(&name), Path::new(ROOT).join("docs").join(&name));
        let prose = String::from_iter(text.split("```").step_by(2));
        for link in prose
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_course_leads_from_the_data_to_curves_and_costs() {
    let (chinese, page, workspace) = (page("course.zh-CN.md"), page("course.md"), Workspace::empty());
    assert_eq!(blocks(&page), blocks(&chinese));
    follow(&workspace, "course.md");

    // A ciphertext is a number modulo the square of a 2048-bit key.
    assert_eq!(workspace.json("out/train/hospital/run.json")["ciphertexts"]["bytes_each"], 512);
    let charts: Vec<_> =
        page.split('`').filter(|code| code.starts_with("out/") && code.ends_with(".svg")).collect();
    assert!(charts.len() >= 6);
    for chart in charts.into_iter().map(|name| workspace.read(name)) {
        assert!(
            chart.contains("xmlns=\"http://www.w3.org/2000/svg\"")
                && chart.ends_with("</text></svg>")
                && !chart.contains("var(")
        );
    }
    let right = |row: &_| number(row, "recovered");
    let audit = workspace.rows("out/audit/hospital/audit.csv");
    let by_epsilon = |epsilon| {
        audit
            .iter()
            .find(|row| row["epsilon"] == epsilon && row["inference"] == "labels-from-residual-signs")
            .unwrap()
    };
    assert!(right(by_epsilon("0.5")) < 0.7 && right(by_epsilon("4")) > 0.9);
}

#[test]
fn a_loan_office_learns_who_meets_every_condition() {
    let workspace = Workspace::empty();
    workspace.write("applicants.csv", "id,amount\nann,5\nbob,5\ncy,5\ndee,5\neve,5\nfay,5\ngus,5\n");
    workspace.write("contributions.csv", "id,months,status\nann,12,Active\nbob,11,active\ncy,40,closed\ndee,,active\neve,30,active\ngus,99,active\n");
    workspace.write(
        "turnover.csv",
        "id,turnover\nann,\"60,000.50\"\nbob,90000\ncy,90000\ndee,90000\neve,100\nfay,90000\ngus,50000\n",
    );
    follow(&workspace, "eligibility.md");
    let mut eligible: Vec<_> =
        workspace.rows("out/align/office/aligned.csv").into_iter().map(|row| row["id"].clone()).collect();
    eligible.sort();
    assert_eq!(eligible, ["ann", "gus"]);

    workspace.edit("contributions.csv", "40", "forty");
    workspace.refuse("align job.toml --simulate --force", "`forty` is not a number");
    workspace.edit("job.toml", "min = 12", "least = 12");
    workspace.refuse("align job.toml --simulate --force", "numbers for `min` and `max`");
}

#[test]
fn require_holds_in_training_and_in_scoring_and_never_for_the_label() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'\nmax_passes = 2");
    let required = "require = { mean_radius = { max = 15 } }\ndrop = ['mean_radius']\nlabel =";
    workspace.edit("job.toml", "label =", required);
    let failing = workspace.rows("bank.csv").iter().filter(|row| number(row, "mean_radius") > 15.0).count();
    workspace
        .succeed("train job.toml --simulate")
        .saying(&format!("{failing} rows left out for failing `require`"));
    workspace.succeed("predict job.toml --simulate --model out/train");
    let scores = workspace.rows("out/predict/bank/scores.csv");
    assert_eq!(scores.iter().filter(|row| row["problem"] == "failing `require`").count(), failing);
    workspace.edit("job.toml", "mean_radius = { max = 15 }", "Diagnosis = 'benign'");
    workspace.refuse("align job.toml --simulate", "has its label in `require`");
}

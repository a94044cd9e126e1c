//! The manual's recipes, run as they are written.

use crate::workspace::{DATA, Workspace, number};

/// Writes each block of a page that starts with a file's name in a comment, and runs each command.
pub fn follow(workspace: &Workspace, page: &str) {
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", text) => workspace.write(&text.lines().next().unwrap()[2..], text),
            ("sh", lines) => {
                lines.lines().for_each(|line| drop(workspace.succeed(line.strip_prefix("verfed ").unwrap())))
            }
            _ => {}
        }
    }
}

fn blocks(page: &str) -> Vec<&str> {
    page.split("```").skip(1).step_by(2).collect()
}

#[test]
fn the_course_leads_from_the_data_to_curves_and_costs() {
    let (page, workspace) = (include_str!("../../docs/course.md"), Workspace::empty());
    assert_eq!(blocks(page), blocks(include_str!("../../docs/course.zh-CN.md")));
    std::fs::create_dir(workspace.path("data")).unwrap();
    workspace.write("data/breast_cancer.csv", DATA);
    follow(&workspace, page);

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
    follow(&workspace, include_str!("../../docs/eligibility.md"));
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

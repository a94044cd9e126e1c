//! Label columns as people really write them.

use crate::columns::TRAIN;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::Workspace;

/// Trains with each row's label written by `spell`, and returns the scores or the error.
fn train(spell: impl Fn(usize, bool) -> &'static str, settings: &str) -> Result<String, String> {
    let mut draws = Draws::new(600);
    let x = draws.normal();
    let labels = draws.labels(|row| sigmoid(x[row]));
    let workspace = Workspace::with_tables(&[("y", &labels)], &[("x", &x)], settings);
    workspace.write_table("bank.csv", &[("y", &draws.column(|row| spell(row, labels[row] == 1.0)))]);
    let finished = workspace.start(TRAIN).finish();
    if finished.status == Some(0) {
        Ok(workspace.read("out/train/bank/scores.csv"))
    } else {
        Err(finished.with_status(2).stderr)
    }
}

fn digit(label: bool) -> &'static str {
    if label { "1" } else { "0" }
}

#[test]
fn a_third_value_is_an_error_until_it_is_negative_or_missing() {
    let pending = |row: usize, label| {
        if row % 5 < 2 {
            "pending"
        } else if label {
            "yes"
        } else {
            "no"
        }
    };
    for unsettled in ["", "bank.negative = 'no'"] {
        let error = train(pending, &format!("bank.positive = 'yes'\n{unsettled}")).unwrap_err();
        assert!(["`pending`", "`negative`", "`missing`"].iter().all(|text| error.contains(text)), "{error}");
    }
    for (setting, cell) in [("bank.missing = 'pending'", ""), ("bank.negative = ['no', 'pending']", "0")] {
        let clean = train(|row, label| if row % 5 < 2 { cell } else { digit(label) }, "").unwrap();
        assert!(train(pending, &format!("bank.positive = 'yes'\n{setting}")).unwrap() == clean, "{setting}");
    }
}

#[test]
fn spellings_of_one_label_are_one_value_and_a_question_mark_is_missing() {
    let clean = train(|row, label| if row % 10 == 0 { "" } else { digit(label) }, "").unwrap();
    for (positives, negatives, setting) in [
        (["Y", "y", "yes"], ["N", "n", "No"], "bank.positive = 'Y'"),
        (["1", "1.0", "true"], ["0", "0.0", "FALSE"], ""),
        (["high", "high.", "HIGH"], ["low", "Low", "low."], "bank.positive = 'high'"),
        (["2", "02", "2.00"], ["1", "1.0", "01"], "bank.positive = 2"),
        (
            ["bad debt", "bad  debt", "bad\u{a0}debt"],
            ["ｇood", "good", "good\u{200b}"],
            "bank.positive = 'Bad debt'",
        ),
    ] {
        let spell = |row: usize, label| {
            if row.is_multiple_of(10) {
                "?"
            } else if label {
                positives[row % 3]
            } else {
                negatives[row % 3]
            }
        };
        assert!(train(spell, setting).unwrap() == clean, "{positives:?}");
    }
}

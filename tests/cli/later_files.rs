//! A saved model reads every later file as its training read the first.

use crate::columns::{TRAIN, with_column};
use crate::synthetic::{Draws, mean};
use crate::workspace::{Row, Workspace, number};

const ROWS: usize = 600;
const PREDICT: &str = "predict job.toml --simulate --model out/train";
const KINDS: [&str; 3] =
    ["", "prepare.encode = 'woe'", "model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.trees = 8"];

fn repeated(cells: &[&str], rows: usize) -> Vec<String> {
    (0..rows).map(|row| format!("\"{}\"", cells[row % cells.len()])).collect()
}

/// A model in which the shop's column repeats these cells, whose log odds rise from −1.5 to 1.5.
fn trained(cells: &[&str], settings: &str) -> Workspace {
    let log_odds = |row: usize| 3.0 * (row % cells.len()) as f64 / (cells.len() - 1) as f64 - 1.5;
    let settings = format!("bank.drop = 'noise'\n{settings}");
    let workspace = with_column(&mut Draws::new(ROWS), &repeated(cells, ROWS), log_odds, &settings);
    workspace.succeed(TRAIN);
    workspace
}

/// The lines of `scores.csv` for a later file of so many rows, which repeat these cells.
fn scored(workspace: &Workspace, cells: &[&str], rows: usize) -> Vec<Row> {
    workspace.write_table("shop.csv", &[("v", &repeated(cells, rows))]);
    workspace.succeed(PREDICT);
    workspace.rows("out/predict/bank/scores.csv")[..rows].into()
}

fn refused(workspace: &Workspace, cells: &[&str], cause: &str) {
    workspace.write_table("shop.csv", &[("v", &repeated(cells, ROWS))]);
    workspace.refuse(PREDICT, cause);
}

#[test]
fn other_spellings_give_the_same_scores_unless_training_kept_them_apart() {
    for (first, later) in [
        (&["south", "north"][..], &["South.", "NORTH"][..]),
        (&["False", "True"], &["0", "1"]),
        (&["0", "1"], &["FALSE", "true"]),
        (&["N", "Y"], &["no", "yes"]),
        (&["01", "02", "03"], &["1", "2.0", "3"]),
        (&["None", "full"], &["", "FULL"]),
        (&["", "full"], &["\\N", "full"]),
        (&["$1,200.50", "$3,400.00"], &["1200.5", "3400"]),
        (&["1.25", "2.125"], &["1,25", "2,125"]),
    ] {
        let workspace = trained(first, "");
        let expected = scored(&workspace, first, 60);
        assert!(number(&expected[first.len() - 1], "probability") > 0.7 && expected[0]["warning"].is_empty());
        assert_eq!(scored(&workspace, later, 60), expected, "{later:?}");
    }
    let apart = scored(&trained(&["north", "NORTH"], ""), &["north", "NORTH", "North"], 3);
    assert!(number(&apart[0], "probability") < 0.3 && number(&apart[1], "probability") > 0.7);
    assert!(!apart[2]["warning"].is_empty());
}

#[test]
fn a_new_level_counts_as_the_average_and_its_row_has_a_warning() {
    for settings in KINDS {
        // The commonest level is the first in the alphabet, and the safest.
        let workspace = trained(&["a", "b", "c"], settings);
        let rows = scored(&workspace, &["a", "b", "c", "west"], 4);
        assert!((number(&rows[3], "probability") - 0.5).abs() < 0.12, "{settings}: {rows:?}");
        assert_eq!(
            [&rows[0]["warning"], &rows[3]["warning"]],
            ["", "shop has a value unlike those in training"]
        );
        assert!(
            !["scores.csv", "run.json", "report.html"]
                .iter()
                .any(|file| { workspace.read(&format!("out/predict/bank/{file}")).contains("west") })
        );
        assert!(scored(&workspace, &["west"], 5).iter().all(|row| !row["warning"].is_empty()));
        refused(&workspace, &["a", "west"], "`v` has a level that training never saw in 300 of 600 rows");
    }
}

#[test]
fn a_new_level_joins_the_rare_ones_where_there_are_enough() {
    let mut draws = Draws::new(ROWS);
    let cells =
        draws.column(|row| if row % 4 == 0 { format!("rare {}", row % 120) } else { "common".into() });
    let workspace =
        with_column(&mut draws, &cells, |row| if row % 4 == 0 { 2.0 } else { -2.0 }, "bank.drop = 'noise'");
    workspace.succeed(TRAIN);
    let rows = scored(&workspace, &["rare 4", "new"], 2);
    assert!(number(&rows[1], "probability") > 0.7 && rows[0]["probability"] == rows[1]["probability"]);
}

#[test]
fn a_changed_unit_is_an_error() {
    refused(&trained(&["2.5%", "12.5%"], ""), &["2.5", "12.5"], "the column's unit has changed");
    refused(&trained(&["2.5", "12.5"], ""), &["2.5%", "12.5%"], "the column's unit has changed");
    refused(&trained(&["$25", "$125"], ""), &["€25", "€125"], "the column's unit has changed");
    refused(&trained(&["25", "125"], ""), &["2500", "12500"], "check its unit");
    let mixed = with_column(&mut Draws::new(ROWS), &repeated(&["2.5%", "12.5"], ROWS), |_| 0.0, "");
    mixed.refuse(TRAIN, "line 3, column `v`: `12.5` has no sign of a unit, and an earlier cell has `%`");
}

#[test]
fn one_row_scores_as_it_does_in_a_batch() {
    for cells in [["2.222", "3,5"], ["1,234", "3.5"], ["1,234", "3,5"]] {
        let workspace = trained(&cells, "");
        assert_eq!(scored(&workspace, &cells[..1], 1)[0], scored(&workspace, &cells, ROWS)[0], "{cells:?}");
    }
    let whole_numbers = trained(&["1234", "5000"], "");
    assert_eq!(scored(&whole_numbers, &["1,234"], 1), scored(&whole_numbers, &["1234"], 1));
}

#[test]
fn a_column_that_goes_blank_is_an_error_in_a_long_file_and_a_warning_in_a_short_one() {
    let workspace = trained(&["1.5", "2.5"], "");
    refused(
        &workspace,
        &[""],
        "shop.csv: `v` is missing, far more often than in training, in 600 of 600 rows",
    );
    workspace.succeed("drift job.toml --simulate --model out/train");
    let rows = scored(&workspace, &[""], 3);
    assert!(
        rows.iter().all(|row| !row["warning"].is_empty() && (number(row, "probability") - 0.5).abs() < 0.1)
    );
}

#[test]
fn the_label_partys_own_doubt_names_its_column() {
    let mut draws = Draws::new(ROWS);
    let (x, v, labels) = (draws.normal(), draws.normal(), draws.labels(|_| 0.5));
    let workspace = Workspace::with_tables(&[("y", &labels), ("age", &x)], &[("v", &v)], "");
    workspace.succeed(TRAIN);
    workspace.write_table("bank.csv", &[("age", &[0.5, f64::NAN, 9999.0])]);
    workspace.succeed(PREDICT);
    let warnings: Vec<_> =
        workspace.rows("out/predict/bank/scores.csv").iter().map(|row| row["warning"].clone()).collect();
    assert_eq!(
        warnings,
        ["", "`age` is missing, as it never was in training", "`age` is far outside its range in training"]
    );
}

#[test]
fn evaluate_leaves_out_the_training_rows_and_not_the_same_people_later() {
    let mut draws = Draws::new(ROWS);
    let (x, later, v) = (draws.normal(), draws.normal(), draws.normal());
    let labels = draws.labels(|row| 0.5 + 0.4 * v[row].tanh());
    let workspace = Workspace::with_tables(&[("y", &labels), ("x", &x)], &[("v", &v)], "");
    workspace.succeed(TRAIN);
    let evaluate = "evaluate job.toml --simulate --model out/train";
    workspace.succeed(evaluate).saying("180 measured, 420 left out as training rows");
    let [trained, evaluated] =
        ["train", "evaluate"].map(|out| workspace.json(&format!("out/{out}/bank/run.json")));
    for model in ["joint", "alone"] {
        assert_eq!(evaluated["metrics"][model]["auc"], trained["metrics"][model]["auc"]);
    }

    workspace.write_table("bank.csv", &[("y", &labels), ("x", &later)]);
    workspace.succeed(evaluate);
    let record = workspace.json("out/evaluate/bank/run.json");
    let predictions = workspace.predictions();
    let brier = mean(predictions.iter().zip(&labels).map(|(predicted, label)| (predicted - label).powi(2)));
    assert!(
        record["rows"]["test"] == ROWS
            && (record["metrics"]["joint"]["brier"].as_f64().unwrap() - brier).abs() < 1e-12
    );
}

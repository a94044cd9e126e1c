//! Files that were saved in earlier formats.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use verfed::{Job, Run};

use crate::deployment::{PAIR, accept, both};
use crate::workspace::{Workspace, number};

pub fn format_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")
}

/// A workspace with a fixture's job, which still finds its data and keys, and with its checkpoints.
pub fn stopped(fixture: &str) -> (PathBuf, Workspace) {
    let (saved, workspace) = (format_1().join(fixture), Workspace::new(""));
    for name in PAIR {
        let folder = workspace.path(&format!("out/train/{name}"));
        fs::create_dir_all(&folder).unwrap();
        for (from, to) in
            [(".checkpoint", "checkpoint"), ("/checkpoint", "checkpoint"), ("/model.json", "model.json")]
        {
            let from = saved.join(format!("{name}{from}"));
            if from.exists() {
                fs::copy(from, folder.join(to)).unwrap();
            }
        }
    }
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let job = fs::read_to_string(saved.join("job.toml")).unwrap();
    let job = job.replace("\"../", &format!("\"{}/../", saved.display()));
    workspace.write("job.toml", &job.replace("127.0.0.1:7400", &address.to_string()));
    PAIR.iter().for_each(|name| accept(&workspace, name, "columns-from-sums"));
    (saved, workspace)
}

/// The largest difference from the scores of the run that was not stopped, which held out the same rows.
fn gap(saved: &Path, workspace: &Workspace) -> f64 {
    let then = workspace.scores(saved.join("scores.csv").to_str().unwrap());
    let now = workspace.scores("out/train/bank/scores.csv");
    assert!(then.len() >= 150 && then.keys().eq(now.keys()));
    then.iter().map(|(id, then)| (now[id] - then).abs()).fold(0.0, f64::max)
}

#[test]
fn a_model_of_each_kind_in_format_1_gives_the_scores_that_it_gave() {
    let workspace = Workspace::empty();
    for kind in ["logistic", "scorecard", "boost", "crossed", "private", "untidy", "untidy-trees"] {
        let saved = format_1().join(kind);
        let job = [&saved, &format_1()].map(|folder| folder.join("job.toml"));
        let job = Job::load(job.iter().find(|job| job.exists()).unwrap()).unwrap();
        Run::simulate(&job, 0).out(workspace.path(kind)).predict(&saved).unwrap();
        let now = workspace.rows(&format!("{kind}/bank/scores.csv"));
        let then = workspace.rows(saved.join("scores.csv").to_str().unwrap());
        assert!(then.len() >= 26);
        // The shares of a crossed feature are rounded, and are fresh in each run.
        let tolerance = if kind == "crossed" { 1e-6 } else { 1e-15 };
        for then in then {
            let now = now.iter().find(|row| row["id"] == then["id"]).unwrap();
            assert!((number(now, "probability") - number(&then, "probability")).abs() < tolerance, "{kind}");
            assert!(
                ["points", "reason_1"]
                    .iter()
                    .all(|column| then.get(*column).is_none_or(|cell| now[*column] == *cell))
            );
        }
    }
}

#[test]
fn a_run_that_stopped_in_format_1_resumes_with_its_keys_and_its_ledger() {
    let (saved, workspace) = stopped("unfinished");
    for file in ["bank.test-key", "shop.test-key", "bank.test-ledger"] {
        fs::copy(saved.join(file), workspace.path(file)).unwrap();
    }
    both(&workspace, "train job.toml", 0, "resumes after alignment and 3 steps of training");

    // The ledger holds this run's ε of 3, and an earlier run's of 2.
    assert_eq!(workspace.json("out/train/bank/run.json")["privacy"]["spent"], 5.0);
    // Its three passes from zero weights count, and the fourth is at the third's weights.
    let losses = &workspace.json("out/train/bank/run.json")["training"]["loss"];
    assert!((losses[0].as_f64().unwrap() - 2f64.ln()).abs() < 1e-9 && losses[2] == losses[3]);
    assert!(gap(&saved, &workspace) < 0.03);
}

#[test]
fn each_kind_of_step_in_format_1_is_carried_on_from() {
    for (fixture, steps) in [("unfinished-trees", 3), ("unfinished-textbook", 3), ("unfinished-sgd", 2)] {
        let (saved, workspace) = stopped(fixture);
        workspace.write(
            "job.toml",
            &workspace
                .read("job.toml")
                .replace("kind = \"boost\"", "kind = 'boost'\nprotocol = 'secureboost'"),
        );
        workspace.succeed("train job.toml --simulate").saying(&format!("alignment and {steps} steps"));
        assert!(gap(&saved, &workspace) < 1e-9, "{fixture}");
    }
}

#[test]
fn open_trees_of_format_1_whose_job_does_not_name_them_keep_their_rows_and_grow_sealed() {
    let (_, workspace) = stopped("unfinished-trees");
    workspace.succeed("train job.toml --simulate").saying("keeps its rows and its split, and fits again");
    assert!(workspace.json("out/train/bank/model.json")["sealed"].is_array());
}

#[test]
fn a_run_of_format_1_whose_columns_are_prepared_otherwise_keeps_its_rows_and_fits_again() {
    let (saved, workspace) = stopped("unfinished-untidy");
    workspace.succeed("train job.toml --simulate").saying("keeps its rows and its split, and fits again");
    assert!(gap(&saved, &workspace) > 0.1, "a stray 9999 hid a column from format 1");
    let record = workspace.json("out/train/bank/run.json");
    assert!(record["stages"].as_array().unwrap().iter().all(|stage| stage["name"] != "align"));
}

#[test]
fn a_label_party_that_stopped_in_its_evaluation_in_format_1_finishes_alone() {
    for fixture in ["unevaluated", "unevaluated-untidy"] {
        let (saved, workspace) = stopped(fixture);
        workspace.succeed("train job.toml --as bank").saying("finishes alone");
        let then = workspace.json(saved.join("record.json").to_str().unwrap());
        let now = workspace.json("out/train/bank/run.json");
        for key in ["/rows", "/training", "/features", "/metrics/joint/auc", "/metrics/joint/log_loss"] {
            assert_eq!(now.pointer(key).unwrap(), then.pointer(key).unwrap(), "{fixture}");
        }
        assert!(workspace.read("out/train/bank/report.html").contains("The model at bank"));
        assert!(!workspace.path("out/train/bank/checkpoint").exists());
    }
}

//! Files that were saved in earlier formats.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use verfed::{Job, Run};

use crate::deployment::{PAIR, both};
use crate::workspace::{Workspace, number};

fn format_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")
}

#[test]
fn a_model_of_each_kind_in_format_1_gives_the_scores_that_it_gave() {
    let saved = format_1();
    let (job, workspace) = (Job::load(saved.join("job.toml")).unwrap(), Workspace::empty());
    for kind in ["logistic", "scorecard", "boost"] {
        Run::simulate(&job, 0).out(workspace.path(kind)).predict(saved.join(kind)).unwrap();
        let now = workspace.rows(&format!("{kind}/bank/scores.csv"));
        let then = workspace.rows(saved.join(kind).join("scores.csv").to_str().unwrap());
        assert_eq!(then.len(), 26);
        for then in then {
            let now = now.iter().find(|row| row["id"] == then["id"]).unwrap();
            assert!((number(now, "probability") - number(&then, "probability")).abs() < 1e-12, "{kind}");
            assert!(["points", "reason_1"].iter().all(|column| now.get(*column) == then.get(*column)));
        }
    }
}

#[test]
fn a_run_that_stopped_in_format_1_resumes_with_its_keys_and_its_ledger() {
    let (saved, workspace) = (format_1().join("unfinished"), Workspace::new(""));
    for name in PAIR {
        let folder = workspace.path(&format!("out/train/{name}"));
        fs::create_dir_all(&folder).unwrap();
        fs::copy(saved.join(format!("{name}.checkpoint")), folder.join("checkpoint")).unwrap();
    }
    for file in ["job.toml", "bank.test-key", "shop.test-key", "bank.test-ledger"] {
        fs::copy(saved.join(file), workspace.path(file)).unwrap();
    }
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    workspace.edit("job.toml", "127.0.0.1:7400", &address.to_string());
    both(&workspace, "train job.toml", 0, "resumes after alignment and 4 more steps");

    // The ledger holds this run's ε of 3, and an earlier run's of 2.
    assert_eq!(workspace.json("out/train/bank/run.json")["privacy"]["spent"], 5.0);
    let then = workspace.scores(saved.join("scores.csv").to_str().unwrap());
    let now = workspace.scores("out/train/bank/scores.csv");
    assert!(then.len() == 170 && then.iter().all(|(id, then)| (now[id] - then).abs() < 1e-6));
}

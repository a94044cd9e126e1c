//! Output folders: what a run may replace, and what it must leave alone.

use std::fs;

use crate::deployment::{PAIR, both, deployed};
use crate::workspace::Workspace;

const QUICK: &str = "[model]\ncipher = 'plain'\nmax_passes = 2\n";
const TRAIN: &str = "train job.toml --simulate";
const PREDICT: &str = "predict job.toml --simulate --model out/train";
const OWN: &str = "feature,weight\nmine,1\n";

fn with_folder(folder: &str) -> Workspace {
    let workspace = Workspace::new(QUICK);
    fs::create_dir_all(workspace.path(folder)).unwrap();
    workspace
}

#[test]
fn an_input_is_never_replaced() {
    for name in ["features.csv", "run.json"] {
        let (workspace, path) = (with_folder("shop"), format!("shop/{name}"));
        let table = workspace.read("shop.csv");
        workspace.write(&path, &table);
        workspace.edit("job.toml", "\"shop.csv\"", &format!("'bank/../{path}'"));
        workspace.refuse(&format!("{TRAIN} --force --out ."), "is one of this run's inputs");
        assert_eq!(workspace.read(&path), table);
        assert_eq!(workspace.files("shop"), [name]);
    }

    // Verfed wrote this one, and it is another party's input.
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    let scores = workspace.read("out/train/bank/scores.csv");
    workspace.refuse(&format!("{TRAIN} --force --data shop=out/train/bank/scores.csv"), "this run's inputs");
    assert_eq!(workspace.read("out/train/bank/scores.csv"), scores);
}

#[test]
fn a_users_file_is_neither_removed_nor_replaced() {
    let workspace = with_folder("out/train/shop");
    workspace.write("out/train/shop/importance.csv", OWN);
    workspace.succeed(TRAIN);
    workspace.succeed(&format!("{TRAIN} --force"));
    assert_eq!(workspace.read("out/train/shop/importance.csv"), OWN);

    for name in ["features.csv", "coefficients.csv", "model.json", "checkpoint", "report.html", "run.json"] {
        let (workspace, path) = (with_folder("out/train/shop"), format!("out/train/shop/{name}"));
        workspace.write(&path, OWN);
        let log = workspace.refuse(&format!("{TRAIN} --force"), &format!("{path} was not written by Verfed"));
        assert!(!log.stderr.contains("stage: train") && workspace.read(&path) == OWN);
    }
}

#[test]
fn a_result_that_somebody_has_edited_is_theirs() {
    let workspace = Workspace::new(&format!("{QUICK}[prepare]\nencode = 'woe'"));
    workspace.succeed(TRAIN);
    let card = workspace.read("out/train/bank/scorecard.csv") + "bank,approved by the committee,,,\n";
    workspace.write("out/train/bank/scorecard.csv", &card);
    workspace.refuse(&format!("{TRAIN} --force"), "has been changed since Verfed wrote it");
    workspace.edit("job.toml", "encode = 'woe'", "");
    workspace.succeed(&format!("{TRAIN} --force"));
    assert_eq!(workspace.read("out/train/bank/scorecard.csv"), card);
    assert!(!workspace.path("out/train/shop/scorecard.csv").exists());
}

#[test]
fn a_damaged_manifest_blocks_no_rerun_and_costs_no_file() {
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    workspace.write("out/train/shop/importance.csv", OWN);
    let manifest = workspace.read("out/train/shop/.verfed.json");
    workspace.write("out/train/shop/.verfed.json", &manifest[..manifest.len() / 2]);
    workspace.refuse(&format!("{PREDICT} --out out/train"), "holds the results of `train`");
    workspace.succeed(&format!("{TRAIN} --force"));
    assert_eq!(workspace.read("out/train/shop/importance.csv"), OWN);
}

#[cfg(unix)]
#[test]
fn links_hide_no_input_and_are_not_replaced() {
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    std::os::unix::fs::symlink("out/train/bank/scores.csv", workspace.path("latest.csv")).unwrap();
    workspace.refuse(&format!("{TRAIN} --force --data shop=latest.csv"), "this run's inputs");
    fs::remove_file(workspace.path("out/train/shop/features.csv")).unwrap();
    std::os::unix::fs::symlink("elsewhere", workspace.path("out/train/shop/features.csv")).unwrap();
    workspace.refuse(&format!("{TRAIN} --force"), "was not written by Verfed");
}

#[test]
fn nothing_is_written_into_a_folder_that_is_a_table() {
    let workspace = with_folder("shop");
    workspace.refuse("align job.toml --simulate --out . --data shop=shop", "which this run reads as a table");
    assert!(workspace.files("shop").is_empty());
}

#[test]
fn the_query_log_is_added_to_no_other_file() {
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    let job = workspace.read("job.toml");
    for file in ["shop.csv", "job.toml", "out/train/shop/model.json"] {
        workspace
            .write("job.toml", &job.replace("\"shop.csv\"", &format!("'shop.csv'\nquery_log = '{file}'")));
        workspace
            .refuse("serve job.toml --simulate --model out/train --listen 127.0.0.1:0", "is not a query log");
    }
}

#[test]
fn split_replaces_only_its_own_files_and_never_its_table() {
    let workspace = Workspace::new("");
    let split = "--label diagnosis --positive malignant --party bank=mean_radius --party lab=* --force";
    let job = workspace.read("job.toml");
    workspace.refuse(&format!("split bank.csv {split} --out ."), "job.toml was not written by Verfed");
    assert_eq!(workspace.read("job.toml"), job);
    workspace.succeed(&format!("split bank.csv {split}"));
    workspace.refuse(&format!("split out/split/bank.csv {split}"), "is one of this run's inputs");
    let written = workspace.read("out/split/lab.csv");
    for has_manifest in [true, false] {
        workspace.write("out/split/lab.csv", OWN);
        if !has_manifest {
            fs::remove_file(workspace.path("out/split/.verfed.json")).unwrap();
        }
        workspace.succeed(&format!("split bank.csv {split}"));
        assert_eq!(workspace.read("out/split/lab.csv"), written);
    }
}

#[test]
fn another_commands_folder_is_refused_and_a_rerun_is_not() {
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    workspace.succeed(PREDICT);
    workspace.write("out/train/bank/importance.csv", OWN);
    // Release 0.1.0 wrote no manifest.
    for has_manifest in [true, false] {
        for folder in
            ["train/bank", "train/shop", "predict/bank", "predict/shop"].iter().filter(|_| !has_manifest)
        {
            fs::remove_file(workspace.path(&format!("out/{folder}/.verfed.json"))).unwrap();
        }
        let record = workspace.read("out/train/bank/run.json");
        for command in [PREDICT, "check job.toml --simulate"] {
            workspace.refuse(&format!("{command} --force --out out/train"), "holds the results of `train`");
        }
        assert_eq!(workspace.read("out/train/bank/run.json"), record);
        workspace.refuse(&format!("{TRAIN} --out out/predict"), "holds the results of `predict`");
        workspace.succeed(PREDICT);
        workspace.succeed(&format!("{TRAIN} --force"));
        assert_eq!(workspace.read("out/train/bank/importance.csv"), OWN);
    }

    // As `rm out/predict/*/*` does, this leaves the manifest.
    for name in PAIR {
        for file in workspace.files(&format!("out/predict/{name}")) {
            fs::remove_file(workspace.path(&format!("out/predict/{name}/{file}"))).unwrap();
        }
    }
    workspace.succeed("check job.toml --simulate --out out/predict");
}

#[test]
fn pseudonyms_go_only_by_force_and_never_for_an_empty_result() {
    let workspace = deployed("");
    let aligned = || PAIR.map(|name| workspace.read(&format!("out/align/{name}/aligned.csv")));
    both(&workspace, "align job.toml", 0, "569 common");
    let first = aligned();
    workspace.refuse("align job.toml --simulate", "cannot be made again; use --force");
    workspace.succeed("align job.toml --simulate --count-only");
    let shop = workspace.read("shop.csv");
    workspace.write("shop.csv", &shop.replace("\np", "\nP"));
    both(&workspace, "align job.toml --force", 2, "no id in common");
    assert_eq!(aligned(), first);
    workspace.write("shop.csv", &shop);
    both(&workspace, "align job.toml --force", 0, "569 common");
    assert_ne!(aligned(), first);
}

#[test]
fn with_no_common_id_predict_keeps_the_earlier_scores_unless_its_file_is_short() {
    let workspace = Workspace::new(QUICK);
    workspace.succeed(TRAIN);
    workspace.succeed(PREDICT);
    let files =
        || ["bank/scores.csv", "shop/run.json"].map(|name| workspace.read(&format!("out/predict/{name}")));
    let (before, strangers) = (files(), workspace.read("bank.csv").replace("\np", "\nP"));
    workspace.write("bank.csv", &strangers);
    workspace.refuse(PREDICT, "no id in common");
    assert_eq!(files(), before);
    workspace.write("bank.csv", &strangers.lines().take(4).collect::<Vec<_>>().join("\n"));
    workspace.succeed(PREDICT);
    let rows = workspace.rows("out/predict/bank/scores.csv");
    assert!(rows.len() == 3 && rows.iter().all(|row| row["problem"] == "not found at a partner"));
}

#[test]
fn a_run_holds_its_folder_and_a_second_neither_mixes_with_it_nor_stops_it() {
    let workspace = deployed("");
    drop(workspace.start("align job.toml --as shop").until("waiting for bank"));
    let shop = workspace.start("align job.toml --as shop").until("waiting for bank");
    for second in ["align job.toml --as shop", "check job.toml --simulate --out out/align"] {
        workspace.refuse(second, "out/align/shop is in use by another run");
    }
    workspace.succeed("align job.toml --as bank");
    shop.finish().with_status(0);
    assert_eq!(workspace.rows("out/align/shop/aligned.csv").len(), 569);
}

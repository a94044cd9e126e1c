//! Runs that are cut short, and run again.

use std::fs;
use std::time::Duration;

use serde_json::Value;

use crate::deployment::{PAIR, accept, both, deployed};
use crate::workspace::Workspace;

/// Kills `victim` once it has saved some steps of training, and then the party that waits for it.
fn interrupt(workspace: &Workspace, victim: usize) {
    let [victim, survivor] = [PAIR[victim], PAIR[1 - victim]];
    let running = workspace.start(&format!("train job.toml --as {survivor}"));
    let mut doomed = workspace.start(&format!("train job.toml --as {victim}")).until("stage: train");
    let size = || workspace.path(&format!("out/train/{victim}/checkpoint")).metadata().unwrap().len();
    for _ in 0..3 {
        let before = size();
        while size() == before && doomed.child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    drop(doomed);
    drop(running.until("connecting again"));
}

fn models(workspace: &Workspace, out: &str) -> [Value; 2] {
    PAIR.map(|name| {
        let mut model = workspace.json(&format!("{out}/{name}/model.json"));
        model["run"].take();
        model["checksum"].take();
        model
    })
}

#[test]
fn a_rerun_ends_with_the_uninterrupted_model_and_spends_nothing() {
    for (victim, settings) in [
        (0, "[model]\nmax_passes = 12"),
        (1, "[privacy]\nlabel_epsilon = 3\nmax_epsilon = 3\n[model]\nmax_passes = 12"),
        (0, "[model]\nkind = 'boost'\nprotocol = 'secureboost'\nrow_sample = 0.8\ndepth = 2\ntrees = 12"),
        (
            1,
            "[model]\nkind = 'boost'\nprotocol = 'secureboost'\nlocal_trees = 1\nearly_stopping = 30\ndepth = 2\ntrees = 12",
        ),
        (1, "[model]\nkind = 'boost'\nlocal_trees = 1\nearly_stopping = 30\ndepth = 2\nbins = 4\ntrees = 9"),
        (1, "[model]\nprotocol = 'noisy-residuals'\noptimizer = 'sgd'\nbatch_size = 400\nepochs = 9"),
    ] {
        let workspace = deployed(settings);
        both(&workspace, "train job.toml --out whole", 0, "done in");
        interrupt(&workspace, victim);
        both(&workspace, "train job.toml", 0, "resumes after alignment");
        assert!(models(&workspace, "out/train") == models(&workspace, "whole"), "{settings}");
        assert_eq!(workspace.read("out/train/bank/scores.csv"), workspace.read("whole/bank/scores.csv"));
        let [whole, resumed] =
            ["whole", "out/train"].map(|out| workspace.json(&format!("{out}/bank/run.json")));
        assert!(resumed["bytes"]["sent"].as_u64() < whole["bytes"]["sent"].as_u64());
        assert_eq!([&resumed["privacy"], &resumed["rows"]], [&whole["privacy"], &whole["rows"]]);
        assert!(PAIR.iter().all(|name| !workspace.path(&format!("out/train/{name}/checkpoint")).exists()));
    }
}

#[test]
fn a_label_party_that_stops_after_its_partner_has_finished_finishes_alone() {
    for settings in [
        "max_passes = 2\n[prepare]\nencode = 'woe'",
        "kind = 'boost'\nprotocol = 'secureboost'\ntrees = 2\nrow_sample = 0.5",
    ] {
        let workspace = deployed(&format!("[model]\n{settings}"));
        accept(&workspace, "bank", "labels-from-sums");
        both(&workspace, "train job.toml --out whole", 0, "done in");
        let obstacle = workspace.path("out/train/bank/.report.html.partial");
        fs::create_dir_all(&obstacle).unwrap();
        let shop = workspace.start("train job.toml --as shop");
        workspace.refuse("train job.toml --as bank", "cannot write");
        shop.finish().with_status(0);
        fs::remove_dir(obstacle).unwrap();
        assert!(models(&workspace, "out/train") != models(&workspace, "whole"));

        let checkpoint = fs::read(workspace.path("out/train/bank/checkpoint")).unwrap();
        assert!(
            ["<h2>", "\"passes\""].iter().all(|text| !String::from_utf8_lossy(&checkpoint).contains(text))
        );

        workspace.edit("bank.csv", "p000,17.99", "p000,9");
        workspace.refuse("train job.toml --as bank", "data has changed since");
        workspace.edit("bank.csv", "p000,9", "p000,17.99");
        workspace.succeed("train job.toml --as bank").saying("finishes alone");
        assert!(models(&workspace, "out/train") == models(&workspace, "whole"), "{settings}");
        let [whole, resumed] =
            ["whole", "out/train"].map(|out| workspace.json(&format!("{out}/bank/run.json")));
        for key in ["rows", "metrics", "training", "features", "disclosures", "warnings"] {
            assert_eq!(resumed[key], whole[key]);
        }
        assert!(workspace.read("out/train/bank/report.html").contains("mean_radius"));
        assert!(!workspace.path("out/train/bank/checkpoint").exists());
    }
}

#[test]
fn a_rehearsal_does_not_discard_a_deployments_checkpoint() {
    let workspace = deployed("[model]\nmax_passes = 12");
    interrupt(&workspace, 1);
    workspace.refuse("train job.toml --simulate", "is of an unfinished run with --as");
    both(&workspace, "train job.toml", 0, "resumes after alignment");
}

#[test]
fn a_changed_job_or_table_starts_afresh_and_says_so() {
    let workspace = deployed("[model]\nmax_passes = 12\nl2 = 0.01\n[link]\ntimeout = 20");
    let rerun = |expected: [&str; 2]| {
        let running = PAIR.map(|name| workspace.start(&format!("train job.toml --as {name}")));
        running
            .into_iter()
            .zip(expected)
            .for_each(|(party, text)| drop(party.finish().with_status(0).saying(text)));
        fs::remove_dir_all(workspace.path("out")).unwrap();
    };
    for (file, old, new, expected) in [
        ("job.toml", "timeout = 20", "timeout = 25", ["resumes"; 2]),
        ("job.toml", "max_passes = 12", "max_passes = 13", ["resumes"; 2]),
        ("job.toml", "l2 = 0.01", "l2 = 0.02", ["`model.l2` has changed"; 2]),
        ("shop.csv", "p566,0.03731", "p566,0.005", ["no step in common", "keeps its rows and its split"]),
        ("shop.csv", "p568,", "p999,", ["no step in common", "data has changed"]),
    ] {
        interrupt(&workspace, 1);
        workspace.edit(file, old, new);
        rerun(expected);
    }
}

#[cfg(unix)]
#[test]
fn a_disk_that_takes_no_more_gives_an_error_and_no_output() {
    let workspace = deployed("[model]\nmax_passes = 2");
    let shop = workspace.start("train job.toml --as shop");
    // The limit lets the checkpoint and the small tables through, and stops the model.
    let limited =
        format!("trap '' XFSZ; ulimit -f 20; exec {} train job.toml --as bank", env!("CARGO_BIN_EXE_verfed"));
    let bank = std::process::Command::new("sh")
        .args(["-c", &limited])
        .current_dir(workspace.path(""))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&bank.stderr);
    assert!(bank.status.code() == Some(2) && log.contains("cannot write out/train/bank/model.json"), "{log}");
    shop.finish().with_status(3);
    assert!(PAIR.iter().all(|name| workspace.files(&format!("out/train/{name}")) == ["checkpoint"]));
    both(&workspace, "train job.toml", 0, "resumes after alignment and 2 steps of training");
}

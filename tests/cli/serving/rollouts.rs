//! Changing models while a service runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::{BLIND, Client, set};
use crate::deployment::{both, deployed};
use crate::workspace::{Workspace, eventually};

/// Points the link `current` at a folder, in one step.
pub fn point(workspace: &Workspace, folder: &str) {
    std::os::unix::fs::symlink(folder, workspace.path("next")).unwrap();
    std::fs::rename(workspace.path("next"), workspace.path("current")).unwrap();
}

/// Rolls out the models of these folders in turn, while other clients must get a score for every request.
pub fn roll_out_under_load(workspace: &Workspace, client: &Client, id: &str, folders: &[&str]) {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    let (status, body) = client.score(id);
                    assert_eq!(status, 200, "{body}");
                }
            });
        }
        let roll_out = |folder: &&str| {
            point(workspace, folder);
            let model = workspace.json(&format!("{folder}/bank/model.json"))["run"].take();
            eventually(|| client.score(id).1["model_id"] == model)
        };
        let has_rolled = folders.iter().all(roll_out);
        is_done.store(true, Relaxed);
        assert!(has_rolled);
    });
}

#[test]
fn a_roll_out_and_a_roll_back_lose_no_request_and_a_missing_model_is_waited_for() {
    for lookup in ["", BLIND] {
        let workspace = deployed(&format!("{lookup}[model]\nmax_passes = 1"));
        set(&workspace, "shop", "max_scored_rows_a_day = 10000000");
        both(&workspace, "train job.toml --out models/first", 0, "done in");
        workspace.edit("job.toml", "max_passes = 1", "max_passes = 2");
        both(&workspace, "train job.toml --out second", 0, "done in");
        both(&workspace, "predict job.toml --model second", 0, "done in");

        point(&workspace, "second");
        let shop = workspace.start("serve job.toml --model models --as shop");
        let bank = workspace
            .start("serve job.toml --model current --as bank --listen 127.0.0.1:0")
            .until("not scoring");
        let client = Client::of(&bank);
        assert!(eventually(|| client.get("/healthz").1.contains("shop lacks the model")));

        point(&workspace, "models/first");
        let bank = bank.until("ready to score");
        // A service leaves the job's port to other commands.
        both(&workspace, "check job.toml", 0, "done in");
        point(&workspace, "second");
        let _bank = bank.until("the roll-out waits");
        let before = client.score("p000");
        assert_eq!(before.0, 200);

        std::os::unix::fs::symlink("../second", workspace.path("models/second")).unwrap();
        roll_out_under_load(&workspace, &client, "p000", &["second", "models/first"]);
        assert_eq!(client.score("p000"), before);
        roll_out_under_load(&workspace, &client, "p000", &["second"]);
        assert_eq!(
            client.score("p000").1["probability"],
            workspace.scores("out/predict/bank/scores.csv")["p000"]
        );

        shop.signal("TERM");
        shop.finish().with_status(0);
        assert_eq!(
            workspace.json("out/serve/shop/run.json")["rows"]["own"],
            workspace.rows("shop.csv").len()
        );
    }
}

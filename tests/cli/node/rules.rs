//! Each of a node's rules refuses by its name.

use super::{ROWS, Site};

const QUICK: &str = "model.l2 = 1";

#[test]
fn a_partner_gets_only_its_own_key_data_sets_models_and_commands() {
    let site = Site::started("", "allow = ['train', 'predict']");
    site.refuse("align", "", "allow");
    site.refuse("train", "model = { kind = 'boost', protocol = 'secureboost' }", "accept")
        .saying("`secureboost`");
    site.refuse("train", "model.max_passes = 5000", "limits");
    site.refuse("train", "split.test = 0.6", "held_out");
    let guess = site.refuse("train", "select.drop = ['shop.u']", "select.drop").stderr;
    assert!(!guess.contains("orders.csv"));
    site.succeed("train", QUICK).saying("stage: count");

    let run = |command: &str, partner: &str| {
        site.workspace.start(&format!("{command} job.toml --as {partner}")).finish().with_status(3)
    };
    site.workspace.edit("job.toml", "'orders'", "'claims'");
    let refusal = run("check", "bank").saying("by its rule `datasets`").stderr;
    assert!(refusal.contains("`orders`") && !refusal.contains("claims"));
    site.job("job", "telco", "");
    run("check", "telco").saying("shop refused this party's key");
    assert!(site.events("refused", 7).iter().any(|entry| entry["rule"] == "fingerprint"));

    // The insurer takes the bank's name, and has its model.
    site.job("job", "bank", "");
    site.workspace.edit("job.toml", &site.pin("bank"), &site.pin("insurer"));
    site.workspace.edit("job.toml", "bank.key", "insurer.key");
    run("predict --model out/train", "bank").saying("by its rule `partners`");
    site.job("job", "insurer", "");
    // The insurer's own model then lies among the bank's.
    site.workspace.succeed("train job.toml --as insurer --out own");
    let id = site.workspace.json("own/insurer/model.json")["run"].as_str().unwrap().to_owned();
    let [own, other] = ["insurer", "bank"]
        .map(|partner| site.workspace.path(&format!("store/partners/{partner}/models/{id}")));
    std::fs::rename(own, other).unwrap();
    run("predict --model own", "insurer").saying("by its rule `models`");

    site.succeed("predict --model out/train", "");
    site.operate("revoke", &site.model_id("out/train"));
    site.refuse("predict --model out/train", "", "revoke");
    site.operate("models", "").saying("revoked");
    site.workspace.refuse("node revoke node.toml ../..", "no model has the id");
}

#[test]
fn the_days_runs_and_rows_are_counted_across_restarts() {
    let mut site = Site::started("", "max_runs_a_day = 3");
    site.succeed("train", QUICK);
    site.succeed("predict --model out/train", "");
    site.start();
    site.refuse("drift --model out/train", "", "max_scored_rows_a_day");
    site.start();
    site.refuse("align", "", "max_runs_a_day");
    site.workspace.refuse("node run node.toml", "another node is running");
}

#[test]
fn a_run_is_stopped_by_what_only_it_can_find() {
    let mut site = Site::started("", &format!("min_overlap = {}", ROWS + 1));
    site.refuse("features", "", "min_overlap");
    for (general, rule) in [("max_ids = 1000", "max_ids"), ("max_hours = 1e-9", "max_hours")] {
        site.configure(general, "");
        site.start();
        site.refuse("train", "model = { kind = 'boost', trees = 900 }", rule);
    }
    for rules in ["", "accept = ['columns-from-scores']"] {
        site.configure("", rules);
        site.workspace.edit("node.toml", "id = 'id' }", "id = 'id', drop = ['v', 'w'] }");
        site.start();
        if rules.is_empty() {
            site.refuse("train", QUICK, "columns-from-scores")
        } else {
            site.succeed("train", QUICK)
        };
    }
}

#[test]
fn a_new_agreement_waits_for_the_operator() {
    let site = Site::started("", "approve = 'manual'");
    let request = || {
        site.operate("requests", "")
            .saying("bank learns the rounded part that shop adds")
            .saying("model.l2 = ")
            .stdout[..12]
            .to_owned()
    };
    let waiting = site.begin("train", QUICK).until("waits for its operator to approve");
    let id = request();
    assert!(waiting.log.contains(&id) && !site.workspace.path("store/partners/bank/runs").exists());
    site.operate("approve", &id);
    waiting.finish().with_status(0);
    site.succeed("predict --model out/train", QUICK);
    site.operate("requests", "").saying("No agreement is waiting");

    site.begin("train", "model.l2 = 2\nlink.wait = 3")
        .finish()
        .with_status(3)
        .saying("the run still waits for its operator");
    site.operate("deny", &request());
    site.refuse("train", "model.l2 = 2", "approve");
    site.operate("log", "").saying("approved").saying("denied");
}

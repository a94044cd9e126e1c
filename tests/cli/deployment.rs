//! Separate processes with their own keys, over loopback.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::workspace::Workspace;

pub const PAIR: [&str; 2] = ["bank", "shop"];

/// Makes keys and pins them, and gives an address to each of `listeners`. Returns the last address.
/// Parties with a table accept the sums over their columns, which are many for the example's few rows.
pub fn deploy(workspace: &Workspace, names: &[&str], listeners: &[&str]) -> String {
    let mut address = String::new();
    for name in names {
        let fingerprint = workspace.succeed(&format!("keygen {name}")).stdout;
        let mut public = format!("fingerprint = \"{}\"\n", fingerprint.trim());
        if listeners.contains(name) {
            address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
            public += &format!("address = \"{address}\"\n");
        }
        let private = format!("[parties.{name}.private]\n");
        workspace.edit("job.toml", &private, &format!("{public}{private}key = \"{name}.key\"\n"));
        if workspace.path(&format!("{name}.csv")).exists() {
            accept(workspace, name, "columns-from-sums");
        }
    }
    address
}

pub fn deployed(settings: &str) -> Workspace {
    let workspace = Workspace::new(settings);
    deploy(&workspace, &PAIR, &["bank"]);
    workspace
}

/// Adds to a party's `accept`, in a job with a table for each party.
pub fn accept(workspace: &Workspace, party: &str, risk: &str) {
    let (job, header) = (workspace.read("job.toml"), format!("[parties.{party}.private]\n"));
    let (before, private) = job.split_once(&header).unwrap();
    let private = match private.split("\n[").next().unwrap().contains("accept = [") {
        true => private.replacen("accept = [", &format!("accept = ['{risk}', "), 1),
        false => format!("accept = ['{risk}']\n{private}"),
    };
    workspace.write("job.toml", &format!("{before}{header}{private}"));
}

/// Runs both parties, and expects the same ending of each.
pub fn both(workspace: &Workspace, arguments: &str, status: i32, text: &str) {
    for party in ["bank", "shop"].map(|name| workspace.start(&format!("{arguments} --as {name}"))) {
        party.finish().with_status(status).saying(text);
    }
}

#[test]
fn two_processes_train_and_predict_as_if_pooled() {
    let workspace = deployed("");
    both(&workspace, "train job.toml", 0, "done in");
    workspace.assert_pooled("out/train/bank/scores.csv");
    let [bank, shop] = ["bank", "shop"].map(|name| workspace.json(&format!("out/train/{name}/run.json")));
    assert_eq!(bank["rows"], serde_json::json!({ "own": 570, "common": 569, "train": 399, "test": 170 }));
    assert!((bank["metrics"]["joint"]["auc"].as_f64().unwrap() - 0.9865).abs() < 0.001);
    assert_eq!(bank["bytes"]["sent"], shop["bytes"]["received"]);
    assert!(shop.get("metrics").is_none() && !workspace.path("out/train/shop/scores.csv").exists());
    assert!(!workspace.read("out/train/shop/model.json").contains("mean_radius"));

    both(&workspace, "predict job.toml --model out/train", 0, "done in");
    let predicted = workspace.scores("out/predict/bank/scores.csv");
    assert!(
        workspace
            .scores("out/train/bank/scores.csv")
            .iter()
            .all(|(id, probability)| predicted[id] == *probability)
    );
    assert!(
        workspace.read("out/predict/bank/scores.csv").ends_with("only-bank,,not found at a partner,,,,,\n")
    );
}

#[test]
fn either_party_or_both_may_listen() {
    for listeners in [&["bank"][..], &["shop"], &["bank", "shop"]] {
        let workspace = Workspace::new("");
        deploy(&workspace, &PAIR, listeners);
        both(&workspace, "check job.toml", 0, "the copies agree");
    }
}

#[test]
fn wrong_keys_and_strangers_are_refused_and_the_job_goes_on() {
    let workspace = Workspace::new("");
    let address = deploy(&workspace, &PAIR, &["bank"]);
    let bank = workspace.start("align job.toml --as bank");
    let other = workspace.succeed("keygen other").stdout;
    let pinned = |name| workspace.read(&format!("{name}.key")).lines().nth(1).unwrap()[2..].to_owned();
    let job = workspace.read("job.toml");
    workspace
        .write("impostor.toml", &job.replace("shop.key", "other.key").replace(&pinned("shop"), other.trim()));
    workspace.write("misled.toml", &job.replace(&pinned("bank"), other.trim()));
    workspace.write("mislaid.toml", &job.replace("shop.key", "other.key"));

    workspace
        .start("align impostor.toml --as shop")
        .finish()
        .with_status(3)
        .saying("bank refused this party's key");
    workspace
        .start("align misled.toml --as shop")
        .finish()
        .with_status(3)
        .saying("does not have the fingerprint");
    workspace.refuse("align mislaid.toml --as shop", "is not that of its key");
    let _idle = TcpStream::connect(&address).unwrap();
    TcpStream::connect(&address).unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();

    workspace.succeed("align job.toml --as shop");
    bank.finish().with_status(0).saying("its key is not one that this job waits for");
}

#[test]
fn a_killed_peer_that_does_not_return_ends_the_other_with_status_3_and_no_model() {
    for (victim, survivor) in [("shop", "bank"), ("bank", "shop")] {
        let workspace = deployed("[link]\nwait = 4");
        let running = workspace.start(&format!("train job.toml --as {survivor}"));
        drop(workspace.start(&format!("train job.toml --as {victim}")).until("stage: train"));
        let error = running.finish().with_status(3).stderr.lines().last().unwrap().to_owned();
        assert!(error.starts_with("error: ") && error.contains(victim), "{error}");
        assert_eq!(workspace.files(&format!("out/train/{survivor}")), ["checkpoint"]);
    }
}

#[cfg(unix)]
#[test]
fn a_frozen_peer_is_given_up() {
    let workspace = deployed("[link]\ntimeout = 2\nwait = 4");
    let bank = workspace.start("train job.toml --as bank");
    let shop = workspace.start("train job.toml --as shop").until("stage: train");
    shop.signal("STOP");
    bank.finish().with_status(3).saying("shop has been silent for 2 s");
}

#[test]
fn a_peer_that_never_starts_is_named() {
    deployed("[link]\nwait = 0.3")
        .start("train job.toml --as bank")
        .finish()
        .with_status(3)
        .saying("shop did not join within 0.3 s");
}

#[test]
fn a_peer_with_bad_data_tells_the_other_only_that_it_failed() {
    let workspace = deployed("");
    workspace.edit("shop.csv", "p568,0.00466", "p568,confidential");
    let bank = workspace.start("train job.toml --as bank").until("waiting for shop");
    workspace
        .refuse("train job.toml --as shop", "shop.csv, line 3, column `compactness_error`: `confidential`");
    let log = bank.finish().with_status(3).saying("shop stopped on an error").stderr;
    assert!(!log.contains("confidential") && !log.contains("shop.csv"));
}

#[test]
fn copies_that_differ_are_refused_on_both_sides() {
    let workspace = deployed("");
    workspace.write("other.toml", &(workspace.read("job.toml") + "[prepare]\nmin_level = 0.05"));
    for (shop, key) in [("train other.toml", "`prepare.min_level`"), ("align job.toml", "`command`")] {
        let bank = workspace.start("train job.toml --as bank");
        workspace.refuse(&format!("{shop} --as shop"), key);
        bank.finish().with_status(2).saying(key);
    }
}

#[test]
fn nothing_in_common_stops_training_on_every_side() {
    let workspace = deployed("");
    workspace.write("shop.csv", &workspace.read("shop.csv").replace("\np", "\nP"));
    both(&workspace, "train job.toml", 2, "compare how each writes its ids");
}

#[test]
fn what_is_unsafe_runs_only_in_a_simulation() {
    let workspace = deployed("");
    let few_rows: Vec<_> = workspace.read("bank.csv").lines().take(60).map(String::from).collect();
    workspace.write("bank.csv", &few_rows.join("\n"));
    workspace.refuse("check job.toml --as bank --offline", "labels-from-sums");
    workspace.write("job.toml", &(workspace.read("job.toml") + "[model]\ncipher = \"plain\""));
    workspace.refuse("train job.toml --as bank", "only with --simulate");
    workspace.succeed("train job.toml --simulate").saying("a deployment would be refused");
}

#[test]
fn a_key_is_private_and_is_never_overwritten() {
    let workspace = Workspace::empty();
    let fingerprint = workspace.succeed("keygen bank").stdout;
    assert!(fingerprint.starts_with("sha256:") && fingerprint.len() == 7 + 64 + 1);
    let key = workspace.read("bank.key");
    workspace.refuse("keygen bank", "never overwritten");
    assert_eq!(workspace.read("bank.key"), key);
    assert_ne!(workspace.succeed("keygen bank --rotate").stdout, fingerprint);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&workspace.path("bank.key").metadata().unwrap()) & 0o777,
        0o600
    );
}

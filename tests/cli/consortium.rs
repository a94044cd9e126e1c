//! The textbook protocols, the arbiter, and more than two parties.

use crate::deployment::{accept, deploy};
use crate::workspace::Workspace;

const SGD: &str = "optimizer = 'sgd'\nlearning_rate = 0.1\nbatch_size = 32\nepochs = 30";

/// The bank keeps only the label, and three feature parties have ten columns each.
pub fn four_parties(settings: &str) -> Workspace {
    let party = |name| {
        format!(
            "[parties.{name}]\nrole = 'features'\n[parties.{name}.private]\ndata = '{name}.csv'\nid = 'id'\n"
        )
    };
    let workspace = Workspace::new(&format!("{}{}{settings}", party("lab"), party("telco")));
    for (name, columns) in [("bank", 1..1), ("shop", 1..11), ("lab", 11..21), ("telco", 21..31)] {
        workspace.write_party(name, columns);
    }
    accept(&workspace, "bank", "labels-from-sums");
    workspace
}

fn all(workspace: &Workspace, names: &[&str], arguments: &str) {
    let running: Vec<_> =
        names.iter().map(|name| workspace.start(&format!("{arguments} --as {name}"))).collect();
    running.into_iter().for_each(|party| drop(party.finish().with_status(0)));
}

#[test]
fn four_processes_train_and_predict_as_if_pooled() {
    let (workspace, names) = (four_parties(""), ["bank", "shop", "lab", "telco"]);
    deploy(&workspace, &names, &["bank", "lab"]);
    all(&workspace, &names, "train job.toml");
    workspace.assert_pooled("out/train/bank/scores.csv");
    assert_eq!(workspace.json("out/train/bank/run.json")["metrics"]["alone"]["auc"], 0.5);
    all(&workspace, &names, "predict job.toml --model out/train");
    workspace.assert_pooled("out/predict/bank/scores.csv");
}

#[test]
fn every_party_hears_which_one_failed() {
    let (workspace, names) = (four_parties("[link]\nwait = 6"), ["bank", "shop", "lab", "telco"]);
    deploy(&workspace, &names, &["bank"]);
    let [bank, shop, lab, telco] = names.map(|name| workspace.start(&format!("train job.toml --as {name}")));
    drop(telco.until("stage: train"));
    for party in [bank, shop, lab] {
        let log = party.finish().with_status(3).stderr;
        assert!(log.lines().last().unwrap().contains("telco"), "{log}");
    }
}

#[test]
fn an_arbiter_holds_the_key_and_is_not_needed_to_predict() {
    let settings = "[parties.notary]\nrole = 'arbiter'\n[parties.notary.private]\n\
        [model]\nprotocol = 'encrypted-residuals'\ncipher = 'paillier'";
    let rehearsal = Workspace::new(&format!("{settings}\nkey_bits = 1024"));
    rehearsal.succeed("train job.toml --simulate");
    rehearsal.assert_pooled("out/train/bank/scores.csv");

    let (workspace, names) =
        (Workspace::new(&format!("{settings}\nmax_passes = 1")), ["bank", "shop", "notary"]);
    deploy(&workspace, &names, &["bank"]);
    all(&workspace, &names, "train job.toml");
    assert_eq!(workspace.files("out/train/notary").len(), 2, "only its record and its report");
    all(&workspace, &names[..2], "predict job.toml --model out/train");
    workspace.succeed("predict job.toml --model out/train --as notary").saying("no part in `predict`");
}

#[test]
fn each_textbook_protocol_reaches_the_pooled_model_and_says_what_it_discloses() {
    for (protocol, disclosure) in
        [("encrypted-residuals", "every training row's score"), ("open", "every residual")]
    {
        let workspace = four_parties(&format!("[model]\nprotocol = '{protocol}'"));
        workspace.succeed("train job.toml --simulate").saying(disclosure);
        workspace.assert_pooled("out/train/bank/scores.csv");
        assert!(workspace.read("out/train/lab/run.json").contains(disclosure));
    }
}

#[test]
fn sgd_learns_and_says_that_it_discloses_labels() {
    for protocol in [
        "'encrypted-residuals'",
        "'noisy-residuals'\nkey_bits = 1024",
        "'open'\nstaleness = 1\nprecision_bits = 8",
    ] {
        let workspace = Workspace::new(&format!("[model]\n{SGD}\nprotocol = {protocol}"));
        workspace.succeed("train job.toml --simulate").saying("SGD discloses the labels");
        let record = workspace.json("out/train/bank/run.json");
        assert!(record["metrics"]["joint"]["auc"].as_f64().unwrap() >= 0.98, "{protocol}");
        assert_eq!(record["training"]["loss"].as_array().unwrap().len(), 30);
    }
}

#[test]
fn sgd_that_diverges_saves_no_model() {
    let workspace = Workspace::new("[model]\nprotocol = 'open'\noptimizer = 'sgd'\nlearning_rate = 1000");
    workspace.refuse("train job.toml --simulate", "SGD diverged");
    assert!(
        !workspace.path("out/train/bank/model.json").exists()
            && !workspace.path("out/train/shop/model.json").exists()
    );
}

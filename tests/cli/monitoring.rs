//! `evaluate` and `drift`.

use crate::deployment::{both, deployed};
use crate::features::{People, of};
use crate::workspace::{Workspace, number};

#[test]
fn evaluating_the_held_out_rows_repeats_the_metrics_of_training() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'\n[prepare]\nencode = 'woe'");
    workspace.succeed("train job.toml --simulate");
    let bank = workspace.read("bank.csv");
    workspace.write(
        "later.csv",
        &bank.lines().filter(|line| !line.ends_with("false")).collect::<Vec<_>>().join("\n"),
    );
    workspace.succeed("evaluate job.toml --simulate --model out/train --data bank=later.csv");
    let [trained, evaluated] = ["train", "evaluate"]
        .map(|command| workspace.json(&format!("out/{command}/bank/run.json"))["metrics"].clone());
    assert_eq!(trained, evaluated);
    assert!(trained["joint"]["auc"].as_f64().unwrap() > 0.97);
}

#[test]
fn drift_finds_the_column_that_moved_and_weighs_the_new_labels() {
    let people = People::additive(
        "split.score_train = true\nprepare.encode = 'woe'\nbins = { method = 'quantile', count = 4 }",
    );
    let (workspace, drift) =
        (&people.workspace, "drift job.toml --simulate --model out/train --fail-above 0.25");
    workspace.succeed("train job.toml --simulate");
    workspace.succeed(drift);
    let alias = &workspace.alias("train", "shop.x0");
    let same = workspace.rows("out/drift/bank/drift.csv");
    assert_eq!(
        [
            number(of(&same, "(score)")[0], "stability_index"),
            number(of(&same, "bank.x0")[0], "stability_index")
        ],
        [0.0; 2]
    );
    assert_eq!(of(&same, alias)[0]["iv_now"], of(&same, alias)[0]["iv_training"]);
    assert_eq!(of(&same, alias)[0]["stability_index"], "");

    // Half of the shop's rows move to its top quarter: shares of 1/4 become 1/8, 1/8, 1/8 and 5/8.
    people.write("shop", "x0", |[_, shop, _], row| if row % 2 == 0 { 9.0 } else { shop }.to_string());
    workspace.start(drift).finish().with_status(4);
    let [bank, shop] = ["bank", "shop"].map(|party| workspace.rows(&format!("out/drift/{party}/drift.csv")));
    assert!(
        (number(&shop[0], "stability_index") - 0.375 * 5f64.ln()).abs() < 0.03
            && shop[0]["band"] == "shifted"
    );
    assert!(number(of(&bank, "(score)")[0], "stability_index") > 0.1);
    assert!(number(of(&bank, alias)[0], "iv_now") < 0.6 * number(of(&bank, alias)[0], "iv_training"));

    people.write("bank", "x0,y", |[bank, ..], row| format!("{bank},{}", row < 19));
    workspace.succeed("drift job.toml --simulate --model out/train").saying("there is no fresh WOE");
    assert!(of(&workspace.rows("out/drift/bank/drift.csv"), alias).is_empty());

    people.write("bank", "x0", |[bank, ..], _| bank.to_string());
    workspace.succeed("drift job.toml --simulate --model out/train");
    assert!(of(&workspace.rows("out/drift/bank/drift.csv"), alias).is_empty());
}

#[test]
fn what_a_partner_gets_in_drift_does_not_show_whether_a_class_is_rare_or_absent() {
    let workspace = deployed("[privacy]\nlabel_epsilon = 12\n[model]\nmax_passes = 2");
    both(&workspace, "train job.toml", 0, "done in");
    let (table, ledger) = (workspace.read("bank.csv"), workspace.read("bank.ledger"));
    let drift = |positives: usize| {
        let cured = table.matches("malignant").count() - positives;
        workspace.write("bank.csv", &table.replacen("malignant", "benign", cured));
        both(&workspace, "drift job.toml --model out/train", 0, "done in");
        let is_weighed =
            workspace.rows("out/drift/bank/drift.csv").iter().any(|row| !row["iv_now"].is_empty());
        (is_weighed, workspace.json("out/drift/shop/run.json")["bytes"].clone())
    };
    let (is_weighed, bytes) = drift(200);
    assert!(is_weighed && bytes["received"].as_u64().unwrap() > 100_000);
    assert_eq!([drift(3), drift(0)], [(false, bytes.clone()), (false, bytes)]);
    assert_eq!(workspace.read("bank.ledger"), ledger);
}

//! Boosted trees from open histograms.

use serde_json::Value;

use crate::consortium::four_parties;
use crate::workspace::{Workspace, number};

const SCORES: &str = "out/train/bank/scores.csv";

fn job(settings: &str) -> String {
    format!("[model]\nkind = 'boost'\nprotocol = 'secureboost'\n{settings}\n")
}

fn train(workspace: Workspace) -> Workspace {
    workspace.succeed("train job.toml --simulate");
    workspace
}

fn trees(workspace: &Workspace, party: &str) -> Vec<Value> {
    workspace.json(&format!("out/train/{party}/model.json"))["trees"].as_array().unwrap().clone()
}

fn auc(workspace: &Workspace) -> f64 {
    workspace.json("out/train/bank/run.json")["metrics"]["joint"]["auc"].as_f64().unwrap()
}

#[test]
fn every_cipher_grows_the_same_trees() {
    let settings = "trees = 4\ndepth = 3\nbins = 8\nrow_sample = 0.8\ncolumn_sample = 0.5";
    let [plain, lattice, paillier] = ["'plain'", "'lattice'", "'paillier'\nkey_bits = 1024"]
        .map(|cipher| train(Workspace::new(&job(&format!("{settings}\ncipher = {cipher}")))));
    for party in ["bank", "shop"] {
        assert!(trees(&plain, party).iter().any(|tree| tree["splits"][0].is_object()));
        assert!(
            trees(&plain, party) == trees(&lattice, party) && trees(&plain, party) == trees(&paillier, party)
        );
    }
}

#[test]
fn the_trees_are_those_of_one_table_however_it_is_cut() {
    let settings = job("cipher = 'plain'");
    let pooled = Workspace::new(&settings);
    pooled.write_party("bank", 1..31);
    // A copy of the bank's first column, which never wins a split.
    pooled.write_party("shop", 1..2);
    let pooled = train(pooled);
    assert!(auc(&pooled) > 0.975, "XGBoost reaches 0.9853");

    // Of equal splits the first column's wins, and parties come in the order of their names.
    let four = four_parties(&settings);
    for (name, columns) in [("lab", 1..11), ("shop", 11..21)] {
        four.write_party(name, columns);
    }
    for cut in [Workspace::new(&settings), four].map(train) {
        // Other parties put the rows in another order, and a leaf's sum then rounds differently.
        let scores = cut.scores(SCORES);
        assert!(
            pooled.scores(SCORES).iter().all(|(id, probability)| (scores[id] - probability).abs() < 1e-12)
        );
        cut.succeed("predict job.toml --simulate --model out/train");
        let predicted = cut.scores("out/predict/bank/scores.csv");
        assert!(scores.iter().all(|(id, probability)| predicted[id] == *probability));
    }
}

#[test]
fn on_equal_bins_the_probabilities_are_xgboosts_missing_values_included() {
    let workspace = Workspace::empty();
    workspace.write("all.csv", include_str!("../fixtures/boosted.csv"));
    workspace.succeed("split all.csv --label y --party bank=a,b --party shop=c,d --out .");
    let settings = job("trees = 8\ndepth = 3\nintercept = false\n[split]\ntest = 0\nscore_train = true");
    workspace.write("job.toml", &(workspace.read("job.toml") + &settings));
    let workspace = train(workspace);
    let scores = workspace.scores(SCORES);
    for row in workspace.rows("all.csv") {
        assert!((scores[&row["id"]] - number(&row, "probability")).abs() < 1e-5, "{row:?}");
    }
}

#[test]
fn thresholds_stay_with_their_owner_and_leaf_values_with_the_label_party() {
    let workspace = Workspace::new(&job("trees = 5\nlocal_trees = 1"));
    workspace.succeed("train job.toml --simulate").saying("trees are not sealed").saying("5 trees");
    for file in ["model.json", "importance.csv", "report.html", "run.json"] {
        assert!(!workspace.read(&format!("out/train/bank/{file}")).contains("worst_"), "{file}");
        assert!(!workspace.read(&format!("out/train/shop/{file}")).contains("mean_radius"), "{file}");
    }
    let shop = trees(&workspace, "shop");
    assert!(shop.iter().all(|tree| tree["values"][0].is_null()));
    assert!(shop[0]["splits"][0].is_null() && shop[1]["splits"][0].is_object());
    let shares = workspace.rows("out/train/bank/importance.csv");
    let of_parties =
        shares.iter().filter(|row| row["feature"] == "(all)").map(|row| number(row, "gain_share"));
    assert!((of_parties.sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn early_stopping_keeps_the_trees_up_to_the_best_validation_loss() {
    let settings = "cipher = 'plain'\ntrees = 300\nlearning_rate = 1\nmin_child_weight = 0\nearly_stopping = 3\nvalidation = 0.3";
    let workspace = train(Workspace::new(&job(settings)));
    let losses = &workspace.json("out/train/bank/run.json")["training"]["validation_loss"];
    let losses: Vec<_> = losses.as_array().unwrap().iter().map(|loss| loss.as_f64().unwrap()).collect();
    let best = 1 + (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap();
    assert_eq!(
        [trees(&workspace, "bank").len(), trees(&workspace, "shop").len(), losses.len() - 3],
        [best; 3]
    );
}

#[test]
fn trees_go_with_woe_selection_privacy_sweep_and_drift() {
    let settings = "cipher = 'plain'\ntrees = 10\n[prepare]\nencode = 'woe'\n[select]\ntop = 8\n[privacy]\nlabel_epsilon = 2";
    let workspace = train(Workspace::new(&job(settings)));
    assert!(auc(&workspace) > 0.93);
    workspace.succeed("evaluate job.toml --simulate --model out/train");
    workspace.succeed("drift job.toml --simulate --model out/train");
    assert!(
        workspace.rows("out/drift/shop/drift.csv").iter().all(|row| number(row, "stability_index") < 0.1)
    );
    workspace.succeed("sweep job.toml --epsilon 0.6 --repeats 3");
    let sweep = workspace.rows("out/sweep/bank/sweep.csv");
    assert!(number(&sweep[0], "auc") < number(&sweep[1], "auc") - 0.02);
}

#[test]
fn the_audit_finds_both_leaks_of_trees() {
    let workspace = Workspace::new(&job("trees = 6\nbins = 4"));
    workspace.write_party("bank", 1..4);
    workspace.write_party("shop", 21..24);
    workspace.succeed("audit job.toml");
    let rows = workspace.rows("out/audit/bank/audit.csv");
    for inference in ["labels-from-nodes", "bins-from-histograms"] {
        let row = rows.iter().find(|row| row["inference"] == inference && row["this_job"] == "true").unwrap();
        assert!(number(row, "recovered") > number(row, "baseline") + 0.2, "{row:?}");
    }
}

#[test]
fn settings_that_cannot_go_with_trees_are_refused() {
    for (settings, cause) in [
        ("optimizer = 'sgd'", "belongs to logistic regression"),
        ("depth = 64", "`depth` is at most 12"),
        ("[prepare]\ncrosses = [['bank.mean_area', 'shop.worst_area']]", "`crosses` cannot go with"),
    ] {
        Workspace::new(&job(settings)).refuse("check job.toml --simulate", cause);
    }
    Workspace::new("[model]\ntrees = 5").refuse("check job.toml --simulate", "needs kind = \"boost\"");
    Workspace::new(&job("")).succeed("check job.toml --simulate").saying("a tree");
}

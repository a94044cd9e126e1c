//! Sealed trees, which `kind = "boost"` means.

use crate::consortium::four_parties;
use crate::deployment::both;
use crate::synthetic::{Draws, mean, sigmoid};
use crate::workspace::{Row, Workspace, number};

const TRAIN: &str = "train job.toml --simulate --force";

fn job(settings: &str) -> String {
    format!("[model]\nkind = 'boost'\ndepth = 2\nbins = 4\n{settings}\n")
}

fn auc(workspace: &Workspace) -> f64 {
    workspace.json("out/train/bank/run.json")["metrics"]["joint"]["auc"].as_f64().unwrap()
}

#[test]
fn on_equal_bins_they_fit_as_well_as_xgboost_missing_values_included() {
    let workspace = Workspace::empty();
    workspace.write("all.csv", include_str!("../fixtures/boosted.csv"));
    workspace.succeed("split all.csv --label y --party bank=a,b --party shop=c,d --out .");
    let settings = "[model]\nkind = 'boost'\ntrees = 8\ndepth = 3\nintercept = false\n[split]\ntest = 0\nscore_train = true";
    workspace.write("job.toml", &(workspace.read("job.toml") + settings));
    workspace.succeed(TRAIN).saying("8 trees").saying("who owns each split");
    let (scores, rows) = (workspace.scores("out/train/bank/scores.csv"), workspace.rows("all.csv"));
    // A near tie may fall the other way, after which the trees differ. So the losses are compared.
    let loss = |row: &Row, probability: f64| -(f64::from(row["y"] == "False") - probability).abs().ln();
    let excess =
        mean(rows.iter().map(|row| loss(row, scores[&row["id"]]) - loss(row, number(row, "probability"))));
    assert!((-0.03..0.01).contains(&excess), "{excess}");

    // The label party gets the total in steps of 1/64, and no gain.
    assert!(
        scores.values().all(|p| (((p / (1.0 - p)).ln() * 64.0 + 0.5).rem_euclid(1.0) - 0.5).abs() < 1e-6)
    );
    let importance = workspace.rows("out/train/bank/importance.csv");
    assert!(importance.iter().all(|row| row["gain_share"].is_empty()));
    let of_shop: f64 =
        workspace.rows("out/train/shop/importance.csv").iter().map(|row| number(row, "splits")).sum();
    assert_eq!(number(importance.iter().find(|row| row["party"] == "shop").unwrap(), "splits"), of_shop);
    assert!(of_shop > 8.0 && workspace.json("out/train/shop/model.json")["trees"][0]["values"][0].is_null());
}

#[test]
fn they_deploy_with_nothing_set_and_a_partner_refuses_a_forest_whose_scores_name_its_leaves() {
    let mut draws = Draws::new(1200);
    let (a, b, level) = (draws.normal(), draws.normal(), draws.uniform());
    let y = draws.labels(|row| sigmoid(a[row] - 1.0 + 3.0 * f64::from((0.4..0.6).contains(&level[row]))));
    let shop = [
        draws.column(|row| b[row].to_string()),
        draws.column(|row| format!("level {}", (level[row] * 5.0) as u8)),
    ];
    let settings = "model.kind = 'boost'\nmodel.depth = 2\nmodel.bins = 8\nmodel.trees = 4";
    let workspace =
        Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &shop[0]), ("kind", &shop[1])], settings);
    workspace.deploy();
    workspace.refuse("check job.toml --as shop --offline", "columns-from-scores").saying("4 joint trees");
    workspace.edit("job.toml", "trees = 4", "trees = 15");
    both(&workspace, "train job.toml", 0, "15 trees");
    let metrics = &workspace.json("out/train/bank/run.json")["metrics"];
    assert!(metrics["gain"]["auc"].as_f64().unwrap() > 0.06, "{metrics}");
    both(&workspace, "predict job.toml --model out/train", 0, "none of its leaves");
    let (held_out, predicted) =
        (workspace.scores("out/train/bank/scores.csv"), workspace.scores("out/predict/bank/scores.csv"));
    assert!(held_out.iter().all(|(id, probability)| predicted[id] == *probability));
}

#[test]
fn a_partner_counts_only_the_splits_and_columns_that_the_trees_use() {
    let mut draws = Draws::new(1200);
    let (a, b, noise) = (draws.normal(), draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(2.0 * a[row] + b[row]));
    let weak = Vec::from_iter(b.iter().zip(&noise).map(|(b, noise)| b + 3.0 * noise));
    let settings = "model.kind = 'boost'\nmodel.depth = 1\nmodel.bins = 4\nmodel.trees = 12";
    let workspace = Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b), ("weak", &weak)], settings);
    workspace.succeed(TRAIN).saying("spells out `b`");

    let y = draws.labels(|row| sigmoid(2.0 * a[row] + b[row] + noise[row]));
    let workspace = Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b), ("c", &noise)], settings);
    workspace.succeed(TRAIN).saying("with so few splits");
}

#[test]
fn four_parties_take_turns_and_stop_early() {
    let workspace = four_parties(&job(
        "cipher = 'plain'\ntrees = 60\nlearning_rate = 1\nmin_child_weight = 0\nearly_stopping = 3\nvalidation = 0.3\ncolumn_sample = 0.5",
    ));
    workspace.succeed(TRAIN);
    let losses = &workspace.json("out/train/bank/run.json")["training"]["validation_loss"];
    let losses: Vec<_> = losses.as_array().unwrap().iter().map(|loss| loss.as_f64().unwrap()).collect();
    let best = 1 + (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap();
    let trees = |party: &str| {
        workspace.json(&format!("out/train/{party}/model.json"))["trees"].as_array().unwrap().len()
    };
    assert_eq!([trees("bank"), trees("shop"), trees("lab"), losses.len() - 3], [best; 4]);
    assert!(auc(&workspace) > 0.95 && (0.02..0.4).contains(&losses[best - 1]), "{losses:?}");
    assert!(workspace.read("out/train/bank/report.html").contains("validation rows"));
}

#[test]
fn they_go_with_woe_selection_privacy_sweep_and_drift() {
    let settings = "cipher = 'plain'\ntrees = 5\n[prepare]\nencode = 'woe'\n[select]\ntop = 8\n[privacy]\nlabel_epsilon = 2";
    let workspace = Workspace::new(&job(settings));
    workspace.succeed(TRAIN);
    assert!(auc(&workspace) > 0.93);
    workspace.succeed("evaluate job.toml --simulate --model out/train");
    workspace.succeed("drift job.toml --simulate --model out/train");
    assert!(
        workspace.rows("out/drift/shop/drift.csv").iter().all(|row| number(row, "stability_index") < 0.1)
    );
    workspace.succeed("sweep job.toml --epsilon 0.6 --repeats 2");
    let sweep = workspace.rows("out/sweep/bank/sweep.csv");
    assert!(number(&sweep[0], "auc") < number(&sweep[1], "auc"));
}

#[test]
fn the_audit_is_offered_no_node_or_histogram_and_few_trees_name_their_leaves() {
    let audit = |trees: usize, arguments: &str| {
        let workspace = Workspace::new(&job(&format!("trees = {trees}")));
        workspace.write_party("bank", 1..4);
        workspace.write_party("shop", 21..24);
        workspace.succeed(&format!("audit job.toml {arguments}"));
        workspace.rows("out/audit/bank/audit.csv")
    };
    let (short, long) = (audit(1, ""), audit(25, "--job-only"));
    let find = |rows: &[Row], protocol: &str, inference: &str| {
        rows.iter()
            .find(|row| [&row["kind"], &row["protocol"], &row["inference"]] == ["boost", protocol, inference])
            .unwrap()
            .clone()
    };
    for inference in ["labels-from-nodes", "bins-from-histograms"] {
        assert_eq!(find(&short, "sealed", inference)["status"], "not-offered");
        assert_eq!(find(&short, "secureboost", inference)["status"], "measured");
    }
    let named = [&short, &long].map(|rows| number(&find(rows, "sealed", "leaves-from-scores"), "found"));
    assert!(named[0] > 0.7 && named[1] < 0.2, "{named:?}");
}

#[test]
fn a_depth_that_would_not_fit_and_a_loss_of_few_rows_are_refused() {
    Workspace::new(&job("early_stopping = 2\nvalidation = 0.01"))
        .refuse(TRAIN, "at least 20 validation rows");
    Workspace::new("[model]\nkind = 'boost'\ndepth = 9")
        .refuse("check job.toml --simulate", "`depth` of at most 8");
}

//! Label privacy, `sweep`, `audit` and the report.

use crate::deployment::{PAIR, both, deploy};
use crate::workspace::{Row, Workspace, number};

#[test]
fn a_rerun_is_free_another_epsilon_adds_and_the_limit_holds_across_a_new_tls_key() {
    let workspace = Workspace::new("[privacy]\nmax_epsilon = 2.5\nlabel_epsilon = 1.0\n");
    deploy(&workspace, &PAIR, &["bank"]);
    let train = |epsilon: &str| {
        let job =
            workspace.read("job.toml").replace("label_epsilon = 1.0", &format!("label_epsilon = {epsilon}"));
        workspace.write("this.toml", &job);
        both(&workspace, "train this.toml --force", 0, "flips");
        (
            workspace.json("out/train/bank/run.json")["privacy"]["spent"].as_f64().unwrap(),
            workspace.read("out/train/bank/scores.csv"),
        )
    };
    let first = train("1");
    let old = workspace.read("bank.key").lines().nth(1).unwrap()[2..].to_owned();
    workspace.edit("job.toml", &old, workspace.succeed("keygen bank --rotate").stdout.trim());
    assert_eq!((first.0, &first), (1.0, &train("1")));
    assert_eq!(train("0.5").0, 1.5);
    assert!(workspace.json("out/train/shop/run.json")["privacy"].get("spent").is_none());

    let labels = workspace.read("bank.csv");
    workspace.edit("bank.csv", "malignant", "benign");
    workspace.refuse("check job.toml --as bank --offline", "other labels for 1 row");
    workspace.write(
        "this.toml",
        &workspace.read("job.toml").replace("positive =", "label_version = 2\npositive ="),
    );
    workspace.succeed("check this.toml --as bank --offline").saying("ε = 2.5 spent");
    workspace.write("bank.csv", &labels);

    workspace.edit("job.toml", "label_epsilon = 1.0", "label_epsilon = 2.0");
    workspace.refuse("check job.toml --as bank --offline", "ε = 3.5, past `max_epsilon` = 2.5");
    let shop = workspace.start("train job.toml --force --as shop").until("waiting for");
    workspace.refuse("train job.toml --force --as bank", "past `max_epsilon`");
    shop.finish().with_status(3);
    workspace.succeed("check job.toml --simulate").saying("ε = 2 spent");
    workspace.edit("job.toml", "label_epsilon = 2.0", "");
    workspace.refuse("train job.toml --force --simulate", "needs `label_epsilon`");
}

#[test]
fn calibration_is_the_inverse_map_of_the_naive_fit_and_is_saved() {
    let scores = |correction| {
        let workspace = Workspace::new(&format!(
            "[model]\ncipher = 'plain'\n[privacy]\nlabel_epsilon = 1\ncorrection = '{correction}'"
        ));
        workspace.succeed("train job.toml --simulate");
        workspace.succeed("predict job.toml --simulate --model out/train");
        workspace.scores("out/predict/bank/scores.csv")
    };
    let (naive, calibrated) = (scores("none"), scores("calibrate"));
    assert!(
        naive
            .iter()
            .all(|(id, q)| (calibrated[id] - ((q - 0.268_94) / 0.462_12).clamp(0.001, 0.999)).abs() < 1e-4)
    );
}

#[test]
fn a_sweep_keeps_the_accuracy_at_epsilon_one_and_agrees_with_train() {
    let workspace = Workspace::new("[privacy]\nlabel_epsilon = 1");
    workspace.succeed("sweep job.toml --epsilon 1 --repeats 20").saying("use rehearsal data");
    let [private, open] = &workspace.rows("out/sweep/bank/sweep.csv")[..] else { panic!("two points") };
    assert!(
        number(private, "auc") >= 0.975
            && number(private, "brier") <= 0.055
            && number(private, "auc_sd") > 0.0
    );
    assert!(open["epsilon"] == "inf" && (number(open, "auc") - 0.9865).abs() < 0.001);
    assert!(!workspace.path("bank.rehearsal.ledger").exists());

    workspace.succeed("sweep job.toml --simulate --seed 3 --epsilon 1 --l2 0.1,0.01 --repeats 1");
    workspace.edit("job.toml", "[privacy]", "[model]\nl2 = 0.01\n[privacy]");
    workspace.succeed("train job.toml --simulate --seed 3");
    assert_eq!(
        number(&workspace.rows("out/sweep/bank/sweep.csv")[0], "brier"),
        workspace.json("out/train/bank/run.json")["metrics"]["joint"]["brier"]
    );
    assert_eq!(workspace.read("out/sweep/bank/report.html").matches("<svg").count(), 4);
    workspace.refuse("sweep job.toml --epsilon 0", "from 0.01 to 20");
    workspace.refuse("sweep job.toml --as bank", "only with --simulate");
}

#[test]
fn the_audit_finds_the_textbook_leaks_and_not_the_sealed_ones() {
    let workspace = Workspace::new("");
    workspace.write_party("shop", 16..22);
    workspace.succeed("audit job.toml --simulate");
    let findings = workspace.rows("out/audit/bank/audit.csv");
    let find = |key: &str| {
        let name = |row: &Row| {
            ["protocol", "optimizer", "epsilon", "inference"].map(|column| &row[column][..]).join(" ")
        };
        findings.iter().find(|row| name(row) == key).unwrap()
    };
    // A row that the label party's own model is sure of has a residual that rounds to zero.
    assert!(number(find("open lbfgs  labels-from-residual-signs"), "auc") > 0.99);
    assert!(number(find("encrypted-residuals lbfgs  features-from-training-scores"), "recovered") > 0.99);
    let stacked = find("encrypted-residuals sgd  labels-from-batch-gradients");
    assert!(number(stacked, "recovered") > number(stacked, "baseline") + 0.05);
    for inference in
        ["labels-from-residual-signs", "labels-from-batch-gradients", "features-from-training-scores"]
    {
        assert_eq!(find(&format!("sealed lbfgs  {inference}"))["status"], "not-offered");
    }
    let defended = find("open lbfgs 1 labels-from-residual-signs");
    assert!((number(defended, "bound") - 0.731).abs() < 1e-3);
    assert!((number(defended, "recovered") - 0.731).abs() < 3.0 * (0.731 * 0.269 / 399f64).sqrt());
}

#[test]
fn an_exact_part_gives_a_held_out_row_away_and_a_rounded_one_less_often() {
    let recovered = |step: &str| {
        let workspace = Workspace::new(&format!("score_step = {step}"));
        workspace.succeed("audit job.toml");
        let findings = workspace.rows("out/audit/bank/audit.csv");
        number(
            findings.iter().find(|row| row["inference"] == "features-from-held-out-scores").unwrap(),
            "recovered",
        )
    };
    assert!(recovered("0") == 1.0 && recovered("0.5") < 0.3);
}

#[test]
fn a_report_keeps_names_as_text_and_holds_only_its_own_party() {
    let workspace = Workspace::new("[model]\ncipher = 'plain'");
    workspace.edit("bank.csv", "mean_radius", "<script>");
    workspace.edit("shop.csv", "worst_area", "<img src=x>");
    workspace.succeed("train job.toml --simulate");
    let [bank, shop] = PAIR.map(|name| workspace.read(&format!("out/train/{name}/report.html")));
    assert!(bank.contains("&lt;script&gt;") && shop.contains("&lt;img src=x&gt;"));
    assert!(
        [&bank, &shop].map(|page| page.replace("http://www.w3.org/2000/svg", "")).iter().all(|page| [
            "<script", "<img", "://"
        ]
        .iter()
        .all(|text| !page.contains(text)))
    );
    assert!(["ROC", "Calibration", "Training loss", "Lift"].iter().all(|title| bank.contains(title)));
    assert!(!bank.contains("worst_radius") && !shop.contains("mean_texture") && !shop.contains("AUC"));
}

//! Label privacy by noise on sums.

use crate::deployment::both;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Workspace, number};

const SUMS: &str = "privacy.mechanism = 'sums'\nprivacy.label_epsilon = 0.5";

fn tables(settings: &str) -> Workspace {
    let mut draws = Draws::new(4000);
    let (a, b, c) = (draws.normal(), draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + b[row] - c[row] - 1.0));
    Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b), ("c", &c)], settings)
}

#[test]
fn a_rerun_spends_nothing_and_a_new_draw_is_added_to_the_flips() {
    let workspace = tables(SUMS);
    workspace.deploy();
    let train = || {
        both(&workspace, "train job.toml --force", 0, "done in");
        let record = workspace.json("out/train/bank/run.json");
        assert!(record["metrics"]["joint"]["auc"].as_f64().unwrap() > 0.8, "{record}");
        (
            record["privacy"]["spent"].as_f64().unwrap(),
            workspace.json("out/train/shop/model.json")["weights"][0].as_f64().unwrap(),
        )
    };
    let (first, again) = (train(), train());
    assert!([first.0, again.0] == [0.5; 2] && (first.1 - again.1).abs() < 2e-3, "{first:?} {again:?}");

    both(&workspace, "predict job.toml --model out/train", 0, "done in");
    let (held_out, predicted) =
        (workspace.scores("out/train/bank/scores.csv"), workspace.scores("out/predict/bank/scores.csv"));
    assert!(held_out.iter().all(|(id, probability)| predicted[id] == *probability));

    // Twice the ρ of ε = 0.5 at δ = 10⁻⁶ is about ε = 0.72.
    std::fs::remove_file(workspace.path("shop.sums")).unwrap();
    let redrawn = train();
    assert!((0.71..0.73).contains(&redrawn.0) && redrawn.1 != first.1, "{redrawn:?}");
    workspace.edit("job.toml", "'sums'", "'flip'");
    assert!((train().0 - redrawn.0 - 0.5).abs() < 1e-8);

    workspace.edit("job.toml", "'flip'", "'sums'");
    workspace.edit("bank.csv", ",0,", ",1,");
    workspace.refuse("check job.toml --as bank --offline", "set a new `label_version`");
}

#[test]
fn what_the_mechanism_does_not_cover_is_refused() {
    let workspace = tables(SUMS);
    workspace.refuse("features job.toml --simulate", "does not cover the counts in bins");
    workspace.refuse("audit job.toml", "no inference for mechanism");
    for (setting, named) in [
        ("model.kind = 'boost'", "kind = \"boost\""),
        ("model.protocol = 'open'", "another `protocol`"),
        ("prepare.encode = 'woe'", "encode = \"woe\""),
        ("select.top = 2", "the rules of [select]"),
        ("prepare.crosses = [['bank.a', 'shop.b']]", "`crosses`"),
        ("model.l2 = 0", "l2 = 0"),
    ] {
        workspace.set(&format!("{SUMS}\n{setting}"));
        workspace.refuse("train job.toml --simulate", &format!("does not cover {named}"));
    }
    workspace.set("privacy.mechanism = 'sums'");
    workspace.refuse("train job.toml --simulate", "needs `label_epsilon`");
}

#[test]
fn a_sweep_compares_the_mechanisms() {
    let workspace = tables("");
    workspace
        .succeed("sweep job.toml --epsilon 0.3 --mechanism flip,sums --repeats 4")
        .saying("ε = 0.3, sums");
    let rows = workspace.rows("out/sweep/bank/sweep.csv");
    assert!(rows.iter().map(|row| &row["mechanism"]).eq(["flip", "sums", ""]));
    assert!(number(&rows[1], "auc") > 0.8 && number(&rows[1], "brier") < number(&rows[0], "brier"));
    let chart = workspace.read("out/sweep/bank/chart-auc-against-epsilon.svg");
    assert!(["flipped labels", "noisy sums", "no privacy"].iter().all(|name| chart.contains(name)));
}

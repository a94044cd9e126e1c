//! Groups, dates, patterns and the other settings of a modeller's loop.

use std::collections::HashSet;

use crate::deployment::both;
use crate::synthetic::{Draws, sigmoid};
use crate::workspace::{Workspace, number};

const TRAIN: &str = "train job.toml --simulate --force";
const ROWS: usize = 3000;

/// Three visits of each patient. The shop lacks every tenth.
fn visits(rate: f64, settings: &str) -> Workspace {
    let mut draws = Draws::new(ROWS);
    let [a, u, v, w] = [(); 4].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + u[row] - v[row] + rate.ln()));
    let (patient, day) =
        (draws.column(|row| (row / 3) as f64), draws.column(|row| (20_250_101 + row / 250 * 100) as f64));
    let flag = draws.column(|row| if row % 4 == 0 { 1.0 } else { f64::NAN });
    let coded = draws.column(|row| if row % 5 == 0 { -7.0 } else { w[row] });
    let bank = [("y", &y[..]), ("a", &a), ("patient", &patient), ("day", &day), ("flag", &flag)];
    let workspace = Workspace::with_tables(
        &bank,
        &[("pay_u", &u), ("pay_v", &v), ("pay_w", &coded), ("w", &w)],
        settings,
    );
    let shop = workspace.read("shop.csv");
    let kept = shop.lines().enumerate().filter(|(line, _)| line % 10 != 5);
    workspace.write("shop.csv", &kept.map(|(_, line)| line.to_owned() + "\n").collect::<String>());
    workspace
}

fn column(workspace: &Workspace, party: &str, name: &str, key: &str) -> String {
    let rows = workspace.rows(&format!("out/train/{party}/features.csv"));
    rows.iter().find(|row| row["feature"] == format!("{party}.{name}")).unwrap()[key].clone()
}

#[test]
fn a_patient_is_never_on_both_sides() {
    let workspace = visits(1.0, "bank.group = 'patient'\nscore.fallback = 'alone'");
    workspace.succeed(TRAIN);
    let held_out = workspace.scores("out/train/bank/scores.csv");
    let patients: HashSet<_> = held_out.keys().map(|id| id.parse::<usize>().unwrap() / 3).collect();
    assert!(held_out.len() == 3 * patients.len() && (290..=310).contains(&patients.len()));
    assert!(!workspace.read("out/train/bank/features.csv").contains("patient"));

    // Row 2,500 is the first of November, and it and the next have the patient of row 2,499.
    workspace.set("bank.group = 'patient'\nbank.test_from = { column = 'day', date = 2025-11-01 }");
    workspace.succeed(TRAIN).saying("2 rows left out for a `group` that also has rows before");
    let held_out = workspace.scores("out/train/bank/scores.csv");
    assert_eq!(held_out.keys().map(|id| id.parse::<usize>().unwrap()).min(), Some(2502));
    workspace.set("bank.group = 'patient'\nbank.test_column = 'flag'");
    workspace.refuse(TRAIN, "line 4 and line 2 have the same `group`");
}

#[test]
fn patterns_fill_and_drop_shape_the_columns() {
    let settings = "shop.special = { 'pay_*' = [-7], '*' = [99] }\nbank.fill.flag = 0\nbank.drop = ['pat*']";
    let workspace = visits(1.0, &format!("{settings}\nselect.min_iv = 0"));
    workspace.succeed(TRAIN);
    let missing: f64 = column(&workspace, "shop", "pay_w", "missing_share").parse().unwrap();
    assert!((0.2..0.25).contains(&missing) && column(&workspace, "bank", "flag", "fill") == "0");
    assert_eq!(column(&workspace, "bank", "flag", "kept"), "true");

    let alias = workspace.alias("train", "shop.w");
    workspace
        .set(&format!("{settings}\nselect.drop = ['{alias}', 'bank.a']\nshop.share_coefficients = true"));
    workspace.succeed(TRAIN).saying("learns the coefficients and effects");
    for (party, name) in [("shop", "w"), ("bank", "a")] {
        assert_eq!(column(&workspace, party, name, "reason"), "listed in `select.drop`");
    }
    let [bank, shop] =
        ["bank", "shop"].map(|party| workspace.rows(&format!("out/train/{party}/coefficients.csv")));
    let shared: Vec<_> = bank.iter().filter(|row| row["party"] == "shop").collect();
    assert!(shared.iter().map(|row| &row["effect"]).eq(shop.iter().map(|row| &row["effect"])));
    assert!(
        ["coefficients.csv", "report.html", "scores.csv"]
            .iter()
            .all(|file| !workspace.read(&format!("out/train/bank/{file}")).contains("pay_"))
    );

    for (settings, cause) in [
        ("select.drop = ['shop.f4']", "which is no column or alias here"),
        ("select.drop = ['a']", "as PARTY.COLUMN"),
        ("shop.special = { 'z*' = [1] }", "has no column `z*`"),
        ("bank.fill.a = 1\nprepare.encode = 'woe'", "`fill` would have no effect"),
        ("bank.reference.a = 1", "is numeric"),
        ("bank.baseline = 'y'", "names its label"),
        ("bank.test_from = { column = 'day', date = '3/4/2025' }", "this is a date"),
        (
            "bank.test_from = { column = 'day', date = '2020-01-01' }",
            "`test_from` holds out every common row",
        ),
    ] {
        workspace.set(settings);
        workspace.refuse(TRAIN, cause);
    }
}

#[test]
fn a_rare_label_leads_with_precision() {
    let workspace = visits(0.01, "");
    let summary = workspace.succeed(TRAIN).saying("avg. precision").stdout;
    let report = workspace.read("out/train/bank/report.html");
    assert!(!summary.contains("accuracy") && !report.contains("Accuracy"));
    assert!(report.find("Joint average precision").unwrap() < report.find("Joint AUC").unwrap());
    workspace.set("score.fallback = 'alone'");
    workspace.refuse("predict job.toml --simulate --model out/train", "train again with it");
}

#[test]
fn two_processes_compare_two_models_within_the_partners_limit() {
    let workspace = visits(1.0, "bank.test_column = 'flag'\nshop.max_scored_rows = 5400");
    workspace.deploy();
    both(&workspace, "train job.toml", 0, "done in");
    workspace.write("job.toml", &(workspace.read("job.toml") + "select.drop = ['bank.a']\n"));
    both(&workspace, "train job.toml --out weak", 0, "done in");
    let compare = "evaluate job.toml --model out/train --model weak";
    both(&workspace, compare, 0, "under the second model too");
    let other = &workspace.json("out/evaluate/bank/run.json")["metrics"]["other"];
    assert_eq!(other["auc"], workspace.json("weak/bank/run.json")["metrics"]["joint"]["auc"]);
    assert!(other["gain"]["low"].as_f64() > Some(0.0));
    assert!(
        workspace
            .rows("out/evaluate/bank/cutoffs.csv")
            .iter()
            .any(|row| row["model"] == "other" && number(row, "recall") > 0.9)
    );
    workspace.edit("job.toml", "5400", "5399");
    workspace.refuse(&format!("{compare} --simulate"), "max_scored_rows");
}

#[test]
fn sealed_trees_are_grown_again_without_each_of_three_partners() {
    let mut draws = Draws::new(800);
    let [a, u, v, w, x] = [(); 5].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + 3.0 * u[row]));
    let partner = |name: &str| {
        format!("parties.{name} = {{ role = 'features', private = {{ data = 'noise.csv', id = 'id' }} }}\n")
    };
    let trees = "model.kind = 'boost'\nmodel.trees = 6\nmodel.depth = 1\nmodel.bins = 4\nscore.partner_worth = true\n";
    let workspace = Workspace::with_tables(
        &[("y", &y), ("a", &a)],
        &[("u", &u), ("v", &v)],
        &(partner("post") + &partner("telco") + trees),
    );
    workspace.write_table("noise.csv", &[("w", &w), ("x", &x)]);
    workspace
        .succeed(TRAIN)
        .saying("shop brings a gain")
        .saying("telco brings no gain")
        .saying("(`partner_worth`)");
}

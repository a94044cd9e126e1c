//! Models for numbers, counts, costs, survival and several classes, with weights and standard errors.

use std::collections::BTreeMap;

use serde_json::json;

use crate::pages::follow;
use crate::serving::Client;
use crate::synthetic::{Draws, mean};
use crate::workspace::{Row, Workspace, number};

const TRAIN: &str = "train job.toml --simulate --force";
const PREDICT: &str = "predict job.toml --simulate --model out/train";
const MOTOR: [&str; 2] = [include_str!("../../data/insurer.csv"), include_str!("../../data/telematics.csv")];
const COHORT: [&str; 2] = [include_str!("../../data/hospital.csv"), include_str!("../../data/lab.csv")];
const EXACT: &str = "model.l2 = 0\nmodel.standard_errors = true\nsplit.test = 0\n";
const COUNTS: &str = "model.kind = 'poisson'\nbank.exposure = 'years'\nbank.drop = ['cost']\n";
const SURVIVAL: &str = "model.kind = 'survival'\nbank.time = 'days'\n";

/// The tables of one of the manual's examples, with this column as the label.
fn example(tables: [&str; 2], label: &str, settings: &str) -> Workspace {
    let workspace = Workspace::empty();
    for (name, table) in ["bank.csv", "shop.csv"].into_iter().zip(tables) {
        workspace.write(name, &format!("id,{}", table.split_once(',').unwrap().1));
    }
    workspace.edit("bank.csv", label, "y");
    workspace.set(settings);
    workspace
}

/// Rewrites each line of a file after its header, given its number and its cells.
fn rewrite(workspace: &Workspace, name: &str, more_columns: &str, line: impl Fn(usize, Vec<&str>) -> String) {
    let text = workspace.read(name);
    let (header, rows) = text.split_once('\n').unwrap();
    let rows: String =
        rows.lines().enumerate().map(|(row, text)| line(row, text.split(',').collect()) + "\n").collect();
    workspace.write(name, &format!("{header}{more_columns}\n{rows}"));
}

/// Moves the shop's last column to a third party.
fn with_third_party(workspace: &Workspace) {
    let table = workspace.read("shop.csv");
    let cut =
        |line: &str| format!("{},{}\n", line.split_once(',').unwrap().0, line.rsplit_once(',').unwrap().1);
    workspace.write("telco.csv", &table.lines().map(cut).collect::<String>());
    workspace.write(
        "shop.csv",
        &table.lines().map(|line| format!("{}\n", line.rsplit_once(',').unwrap().0)).collect::<String>(),
    );
    let entry = "parties.telco = { role = 'features', private = { data = 'telco.csv', id = 'id' } }\n";
    workspace.write("job.toml", &(workspace.read("job.toml") + entry));
}

#[track_caller]
fn assert_is_statsmodels(workspace: &Workspace, model: &str) {
    workspace.succeed(TRAIN);
    let term = |row: Row| {
        let name = row["feature"].split_once('.')?.1;
        Some((
            if row["level"].is_empty() { name.into() } else { format!("{name}={}", row["level"]) },
            row.clone(),
        ))
    };
    let tables = workspace
        .files("out/train")
        .into_iter()
        .map(|party| workspace.rows(&format!("out/train/{party}/coefficients.csv")));
    let ours: BTreeMap<String, Row> = tables.flatten().filter_map(term).collect();
    let all = csv::Reader::from_reader(include_str!("../fixtures/effects.csv").as_bytes())
        .into_deserialize::<Row>();
    let expected: Vec<_> = all.map(Result::unwrap).filter(|row| row["model"] == model).collect();
    assert_eq!(ours.len(), expected.len());
    for theirs in &expected {
        let (row, error) = (&ours[&theirs["term"]], number(theirs, "std_error"));
        let gap = |column| (number(row, column) - number(theirs, column)).abs();
        assert!(
            gap("effect") < 0.06 * error && gap("std_error") < 0.005 * error && gap("p_value") < 0.01,
            "{row:?} for {theirs:?}"
        );
        assert!(((number(row, "ci_high") - number(row, "ci_low")) / error - 3.92).abs() < 0.03);
    }
}

fn column(workspace: &Workspace, file: &str, name: &str) -> Vec<f64> {
    workspace.rows(file).iter().map(|row| number(row, name)).collect()
}

#[test]
fn the_manuals_examples_for_insurance_and_survival_run() {
    let workspace = Workspace::empty();
    follow(&workspace, "outcomes.md");
    for (party, chart, heading) in [
        ("claims/insurer", "lorenz-curve", "Rate ratio"),
        ("survival/hospital", "survival-by-thirds", "Hazard ratio"),
    ] {
        let record = workspace.json(&format!("out/{party}/run.json"));
        assert!(
            record["metrics"]["gain"]["low"].as_f64().unwrap() > 0.0 && record["warnings"] == json!([]),
            "{record}"
        );
        assert!(workspace.read(&format!("out/{party}/report.html")).contains(heading));
        assert!(workspace.path(&format!("out/{party}/chart-{chart}.svg")).exists());
    }
}

#[test]
fn counts_and_costs_with_exposure_are_statsmodels_for_two_parties_and_three() {
    assert_is_statsmodels(&example(MOTOR, "claims", &format!("{EXACT}{COUNTS}")), "poisson");
    let costs = example(
        MOTOR,
        "cost",
        &format!("{EXACT}model.kind = 'tweedie'\nbank.exposure = 'years'\nbank.drop = ['claims']"),
    );
    with_third_party(&costs);
    assert_is_statsmodels(&costs, "tweedie");
}

#[test]
fn survival_is_coxs_and_numbers_are_least_squares_or_gamma() {
    assert_is_statsmodels(&example(COHORT, "died", &format!("{EXACT}{SURVIVAL}")), "survival");
    let workspace = example(COHORT, "days", &format!("{EXACT}model.kind = 'linear'\nbank.drop = ['died']"));
    assert_is_statsmodels(&workspace, "linear");
    workspace.edit("job.toml", "'linear'", "'tweedie'\nmodel.power = 2");
    rewrite(&workspace, "bank.csv", "", |_, cells| {
        format!("{},{},0", cells[..4].join(","), cells[4].parse::<u32>().unwrap() + 1)
    });
    assert_is_statsmodels(&workspace, "gamma");
}

#[test]
fn a_weight_counts_as_so_many_rows() {
    for (kind, label, other) in [("linear", "days", "died"), ("logistic", "died", "days")] {
        let workspace = example(
            COHORT,
            label,
            &format!("{EXACT}model.kind = '{kind}'\nbank.weight = 'w'\nbank.drop = ['{other}']"),
        );
        rewrite(&workspace, "bank.csv", ",w", |row, cells| format!("{},{}", cells.join(","), row % 3 + 1));
        assert_is_statsmodels(&workspace, &format!("weighted {kind}"));
    }
}

#[test]
fn parts_that_cancel_and_outcomes_of_any_size_give_the_same_predictions() {
    let mut draws = Draws::new(600);
    let [a, u, v, noise] = [(); 4].map(|()| draws.normal());
    let (near, y) = (
        draws.column(|row| a[row] + u[row] / 200.0),
        draws.column(|row| (0.7 * u[row] + 0.3 * noise[row]).exp()),
    );
    for kind in ["linear", "poisson"] {
        let predictions = |factor: f64, shop: &[f64]| {
            let settings =
                format!("model.kind = '{kind}'\nmodel.l2 = 0\nsplit.test = 0\nshop.score_step = 0");
            let y = draws.column(|row| factor * y[row]);
            let workspace =
                Workspace::with_tables(&[("y", &y), ("a", &a)], &[("u", shop), ("v", &v)], &settings);
            workspace.succeed(TRAIN);
            workspace.predictions().into_iter().map(move |prediction| prediction / factor)
        };
        // Both tables span the same columns, and in the second the parties' parts are over a hundred.
        let plain: Vec<_> = predictions(1.0, &u).collect();
        for other in [predictions(1e9, &near), predictions(1e-9, &u)] {
            assert!(other.zip(&plain).all(|(other, plain)| (other - plain).abs() < 0.003), "{kind}");
        }
    }
}

#[test]
fn a_prediction_follows_the_exposure_in_predict_evaluate_drift_and_serve() {
    let workspace = example(MOTOR, "claims", &format!("{COUNTS}score.fallback = 'alone'"));
    workspace.edit("shop.csv", "\n7,", "\nnobody,");
    workspace.succeed(TRAIN).saying("whole book");
    let held_out = ["prediction", "label"].map(|name| column(&workspace, "out/train/bank/scores.csv", name));
    let half = |(mean, &count): (&f64, &f64)| {
        mean - count + if count > 0.0 { count * (count / mean).ln() } else { 0.0 }
    };
    let deviance = 2.0 * mean(held_out[0].iter().zip(&held_out[1]).map(half));
    assert!(
        (workspace.json("out/train/bank/run.json")["metrics"]["whole_book"]["joint"]["deviance"]
            .as_f64()
            .unwrap()
            - deviance)
            .abs()
            < 1e-9
    );
    workspace
        .succeed("evaluate job.toml --simulate --model out/train --model out/train")
        .saying("no gain: deviance lower by 0.0000");
    workspace.succeed("drift job.toml --simulate --model out/train --fail-above 0.1");

    let (predictions, years) = (workspace.predictions(), column(&workspace, "bank.csv", "years"));
    let service = workspace
        .start("serve job.toml --simulate --model out/train --listen 127.0.0.1:0")
        .until("ready to score");
    let ask = |id: usize, years: f64| {
        Client::of(&service)
            .post("/v1/score", json!({ "id": id.to_string(), "features": { "years": years } }))
    };
    for id in [3, 7] {
        assert!(
            (ask(id, 2.0 * years[id]).1["prediction"].as_f64().unwrap() / predictions[id] - 2.0).abs() < 1e-9
        );
    }
    assert_eq!(ask(3, 0.0).0, 422);
    rewrite(&workspace, "bank.csv", "", |row, cells| {
        [&cells[..4], &[if row == 2 { "" } else { "1" }], &cells[5..]].concat().join(",")
    });
    workspace.refuse(PREDICT, "line 4, column `years`: the cell is empty, and an exposure must be above 0");
}

#[test]
fn several_classes_have_their_names_in_scores_and_replies_and_only_numbers_at_a_partner() {
    let workspace = example(COHORT, "stage", "model.kind = 'one-vs-rest'\nsplit.test = 0.5");
    workspace
        .write("bank.csv", &workspace.read("bank.csv").replace(",III,", ",=3,").replacen(",II,", ", ii,", 9));
    workspace.succeed(TRAIN);
    let (scores, record) =
        (workspace.rows("out/train/bank/scores.csv"), workspace.json("out/train/bank/run.json"));
    assert_eq!(record["metrics"]["classes"], json!(["=3", "I", "II"]));
    let total = |row: &Row| {
        ["=3", "I", "II"].map(|class| number(row, &format!("probability_{class}"))).iter().sum::<f64>()
    };
    assert!(scores.iter().all(|row| (total(row) - 1.0).abs() < 1e-12));
    let mistaken = scores.iter().filter(|row| row["label"] == "'=3" && row["class"] == "I").count();
    assert!(mistaken > 0 && record["metrics"]["joint"]["confusion"][0][1] == json!(mistaken));
    assert_eq!(workspace.rows("out/train/shop/coefficients.csv")[3]["class"], "class 2");
    assert!(!workspace.read("out/train/shop/model.json").contains("=3"));

    let service = workspace
        .start("serve job.toml --simulate --model out/train --listen 127.0.0.1:0")
        .until("ready to score");
    let reply = Client::of(&service).score(&scores[0]["id"]).1;
    assert_eq!(reply["probabilities"]["II"], json!(number(&scores[0], "probability_II")));
    workspace.edit("bank.csv", ",I,", ",IV,");
    workspace.refuse("evaluate job.toml --simulate --model out/train", "`IV` is none of the model's classes");
}

#[test]
fn sealed_trees_fit_each_objective_as_open_ones_do_and_report_the_same_validation_loss() {
    for (objective, figure) in
        [("linear", "rmse"), ("poisson", "deviance"), ("tweedie", "deviance"), ("logistic", "log_loss")]
    {
        let mut draws = Draws::new(700);
        let [a, u, v, noise] = [(); 4].map(|()| draws.normal());
        let amount = |row: usize| 900.0 * (0.5 * a[row] + 0.8 * u[row] + 0.3 * noise[row]).exp();
        let y = draws
            .column(|row| if objective == "logistic" { f64::from(amount(row) > 900.0) } else { amount(row) });
        let weights = draws.column(|row| if a[row] > 0.0 { 7.5 } else { 0.5 });
        let [sealed, open] = ["sealed", "secureboost"].map(|protocol| {
let trees = "model.kind = 'boost'\nmodel.trees = 5\nmodel.depth = 2\nmodel.bins = 6\nmodel.early_stopping = 5\nmodel.validation = 0.4\nbank.weight = 'w'";
let settings = format!("{trees}\nmodel.objective = '{objective}'\nmodel.protocol = '{protocol}'");
let workspace = Workspace::with_tables(&[("y", &y), ("a", &a), ("w", &weights)], &[("u", &u), ("v", &v)], &settings);
workspace.succeed(TRAIN);
let record = workspace.json("out/train/bank/run.json");
[&record["metrics"]["joint"][figure], &record["training"]["validation_loss"][1]].map(|value| value.as_f64().unwrap())
});
        assert!(
            sealed.iter().zip(open).all(|(sealed, open)| (sealed / open - 1.0).abs() < 0.06),
            "{objective}: {sealed:?} for {open:?}"
        );
    }
}

#[test]
fn a_fit_that_was_cut_short_resumes_to_the_same_model() {
    let workspace = example(COHORT, "died", &format!("{EXACT}{SURVIVAL}"));
    workspace.deploy();

    let run = |status| {
        let shop = workspace.start("train job.toml --as shop");
        workspace.start("train job.toml --as bank").finish();
        shop.finish().with_status(status)
    };
    // Albumin alone gives the shop's part, so it refuses to go on once the fit is over.
    workspace.write("job.toml", &(workspace.read("job.toml") + "parties.shop.private.drop = ['crp']\n"));
    run(2).saying("spells out `albumin`");
    workspace.write(
        "job.toml",
        &(workspace.read("job.toml") + "parties.shop.private.accept = ['columns-from-scores']\n"),
    );
    run(0).saying("resumes after alignment and");
    let albumin = &workspace.rows("out/train/shop/coefficients.csv")[0];
    assert!(number(albumin, "ci_low") < -0.08 && -0.08 < number(albumin, "ci_high"), "{albumin:?}");
}

#[test]
fn what_has_no_meaning_for_a_kind_is_an_error_that_says_so() {
    let workspace = example(MOTOR, "claims", "");
    for (settings, cause) in [
        (
            "prepare.encode = 'woe'",
            "encode = \"woe\" cannot go with kind = \"poisson\": WOE compares two classes",
        ),
        ("select.min_iv = 0.1", "they rank columns by IV"),
        ("privacy.label_epsilon = 1", "label privacy covers only labels of yes or no"),
        ("score.bands = [0.5]", "cuts in one probability"),
        ("model.protocol = 'open'", "needs protocol = \"sealed\""),
        ("model.power = 1.2", "`power` is a setting of Tweedie's loss"),
        ("model.objective = 'linear'", "needs kind = \"boost\""),
        ("bank.time = 'age'", "`time` cannot go with kind = \"poisson\""),
        ("bank.positive = 1", "`positive` cannot go with"),
    ] {
        workspace.set(&format!("{COUNTS}{settings}"));
        workspace.refuse(TRAIN, cause);
    }
    workspace.set(COUNTS);
    workspace.refuse("features job.toml --simulate", "WOE and IV compare two classes");
    workspace.refuse("sweep job.toml", "only labels of yes or no");
    workspace.set("model.kind = 'linear'\nbank.exposure = 'years'");
    workspace.refuse(TRAIN, "`exposure` cannot go with");
}

#[test]
fn a_negative_count_a_zero_exposure_and_a_missing_time_are_refused_with_their_line() {
    for (settings, line, cause) in [
        (
            "model.kind = 'poisson'",
            "2,-1,1",
            "line 3, column `y`: the cell is `-1`, and a count cannot be negative",
        ),
        ("model.kind = 'linear'", "2,many,1", "line 3, column `y`: `many` is not a number"),
        (
            "model.kind = 'tweedie'\nbank.exposure = 'x'",
            "2,1,0",
            "line 3, column `x`: the cell is `0`, and an exposure must be above 0",
        ),
        (
            "model.kind = 'survival'\nbank.time = 'x'",
            "2,1,",
            "line 3, column `x`: the cell is empty, and every row needs a time",
        ),
        (
            "bank.weight = 'x'",
            "2,1,-2",
            "line 3, column `x`: the cell is `-2`, and a weight must be 0 or more",
        ),
        ("model.kind = 'survival'", "2,1,1", "needs `time`"),
        ("bank.weight = 'x'\nprivacy.label_epsilon = 1", "2,1,1", "`weight` cannot go with `label_epsilon`"),
    ] {
        let workspace = example(MOTOR, "claims", settings);
        workspace.write("bank.csv", &format!("id,y,x\n1,0,1\n{line}\n"));
        workspace.refuse(TRAIN, cause);
    }
}

#[test]
fn labels_that_are_nearly_all_zero_or_have_one_outlier_are_guarded_and_the_audit_solves_for_them() {
    let mut draws = Draws::new(400);
    let columns: Vec<_> = (0..30).map(|index| (format!("u{index}"), draws.normal())).collect();
    let amounts = draws.uniform();
    let audit = |y: &[f64], width: usize| {
        let shop: Vec<_> = columns[..width].iter().map(|(name, values)| (&**name, &values[..])).collect();
        let workspace = Workspace::with_tables(&[("y", y)], &shop, "model.kind = 'linear'\nsplit.test = 0");
        let is_refused = workspace.succeed("audit job.toml").stderr.contains("labels-from-sums");
        (is_refused, number(&workspace.rows("out/audit/bank/audit.csv")[0], "found"))
    };
    let (is_refused, found) =
        audit(&draws.column(|row| if row % 100 == 0 { 1.0 + amounts[row] } else { 0.0 }), 30);
    assert!(is_refused && found > 0.9, "{found}");
    let (is_refused, found) = audit(&draws.column(|row| if row == 0 { 50.0 } else { amounts[row] }), 10);
    // Ten sums over 400 ordinary rows explain a fortieth.
    assert!(is_refused && found > 0.075, "{found}");
    let (is_refused, found) = audit(&amounts, 10);
    assert!(!is_refused && found < 0.06, "{found}");
}

#[test]
fn weights_that_follow_the_labels_or_single_out_a_row_are_guarded() {
    let mut draws = Draws::new(1500);
    let columns: Vec<_> = (0..20).map(|index| (format!("u{index}"), draws.normal())).collect();
    let (a, noise, spread) = (draws.normal(), draws.normal(), draws.uniform());
    let y = draws.column(|row| f64::from(a[row] + columns[0].1[row] + noise[row] > 1.5));
    let shop: Vec<_> = columns.iter().map(|(name, values)| (&**name, &values[..])).collect();
    let warnings = |weights: &[f64], settings: &str| {
        let workspace = Workspace::with_tables(
            &[("y", &y), ("a", &a), ("w", weights)],
            &shop,
            &format!("bank.weight = 'w'\nsplit.test = 0\n{settings}"),
        );
        workspace.succeed(TRAIN);
        workspace.json("out/train/bank/run.json")["warnings"].to_string()
    };
    let heavy = y.iter().position(|&label| label > 0.0).unwrap();
    let by_class = draws.column(|row| 2.0 - y[row]);
    assert!(warnings(&by_class, "").contains("labels-from-sums"));
    assert!(
        warnings(&by_class, "bank.drop = ['a']\nbank.accept = ['labels-from-sums']")
            .contains("columns-from-sums")
    );
    assert!(warnings(&by_class, "model.standard_errors = true").contains("230 exact sums"));
    assert!(
        warnings(&draws.column(|row| if row == heavy { 25.0 } else { 1.0 }), "")
            .contains("would point at its row")
    );
    let ordinary = draws.column(|row| 1.0 + spread[row]);
    assert!(!warnings(&ordinary, "").contains("labels-from-sums"));
    // The weights are then all that the label party has to be found.
    assert!(
        warnings(&ordinary, "bank.drop = ['a']\nmodel.standard_errors = true").contains("columns-from-sums")
    );
}

//! Fits that are right or are an error, and the figures that say what they are worth.

use crate::deployment::both;
use crate::features::of;
use crate::synthetic::{Draws, pooled, sigmoid};
use crate::workspace::{Workspace, number};

const TRAIN: &str = "train job.toml --simulate --force";
/// Trains on every row, and scores them all but exactly.
const EXACT: &str = "split.test = 0\nshop.score_step = 0";

fn pair(y: &[f64], own: &[f64], partner: &[f64], settings: &str) -> Workspace {
    Workspace::with_tables(&[("y", y), ("own", own)], &[("x", partner)], settings)
}

fn largest_gap(ours: &[f64], pooled: &[f64], gap: impl Fn(f64, f64) -> f64) -> f64 {
    ours.iter().zip(pooled).map(|(&ours, &pooled)| gap(ours, pooled).abs()).fold(0.0, f64::max)
}

/// Income at the bank and debt at the shop, both with long tails, and log odds that follow their ratio.
fn income_and_debt(rows: usize, spread: f64) -> [Vec<f64>; 3] {
    let mut draws = Draws::new(rows);
    let (a, b) = (draws.normal(), draws.normal());
    let income = draws.column(|row| (spread * a[row]).exp());
    let debt = draws.column(|row| income[row] * (b[row] / 2.0).exp());
    [draws.labels(|row| sigmoid(3.0 * b[row])), income, debt]
}

#[test]
fn with_a_rare_class_every_probability_is_within_two_percent_of_the_pooled_one() {
    let mut draws = Draws::new(15_000);
    let (a, b) = (draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(0.3 * a[row] + 0.3 * b[row] - 7.4));
    assert!((5.0..15.0).contains(&y.iter().sum()));
    let workspace = pair(&y, &a, &b, EXACT);
    workspace.succeed(TRAIN).saying("converged");
    let gap =
        largest_gap(&workspace.predictions(), &pooled(&[&a, &b], &y), |ours, pooled| ours / pooled - 1.0);
    assert!(gap < 0.02, "{gap}");

    // The rare class is now the negative one, and rows with equal flags all round alike.
    let [a, b] = [a, b].map(|values| draws.column(|row| f64::from(values[row] > 0.0)));
    let y = draws.column(|row| 1.0 - y[row]);
    let workspace = pair(&y, &a, &b, EXACT);
    workspace.succeed(TRAIN);
    let relative = |ours: f64, pooled: f64| (ours - pooled) / (1.0 - pooled);
    let gap = largest_gap(&workspace.predictions(), &pooled(&[&a, &b], &y), relative);
    assert!(gap < 0.02, "{gap}");
}

#[test]
fn long_tails_that_offset_each_other_give_the_pooled_model() {
    let [y, income, debt] = income_and_debt(4000, 1.5);
    let expected = pooled(&[&income, &debt], &y);
    for protocol in ["sealed", "encrypted-residuals"] {
        let workspace = pair(&y, &income, &debt, &format!("{EXACT}\nmodel.protocol = '{protocol}'"));
        workspace.succeed(TRAIN).saying("converged");
        let gap = largest_gap(&workspace.predictions(), &expected, |ours, pooled| ours - pooled);
        assert!(gap < 0.005, "{protocol}: {gap}");
        // Both parties' parts are far beyond the series.
        for (party, column) in [("bank", &income), ("shop", &debt)] {
            let term = &workspace.rows(&format!("out/train/{party}/coefficients.csv"))[0];
            let largest = column.iter().copied().fold(0.0, f64::max) / number(term, "scale");
            assert!(number(term, "coefficient").abs() * largest > 100.0);
        }
    }
}

#[test]
fn parts_in_the_thousands_are_sealed_exactly_and_stop_a_protocol_that_would_clip_them() {
    let [y, mut income, mut debt] = income_and_debt(1000, 0.3);
    // A tail, since a lone extreme would be clipped as a stray value.
    (0..10).for_each(|row| [income[row], debt[row]] = [f64::from(1024 >> row); 2]);
    let settings = format!("{EXACT}\nmodel.l2 = 1e-8\nshop.accept = ['columns-from-scores']");
    let predictions = |protocol: &str| {
        let workspace = pair(&y, &income, &debt, &format!("{settings}\nmodel.protocol = '{protocol}'"));
        workspace.succeed(TRAIN).saying("converged");
        workspace.predictions()
    };
    let gap = largest_gap(&predictions("sealed"), &predictions("open"), |sealed, open| sealed - open);
    assert!(gap < 0.01, "{gap}");

    let textbook = "model.protocol = 'encrypted-residuals'\nmodel.precision_bits = 16";
    let workspace = pair(&y, &income, &debt, &format!("{settings}\n{textbook}"));
    workspace.deploy();
    both(&workspace, "train job.toml", 2, "±63 and would be clipped");
    assert!(!workspace.path("out/train/bank/model.json").exists());
}

#[test]
fn a_cross_whose_weight_is_in_the_hundreds_ranks_every_row_right() {
    let mut draws = Draws::new(300);
    let (a, b) = (draws.normal(), draws.normal());
    let y = draws.column(|row| f64::from(a[row] * b[row] > 0.0));
    let workspace =
        pair(&y, &a, &b, &format!("{EXACT}\nprepare.crosses = [['bank.own', 'shop.x']]\nmodel.l2 = 1e-7"));
    workspace.succeed(TRAIN).saying("converged");
    let wrong =
        workspace.predictions().into_iter().zip(&y).filter(|&(ours, y)| (ours - y).abs() > 0.5).count();
    assert!(wrong <= 3, "{wrong}");
}

#[test]
fn a_woe_column_of_the_wrong_sign_is_dropped_at_either_party_unless_it_is_kept() {
    let mut draws = Draws::new(3000);
    let [a, b, c] = [(); 3].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(1.5 * a[row] - 0.8 * b[row] + c[row]));
    // By itself this rises with the risk, but beside `a` it stands for `b`, which lowers it.
    let mixed = draws.column(|row| a[row] + b[row]);
    let woe = format!("{EXACT}\nprepare.encode = 'woe'\nshop.share_names = true");
    let without = Workspace::with_tables(&[("y", &y), ("a", &a)], &[("c", &c)], &woe);
    without.succeed(TRAIN);
    let expected = without.predictions();

    for owner in ["bank", "shop"] {
        let (mut bank, mut shop) = (vec![("y", &y[..]), ("a", &a)], vec![("c", &c[..])]);
        if owner == "bank" { &mut bank } else { &mut shop }.insert(0, ("mixed", &mixed));
        let (workspace, name) = (Workspace::with_tables(&bank, &shop, &woe), format!("{owner}.mixed"));
        workspace.succeed(TRAIN).saying("fitted again without it");
        for party in ["bank", owner] {
            let features = workspace.rows(&format!("out/train/{party}/features.csv"));
            assert_eq!(of(&features, &name)[0]["reason"], "coefficient of the wrong sign");
        }
        assert!(largest_gap(&workspace.predictions(), &expected, |ours, theirs| ours - theirs) < 1e-9);

        workspace.set(&format!("{woe}\n{owner}.keep = ['mixed']"));
        workspace.succeed(TRAIN).saying("it stays because it is in `keep`");
        let coefficients = workspace.rows(&format!("out/train/{owner}/coefficients.csv"));
        assert!(number(of(&coefficients, &name)[0], "coefficient") < 0.0);
    }
}

#[test]
fn an_arbiter_stays_for_the_fit_that_follows_a_wrong_sign() {
    let mut draws = Draws::new(400);
    let [a, b] = [(); 2].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(3.0 * a[row] - 1.5 * b[row]));
    let settings = "prepare.encode = 'woe'\nparties.notary.role = 'arbiter'\nmodel.key_bits = 1024\nmodel.protocol = 'encrypted-residuals'";
    let workspace = pair(&y, &draws.column(|row| a[row] + b[row]), &a, settings);
    workspace.edit("job.toml", "'plain'", "'paillier'");
    workspace.succeed(TRAIN).saying("`own` has the wrong sign, so the model is fitted again");
}

#[test]
fn without_a_penalty_collinear_columns_are_named() {
    let mut draws = Draws::new(500);
    let [a, b, c] = [(); 3].map(|()| draws.normal());
    let (y, combined) = (draws.labels(|row| sigmoid(a[row])), draws.column(|row| a[row] + 2.0 * b[row]));
    let shop = [("a", &a[..]), ("c", &c), ("b", &b), ("combined", &combined)];
    let workspace = Workspace::with_tables(&[("y", &y)], &shop, "model.l2 = 0");
    workspace.deploy();
    let [bank, shop] = ["bank", "shop"].map(|party| workspace.start(&format!("train job.toml --as {party}")));
    shop.finish().with_status(2).saying("`combined` is collinear with `a`, `b`, so");
    assert!(!bank.finish().with_status(2).saying("another party has found").stderr.contains("combined"));

    let settings = "model.l2 = 0\nshop.share_names = true\nselect.max_correlation = 0.95";
    let workspace =
        Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b), ("combined", &combined)], settings);
    workspace.refuse(TRAIN, "`shop.combined` is collinear with `bank.a`, `shop.b`");
    workspace.set("");
    workspace.succeed(TRAIN);
}

#[test]
fn without_a_penalty_labels_that_are_separated_are_an_error_and_a_strong_flag_is_not() {
    let mut draws = Draws::new(1000);
    let (a, b, flag) = (draws.normal(), draws.normal(), draws.column(|row| f64::from(row < 100)));
    let split = draws.column(|row| f64::from(a[row] + b[row] > 0.0));
    let never = draws.labels(|row| (1.0 - flag[row]) * sigmoid(a[row]));
    let mostly = draws.column(|row| f64::from((1..110).contains(&row)));
    for protocol in ["sealed", "encrypted-residuals"] {
        let settings = format!("{EXACT}\nmodel.l2 = 0\nmodel.protocol = '{protocol}'");
        pair(&split, &a, &b, &settings).refuse(TRAIN, "separate").saying("`l2`");
        pair(&never, &flag, &a, &settings).refuse(TRAIN, "a value of `own` separates the labels");
        let workspace = Workspace::with_tables(&[("y", &mostly)], &[("flag", &flag)], &settings);
        workspace.succeed(TRAIN);
        let scores = workspace.predictions();
        assert!((scores[0] - 0.99).abs() < 0.003 && (scores[999] - 10.0 / 900.0).abs() < 0.002, "{protocol}");
    }
}

#[test]
fn a_fit_that_has_not_converged_is_saved_only_under_the_users_own_max_passes() {
    // The shop's columns are the bank's but for differences of many sizes, and the label follows those.
    let (mut draws, names) = (Draws::new(600), (0..24).map(|index| format!("x{index}")).collect::<Vec<_>>());
    let [own, differences] = [(); 2].map(|()| names.iter().map(|_| draws.normal()).collect::<Vec<_>>());
    let near = |index: usize| {
        draws.column(|row| own[index][row] + 0.3 * 0.8f64.powi(index as i32) * differences[index][row])
    };
    let near: Vec<_> = (0..names.len()).map(near).collect();
    let y = draws.labels(|row| sigmoid(differences.iter().map(|column| column[row]).sum::<f64>() / 3.0));
    let [mut bank, shop] = [&own, &near].map(|columns| {
        names.iter().zip(columns).map(|(name, column)| (&name[..], &column[..])).collect::<Vec<_>>()
    });
    bank.push(("y", &y));
    let settings = "model.l2 = 1e-9\nmodel.protocol = 'encrypted-residuals'";
    let workspace = Workspace::with_tables(&bank, &shop, settings);
    workspace.refuse(TRAIN, "has not converged after 100 passes");
    assert_eq!(workspace.files("out/train/bank"), ["checkpoint"]);

    workspace.set(&format!("{settings}\nmodel.max_passes = 2000"));
    workspace.succeed(TRAIN).saying("100 steps").saying("converged after pass");
    workspace.set(&format!("{settings}\nmodel.max_passes = 100"));
    workspace.succeed(TRAIN).saying("before it converged");
    assert_eq!(workspace.json("out/train/bank/run.json")["training"]["converged"], false);
}

#[test]
fn a_model_without_any_partners_column_is_an_error() {
    let mut draws = Draws::new(2000);
    let (a, noise) = (draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(2.0 * a[row]));
    for kind in ["logistic", "boost"] {
        let workspace = pair(&y, &a, &noise, &format!("model.kind = '{kind}'\nselect.min_iv = 0.2"));
        workspace.refuse(TRAIN, "selection leaves no partner with a column");
        workspace.succeed("features job.toml --simulate").saying("1 kept of 2");
    }
    // The shop's column varies only in rows that the bank lacks.
    let constant: Vec<_> = (0..2100).map(|row| f64::from(row.max(1999))).collect();
    pair(&y, &a, &constant, "").refuse(TRAIN, "shop.csv has no usable column");
}

#[test]
fn every_batch_counts_as_a_round() {
    let mut draws = Draws::new(400);
    let (a, b, y) = (draws.normal(), draws.normal(), draws.labels(|_| 0.5));
    for (protocol, trips) in [("noisy-residuals", 1), ("open", 1), ("encrypted-residuals", 2)] {
        let rounds = |batch_size: usize| {
            let sgd = format!("model.optimizer = 'sgd'\nmodel.epochs = 2\nmodel.batch_size = {batch_size}");
            let workspace = pair(&y, &a, &b, &format!("{EXACT}\n{sgd}\nmodel.protocol = '{protocol}'"));
            workspace.succeed(TRAIN);
            ["bank", "shop"].map(|party| {
                workspace.json(&format!("out/train/{party}/run.json"))["rounds"].as_u64().unwrap()
            })
        };
        // Two epochs have 100 batches of 8, or 20 of 40.
        let (small, large) = (rounds(8), rounds(40));
        assert_eq!([small[0] - large[0], small[1] - large[1]], [80 * trips; 2], "{protocol}");
    }
}

#[test]
fn a_sweep_marks_a_point_that_cannot_be_fitted_and_goes_on() {
    let mut draws = Draws::new(500);
    let a = draws.normal();
    let y = draws.labels(|row| sigmoid(2.0 * a[row]));
    let workspace = Workspace::with_tables(&[("y", &y)], &[("a", &a), ("copy", &a)], "");
    workspace.succeed("sweep job.toml --simulate --epsilon 2 --l2 0,0.01 --repeats 2").saying("not fitted");
    let points = workspace.rows("out/sweep/bank/sweep.csv");
    assert_eq!(points.len(), 4);
    for point in &points[..2] {
        assert!(point["auc"].is_empty() && point["problem"].contains("collinear"), "{point:?}");
    }
    assert!(points[2..].iter().all(|point| number(point, "auc") > 0.8 && point["problem"].is_empty()));
    assert!(workspace.read("out/sweep/bank/report.html").contains("not fitted"));
}

#[test]
fn random_columns_show_no_gain_and_a_useful_one_does() {
    let mut draws = Draws::new(1500);
    let [own, useful, a, b, c] = [(); 5].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(0.5 * own[row] + 1.5 * useful[row] - 3.5));
    let held_out = draws.column(|row| f64::from(row % 10 >= 7));
    let bank = [("y", &y[..]), ("own", &own), ("held_out", &held_out)];
    let positives = (0..y.len()).filter(|&row| y[row] * held_out[row] == 1.0).count();
    for (shop, verdict) in
        [(&[("a", &a[..]), ("b", &b), ("c", &c)][..], "no gain"), (&[("x", &useful)], "a gain")]
    {
        let workspace = Workspace::with_tables(&bank, shop, "bank.test_column = 'held_out'");
        workspace
            .succeed(TRAIN)
            .saying(&format!("{verdict}: AUC"))
            .saying(&format!("on {positives} positives"));
        assert!(workspace.read("out/train/bank/report.html").contains(&format!("shows {verdict}")));
        let metrics = &workspace.json("out/train/bank/run.json")["metrics"];
        let [auc, low, high] = ["auc", "low", "high"].map(|key| metrics["gain"][key].as_f64().unwrap());
        let [joint, alone] = ["joint", "alone"].map(|model| metrics[model]["auc"].as_f64().unwrap());
        assert!((auc - (joint - alone)).abs() < 1e-12 && low < auc && auc < high);
        assert_eq!(low > 0.0, verdict == "a gain");
    }
}

#[test]
fn a_partners_copy_of_the_label_is_an_error_unless_it_is_kept() {
    let mut draws = Draws::new(1000);
    let (a, b, y) = (draws.normal(), draws.normal(), draws.labels(|_| 0.2));
    let (opposite, nearly) = (draws.column(|row| 1.0 - y[row]), draws.column(|row| y[row.max(20)]));
    for settings in ["", "prepare.encode = 'woe'"] {
        let workspace =
            Workspace::with_tables(&[("y", &y), ("a", &a)], &[("b", &b), ("paid", &opposite)], settings);
        workspace.refuse(TRAIN, "shop: `paid` spells out the label");
        workspace.set(&format!("{settings}\nshop.keep = ['paid']"));
        workspace.succeed(TRAIN);
    }
    pair(&y, &a, &nearly, "").succeed(TRAIN);
}

#[test]
fn a_rare_class_that_the_flips_would_hide_is_refused_before_any_budget_is_spent() {
    let mut draws = Draws::new(2000);
    let (a, b, y) = (draws.normal(), draws.normal(), draws.column(|row| f64::from(row < 4)));
    let workspace = pair(&y, &a, &b, "privacy.label_epsilon = 0.5");
    workspace.refuse(TRAIN, "the rarer class does not show among the flipped labels");
    assert!(!workspace.path("bank.rehearsal.ledger").exists());
    workspace.succeed("sweep job.toml --epsilon 0.1 --repeats 1").saying("leaves nothing to learn");
}

#[test]
fn a_scorecard_whose_points_would_stand_for_flipped_labels_is_refused() {
    let workspace =
        Workspace::new("[prepare]\nencode = 'woe'\n[privacy]\nlabel_epsilon = 2\ncorrection = 'calibrate'");
    workspace.refuse(TRAIN, "the odds of the flipped label");
}

#[test]
fn an_evaluation_without_a_column_of_the_label_partys_own_model_is_refused() {
    let mut draws = Draws::new(1000);
    let (a, b, weak) = (draws.normal(), draws.normal(), draws.normal());
    let y = draws.labels(|row| sigmoid(a[row] + 2.0 * b[row] + 0.3 * weak[row]));
    let workspace =
        Workspace::with_tables(&[("y", &y), ("own", &a), ("weak", &weak)], &[("x", &b)], "select.top = 2");
    workspace.succeed(TRAIN);
    workspace.write_table("bank.csv", &[("y", &y[..]), ("own", &a)]);
    workspace.refuse("evaluate job.toml --simulate --model out/train", "lacks `weak`");
}

#[test]
fn a_column_whose_unit_has_shrunk_is_refused_and_a_negative_code_is_in_doubt() {
    let mut draws = Draws::new(500);
    let (uniform, other) = (draws.uniform(), draws.normal());
    let percent = draws.column(|row| 80.0 * uniform[row]);
    let workspace = pair(&draws.labels(|row| uniform[row]), &percent, &other, "");
    workspace.succeed(TRAIN);
    let predict = "predict job.toml --simulate --model out/train";
    workspace.write_table("bank.csv", &[("own", &draws.column(|row| percent[row] / 100.0)[..])]);
    workspace.refuse(predict, "`own` is under a tenth of its usual size in training in 500 of 500 rows");

    workspace.write_table(
        "bank.csv",
        &[("own", &draws.column(|row| if row < 50 { -1.0 } else { percent[row] })[..])],
    );
    workspace.succeed(predict);
    let rows = workspace.rows("out/predict/bank/scores.csv");
    assert_eq!(rows.iter().filter(|row| row["warning"].contains("`own`")).count(), 50);
}

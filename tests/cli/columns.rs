//! What training makes of the columns that people really have.

use crate::synthetic::{Draws, mean, sigmoid};
use crate::workspace::{Workspace, number};

pub const TRAIN: &str = "train job.toml --simulate --force";

/// A job in which the shop's one column, `v`, sets the log odds, and the bank's column is noise.
pub fn with_column(
    draws: &mut Draws,
    cells: &[String],
    log_odds: impl Fn(usize) -> f64,
    settings: &str,
) -> Workspace {
    let (labels, noise) = (draws.labels(|row| sigmoid(log_odds(row))), draws.normal());
    Workspace::with_tables(&[("y", &labels), ("noise", &noise)], &[("v", cells)], settings)
}

pub fn auc(workspace: &Workspace, model: &str) -> f64 {
    workspace.json("out/train/bank/run.json")["metrics"][model]["auc"].as_f64().unwrap()
}

/// The levels that have a coefficient at the shop, sorted. A number has an empty one.
fn levels(workspace: &Workspace) -> Vec<String> {
    let mut levels: Vec<_> =
        workspace.rows("out/train/shop/coefficients.csv").iter().map(|row| row["level"].clone()).collect();
    levels.sort();
    levels
}

/// Trains on a column that repeats these cells, and returns its levels.
fn levels_of(cells: &[&str], settings: &str) -> Vec<String> {
    let mut draws = Draws::new(600);
    let cells = draws.column(|row| cells[row % cells.len()].to_owned());
    let workspace = with_column(&mut draws, &cells, |row| (row % 3) as f64 - 1.0, settings);
    workspace.succeed(TRAIN);
    levels(&workspace)
}

#[test]
fn markers_among_numbers_are_missing_however_many_they_are() {
    let mut draws = Draws::new(600);
    let (x, is_missing) = (draws.normal(), |row: usize| row % 5 < 3);
    let column =
        |marker: &str| draws.column(|row| if is_missing(row) { marker.into() } else { x[row].to_string() });
    let markers = ["", "\\N", "None", "?", ".", "-", "<NA>", "-999.000", "unknown"].map(column);
    let workspace = with_column(&mut draws, &markers[0], |row| 2.0 * x[row], "shop.missing = [-999]");
    workspace.succeed(TRAIN);
    let clean = workspace.read("out/train/bank/scores.csv");
    for cells in &markers[1..8] {
        workspace.write_table("shop.csv", &[("v", cells)]);
        workspace.succeed(TRAIN);
        assert!(workspace.read("out/train/bank/scores.csv") == clean, "{}", cells[0]);
    }
    workspace.write_table("shop.csv", &[("v", &markers[8])]);
    workspace.refuse(TRAIN, "line 2, column `v`: `unknown` is not a number").saying("`missing`");
}

#[test]
fn na_beside_blanks_is_a_level_and_by_itself_is_missing() {
    assert_eq!(levels_of(&["NA", "", "EU"], ""), ["(missing)", "EU", "NA"]);
    assert_eq!(levels_of(&["NA", "AS", "EU"], ""), ["(missing)", "AS", "EU"]);
    assert_eq!(levels_of(&["None", "full", "part"], ""), ["None", "full", "part"]);
}

#[test]
fn codes_are_categories_and_padded_amounts_are_numbers() {
    assert_eq!(levels_of(&["0042", "042", "414"], ""), ["0042", "042", "414"]);
    assert_eq!(levels_of(&["042", "414.01", "250"], ""), ["042", "250", "414.01"]);
    assert_eq!(levels_of(&["000012.50", "000700.00", "001300.25"], ""), [""]);
    let amounts: Vec<_> = (0..600).map(|row| format!("{:06}", 17 * row)).collect();
    assert_eq!(levels_of(&amounts.iter().map(String::as_str).collect::<Vec<_>>(), ""), [""]);
}

#[test]
fn a_rare_spelling_joins_the_common_one_and_two_common_ones_stay_apart() {
    let mut cells = ["north", "south", "São Paulo"].repeat(100);
    (cells[0], cells[4], cells[8]) = ("NORTH", "south.", "Sa\u{303}o\u{a0}Paulo");
    let levels = levels_of(&cells, "");
    assert!(levels.len() == 3 && levels[1..] == ["north", "south"] && levels[0] == "São Paulo", "{levels:?}");
    assert_eq!(levels_of(&["a", "A", "b"], ""), ["A", "a", "b"]);
    assert_eq!(levels_of(&["1", "TRUE", "0", "no"], "").len(), 2);
}

#[test]
fn dates_row_numbers_and_rounding_noise_are_left_out_with_that_reason() {
    let mut draws = Draws::new(600);
    let (x, labels) = (draws.normal(), draws.labels(|_| 0.4));
    let text = |cell: &dyn Fn(usize) -> String| draws.column(cell);
    let shop = [
        ("income", text(&|row| (20_000 + 37 * row).to_string()), ""),
        ("month", text(&|row| format!("2024-0{}-01", 1 + row % 4)), "dates"),
        ("seen", text(&|row| format!("{}/3/2024 08:{:02}", 1 + row % 28, row % 60)), "dates"),
        ("opened", text(&|row| format!("2024{:02}{:02}", 1 + row % 12, 1 + row % 28)), "dates"),
        ("patient", text(&|row| (70_001 + row * 7 % 600).to_string()), "counts the rows"),
        ("rate", text(&|row| if row % 2 == 0 { 0.3 } else { 0.1 + 0.2 }.to_string()), "constant"),
    ];
    let columns: Vec<_> = shop.iter().map(|(name, cells, _)| (*name, &cells[..])).collect();
    let workspace = Workspace::with_tables(&[("y", &labels), ("x", &x)], &columns, "");
    for settings in [
        "",
        "model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.trees = 1",
        "prepare.encode = 'woe'\nbins.method = 'quantile'\nshop.keep = 'income'",
    ] {
        workspace.set(settings);
        workspace.succeed(TRAIN);
        for (row, (name, _, reason)) in workspace.rows("out/train/shop/features.csv").iter().zip(&shop) {
            assert!(
                row["reason"].contains(reason) && row["reason"].is_empty() == reason.is_empty(),
                "{name}: {row:?}"
            );
        }
    }
    workspace.set("shop.keep = 'patient'\nshop.categorical = 'month'");
    workspace.succeed(TRAIN);
    assert_eq!(levels(&workspace).len(), 2 + 4);
}

#[test]
fn levels_are_pooled_by_their_rows() {
    let mut draws = Draws::new(150 * 80);
    let (risks, districts) = (draws.normal(), draws.column(|row| format!("district {}", row % 150)));
    let workspace = with_column(&mut draws, &districts, |row| 1.3 * risks[row % 150], "");
    for settings in [
        "model.protocol = 'open'",
        "model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.trees = 3",
        "prepare.encode = 'woe'",
    ] {
        workspace.set(settings);
        workspace.succeed(TRAIN);
        // Log odds of deviation 1.3 give an AUC of 0.79.
        assert!(auc(&workspace, "joint") > 0.75, "{settings}: {}", auc(&workspace, "joint"));
    }
}

#[test]
fn a_few_stray_codes_are_clipped_and_the_model_keeps_that() {
    let mut draws = Draws::new(4000);
    let x = draws.normal();
    let mut cells = draws.column(|row| (50.0 + 10.0 * x[row]).to_string());
    let workspace = with_column(&mut draws, &cells, |row| x[row], "");
    workspace.succeed(TRAIN);
    let clean = auc(&workspace, "joint");
    cells[..6].fill("9999".into());
    workspace.write_table("shop.csv", &[("v", &cells)]);
    for settings in ["", "prepare.clip_sigma = 4"] {
        workspace.set(settings);
        workspace.succeed(TRAIN).saying("`v` has a few values far from all others");
        assert!((auc(&workspace, "joint") - clean).abs() < 0.005);
        assert!(workspace.predictions()[0] < sigmoid(4.5));
    }
}

#[test]
fn the_default_score_step_follows_the_spread_of_the_parts() {
    let mut draws = Draws::new(3000);
    let x = draws.normal();
    let cells = draws.column(|row| (3.0 * x[row]).exp().to_string());
    let workspace = with_column(
        &mut draws,
        &cells,
        |row| x[row],
        "bank.drop = 'noise'\nmodel.l2 = 1\nshop.score_step = 0",
    );
    workspace.succeed(TRAIN);
    let exact = auc(&workspace, "joint");
    workspace.set("bank.drop = 'noise'\nmodel.l2 = 1");
    workspace.succeed(TRAIN);
    assert!(exact > 0.7 && (auc(&workspace, "joint") - exact).abs() < 0.005);
}

#[test]
fn without_a_penalty_a_category_has_a_reference_level() {
    let mut draws = Draws::new(900);
    let cells = draws.column(|row| ["a", "a", "b", "c"][row % 4].to_owned());
    let settings = "model.l2 = 0\nsplit.test = 0\nbank.drop = 'noise'\nshop.score_step = 0";
    let workspace = with_column(&mut draws, &cells, |row| (row % 4 / 2 + row % 4 / 3) as f64 - 1.0, settings);
    workspace.succeed(TRAIN);
    assert_eq!(levels(&workspace), ["b", "c"]);
    // The likeliest model gives each level its own rate.
    let (predictions, bank) = (workspace.predictions(), workspace.rows("bank.csv"));
    for first in [2, 3] {
        let rate = mean(bank[first..].iter().step_by(4).map(|row| number(row, "y")));
        assert!((predictions[first] - rate).abs() < 0.003);
    }
}

#[test]
fn alone_is_the_best_that_the_label_party_can_do_by_itself() {
    let mut draws = Draws::new(3000);
    let (best, other, noise) = (draws.normal(), draws.normal(), draws.normal());
    let labels = draws.labels(|row| sigmoid(2.0 * best[row] + 0.3 * other[row]));
    let bank = [("y", &labels[..]), ("best", &best), ("other", &other)];
    let settings = "select.max_correlation = 0.7\nshop.keep = 'copy'";
    let workspace = Workspace::with_tables(&bank, &[("copy", &best)], settings);
    workspace.succeed(TRAIN);
    assert!(
        workspace
            .rows("out/train/bank/features.csv")
            .iter()
            .any(|row| row["feature"] == "bank.best" && row["kept"] == "false")
    );
    assert!(
        auc(&workspace, "alone") > 0.8 && (auc(&workspace, "joint") - auc(&workspace, "alone")).abs() < 0.003
    );

    // The shop knows a tenth of the bank's customers, and the bank learns from them all.
    workspace.write_table("shop.csv", &[("noise", &noise[..300])]);
    workspace.set("");
    workspace.succeed(TRAIN);
    let alone = &workspace.json("out/train/bank/model.json")["reference"]["alone"];
    let rows: u64 =
        alone["features"][0]["sizes"].as_array().unwrap().iter().map(|size| size.as_u64().unwrap()).sum();
    assert_eq!(rows, 3000 - 90);
}

//! Columns that bins can get wrong, and the names that the label party knows them by.

use crate::features::of;
use crate::synthetic::{Draws, mean, sigmoid};
use crate::workspace::{Row, Workspace, number};

const TRAIN: &str = "train job.toml --simulate --force";
const FEATURES: &str = "features job.toml --simulate";
const WOE: &str = "prepare.encode = 'woe'\nshop.share_names = true\nshop.share_bins = true\nsplit.test = 0";

/// The bank has a column of noise, and the shop has `x`.
fn with_column<T: std::fmt::Display>(draws: &mut Draws, x: &[T], y: &[f64], settings: &str) -> Workspace {
    Workspace::with_tables(&[("y", y), ("noise", &draws.normal())], &[("x", x)], settings)
}

/// The bins of the shop's `x`, as the bank has them after `command`.
fn bins(workspace: &Workspace, command: &str) -> Vec<Row> {
    workspace.succeed(command);
    let folder = command.split(' ').next().unwrap();
    of(&workspace.rows(&format!("out/{folder}/bank/bins.csv")), "shop.x").into_iter().cloned().collect()
}

fn information_value(bins: &[Row]) -> f64 {
    bins.iter().map(|bin| number(bin, "iv")).sum()
}

/// The mean of `values` over the rows that are `chosen`.
fn mean_where(values: &[f64], chosen: impl Fn(usize) -> bool) -> f64 {
    mean((0..values.len()).filter(|&row| chosen(row)).map(|row| values[row]))
}

#[test]
fn a_float_widened_to_a_double_scores_the_same_either_way_round() {
    let mut draws = Draws::new(900);
    let tenths = draws.column(|row| (row % 9 + 1) as f64 / 10.0);
    let widened = draws.column(|row| f64::from(tenths[row] as f32));
    let y = draws.labels(|row| tenths[row]);
    let width = format!("{WOE}\nbins.method = 'width'");
    for settings in [WOE, &width, "model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.trees = 4"] {
        for (trained, later) in [(&tenths, &widened), (&widened, &tenths)] {
            let workspace = with_column(&mut draws, trained, &y, settings);
            workspace.succeed(TRAIN);
            let scores = workspace.predictions();
            workspace.write_table("shop.csv", &[("x", later)]);
            assert!(scores == workspace.predictions(), "{settings}");
            assert!(mean_where(&scores, |row| row % 9 == 8) > mean_where(&scores, |row| row % 9 == 0) + 0.4);
        }
    }
}

#[test]
fn a_rare_flag_that_differs_beyond_doubt_keeps_its_bin_down_to_twenty_rows() {
    let mut draws = Draws::new(3000);
    for (flagged, chance, method, count) in [
        (120, 0.7, "monotonic", 2),
        (120, 0.7, "chimerge", 2),
        (120, 1.0, "monotonic", 2),
        (24, 0.75, "monotonic", 2),
        (19, 0.75, "monotonic", 0),
        (120, 0.18, "monotonic", 1),
    ] {
        let flag = draws.column(|row| f64::from(row < flagged));
        let y = draws.labels(|row| if row < flagged { chance } else { 0.15 });
        let settings = format!("{WOE}\nbins.method = '{method}'");
        let bins = bins(&with_column(&mut draws, &flag, &y, &settings), FEATURES);
        assert_eq!(bins.len(), count, "{flagged} rows at {chance}");
        assert!(count < 2 || number(&bins[1], "encoded") > number(&bins[0], "encoded") + 2.0);
    }
}

#[test]
fn a_common_value_at_either_end_is_scored_by_its_own_rate() {
    let mut draws = Draws::new(6000);
    // Each end has 0.4% of the rows, of which five in six are positive.
    let (uniform, is_end) = (draws.uniform(), |row: usize| row < 48);
    let x = draws.column(|row| if is_end(row) { [-1.0, 999.0][row % 2] } else { 100.0 * uniform[row] });
    let y = draws.labels(|row| if is_end(row) { f64::from(row >= 8) } else { 0.12 });
    for settings in
        ["model.kind = 'boost'\nmodel.protocol = 'secureboost'\nmodel.depth = 2\nsplit.test = 0", WOE]
    {
        let workspace = with_column(&mut draws, &x, &y, settings);
        workspace.succeed(TRAIN);
        let scores = workspace.predictions();
        for end in 0..2 {
            let score = mean_where(&scores, |row| is_end(row) && row % 2 == end);
            assert!((score - 5.0 / 6.0).abs() < 0.1, "{settings}: {score}");
        }
    }
}

#[test]
fn the_automatic_trend_finds_a_valley_or_a_peak_and_makes_none_of_noise() {
    let mut draws = Draws::new(5000);
    let uniform = draws.uniform();
    let age = draws.column(|row| (18.0 + 62.0 * uniform[row]).floor());
    let turns = |bins: &[Row]| {
        let woe: Vec<_> = bins.iter().map(|bin| number(bin, "woe")).collect();
        woe.windows(3).filter(|three| (three[0] < three[1]) != (three[1] < three[2])).count()
    };
    let valley = draws.labels(|row| sigmoid(((age[row] - 49.0) / 20.0).powi(2) - 2.3));
    for y in [draws.column(|row| 1.0 - valley[row]), valley] {
        let workspace = with_column(&mut draws, &age, &y, WOE);
        let found = bins(&workspace, FEATURES);
        // optbinning 1.0 finds this IV, with at most 8 bins of 5% and 100 pre-bins.
        assert!(turns(&found) == 1 && (information_value(&found) - 0.482_187).abs() < 1e-6, "{found:?}");
        workspace.set(&format!("{WOE}\nshop.trend.x = 'ascending'"));
        assert_eq!(turns(&bins(&workspace, FEATURES)), 0);
    }
    for slope in [0.0, 0.02] {
        let y = draws.labels(|row| sigmoid(slope * age[row] - 2.0));
        assert_eq!(turns(&bins(&with_column(&mut draws, &age, &y, WOE), FEATURES)), 0);
    }
}

#[test]
fn a_large_pure_group_has_its_value_capped_and_leaves_its_neighbours_alone() {
    let mut draws = Draws::new(4170);
    let level = draws.column(|row| ["staff", "new", "old"][row % 3]);
    let y = draws.labels(|row| [0.0, 0.3, 0.4][row % 3]);
    let settings = format!("{WOE}\nshop.groups.x = [['staff'], ['new'], ['old']]");
    let bins = bins(&with_column(&mut draws, &level, &y, &settings), TRAIN);
    // Its 1,390 rows are encoded as if 3 of them were positive.
    let positives = y.iter().sum::<f64>() + 3.0;
    let capped = (3.0 / 1387.0 * (4170.0 - positives) / positives).ln();
    assert!((number(&bins[0], "encoded") - capped).abs() < 1e-9 && number(&bins[0], "woe") < capped);
    assert!(bins[1..3].iter().all(|bin| (number(bin, "encoded") - number(bin, "woe")).abs() < 0.01));
}

#[test]
fn a_column_that_is_mostly_missing_or_special_still_has_its_values_binned() {
    let mut draws = Draws::new(6000);
    let values = draws.normal();
    let y = draws.labels(|row| if row % 100 < 9 { sigmoid(1.5 * values[row] - 1.0) } else { 0.3 });
    for absent in [f64::NAN, -9.0] {
        let x = draws.column(|row| if row % 100 < 9 { values[row] } else { absent });
        let bins = bins(&with_column(&mut draws, &x, &y, &format!("{WOE}\nshop.special.x = [-9]")), FEATURES);
        let ranges: Vec<_> = bins.iter().filter(|bin| bin["values"].contains(", ")).collect();
        // 5% of the 540 rows with a value.
        assert!(ranges.len() >= 6 && ranges.iter().all(|bin| number(bin, "rows") >= 27.0), "{bins:?}");
    }
}

#[test]
fn an_alias_stays_with_its_column_and_depends_on_its_owners_secret() {
    let mut draws = Draws::new(300);
    let ([a, b, c], y) = ([(); 3].map(|()| draws.normal()), draws.labels(|_| 0.4));
    let workspace = Workspace::with_tables(&[("y", &y)], &[("a", &a), ("b", &b), ("c", &c)], "");
    let known = |seed: u8| {
        workspace.succeed(&format!("{FEATURES} --seed {seed}"));
        let alias = workspace.alias("features", "shop.c");
        let iv = of(&workspace.rows("out/features/bank/features.csv"), &alias)[0]["iv"].clone();
        (alias, iv)
    };
    let first = known(0);
    assert_ne!(known(1).0, first.0);
    workspace.set("shop.drop = ['a']");
    assert_eq!(known(0), first);
    workspace.set("");
    workspace.write_table("shop.csv", &[("c", &c), ("new", &a)]);
    assert_eq!(known(0), first);
}

#[test]
fn the_label_party_gets_its_partners_largest_index_and_fails_above_it() {
    let mut draws = Draws::new(1000);
    let [own, useful, idle] = [(); 3].map(|()| draws.normal());
    let y = draws.labels(|row| sigmoid(2.0 * own[row] + useful[row]));
    let shop = [("useful", &useful[..]), ("secret_name", &idle)];
    let workspace = Workspace::with_tables(&[("y", &y), ("own", &own)], &shop, "split.score_train = true");
    workspace.succeed(TRAIN);
    let drift = "drift job.toml --simulate --model out/train --fail-above 0.25";
    workspace.succeed(drift);

    workspace.write_table("shop.csv", &[shop[0], ("secret_name", &draws.column(|row| idle[row] + 2.5))]);
    workspace.start(drift).finish().with_status(4);
    let [bank, shop] = ["bank", "shop"].map(|party| workspace.rows(&format!("out/drift/{party}/drift.csv")));
    let (told, own) = (of(&bank, "shop.(largest)")[0], of(&shop, "shop.secret_name")[0]);
    let index = number(told, "stability_index");
    assert!(index > 4.0 && (0.0..0.01).contains(&(index - number(own, "stability_index"))), "{index}");
    assert_eq!([&told["band"], &of(&bank, "(score)")[0]["band"]], ["shifted", "stable"]);
    // This is what a label party that runs by itself compares with `--fail-above`.
    assert_eq!(workspace.json("out/drift/bank/run.json")["stability_index"], index);
    assert!(!workspace.read("out/drift/bank/report.html").contains("secret_name"));
}

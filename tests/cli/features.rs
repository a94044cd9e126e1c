//! Bins, selection, scorecards, crosses and embeddings.

use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray};
use rand::RngExt;
use verfed_crypto::Prg;

use crate::workspace::{Row, Workspace, number};

const ROWS: usize = 3000;

/// A bank, a shop and a lab. Each has a column `x0`, and the label depends on all three.
pub struct People {
    pub workspace: Workspace,
    /// For each party, a value for each row.
    values: [Vec<f64>; 3],
    labels: Vec<bool>,
}

impl People {
    pub fn new(settings: &str, score: impl Fn([f64; 3]) -> f64) -> Self {
        let mut rng = Prg::from_seed(&[1; 32]);
        let values = [(); 3]
            .map(|()| (0..ROWS).map(|_| f64::from(rng.random_range(-170..=170)) / 100.0).collect::<Vec<_>>());
        let labels = (0..ROWS).map(|row| {
            rng.random_bool(1.0 / (1.0 + (-score([0, 1, 2].map(|party| values[party][row]))).exp()))
        });
        let people = Self { workspace: Workspace::empty(), labels: labels.collect(), values };
        people.write("bank", "x0,y", |[bank, ..], row| format!("{bank},{}", people.labels[row]));
        people.write("shop", "x0", |[_, shop, _], _| shop.to_string());
        people.write("lab", "x0", |[.., lab], _| lab.to_string());
        let party = |name, role| {
            format!(
                "[parties.{name}]\nrole = '{role}'\n[parties.{name}.private]\ndata = '{name}.csv'\nid = 'id'\n"
            )
        };
        let parties = [
            party("bank", "label"),
            "label = 'y'\n".into(),
            party("lab", "features"),
            party("shop", "features"),
        ];
        people.workspace.write("job.toml", &format!("split.test = 0\n{settings}\n{}", parties.concat()));
        people
    }

    pub fn additive(settings: &str) -> Self {
        Self::new(settings, |[bank, shop, lab]| 0.4 * bank + 0.7 * shop - 0.5 * lab - 1.0)
    }

    pub fn write(&self, party: &str, header: &str, cells: impl Fn([f64; 3], usize) -> String) {
        let line =
            |row: usize| format!("{row},{}\n", cells([0, 1, 2].map(|party| self.values[party][row]), row));
        self.workspace.write(
            &format!("{party}.csv"),
            &format!("id,{header}\n{}", (0..ROWS).map(line).collect::<String>()),
        );
    }

    /// Adds to the shop's private table, which is the last.
    fn shop_sets(&self, settings: &str) {
        self.workspace.write("job.toml", &format!("{}{settings}\n", self.workspace.read("job.toml")));
    }
}

pub fn of<'a>(rows: &'a [Row], feature: &str) -> Vec<&'a Row> {
    rows.iter().filter(|row| row["feature"] == feature).collect()
}

#[test]
fn counts_and_woe_are_the_pooled_ones_on_either_cipher_and_edges_stay_with_their_owner() {
    for cipher in ["lattice", "paillier"] {
        let people = People::additive(&format!("model = {{ cipher = '{cipher}', key_bits = 1024 }}"));
        people.write("shop", "secret_name", |[_, shop, _], row| {
            ["".into(), "-999".into(), shop.to_string()][(row % 10).min(2)].clone()
        });
        people.shop_sets("special = { secret_name = [-999] }\ncuts = { secret_name = [-0.5, 0.77] }");
        people.workspace.succeed("features job.toml --simulate");

        let bin = |row: usize| match (row % 10, people.values[1][row]) {
            (0, _) => 4,
            (1, _) => 3,
            (_, value) => usize::from(value >= -0.5) + usize::from(value >= 0.77),
        };
        let count = |wanted: Option<usize>, label| {
            (0..ROWS)
                .filter(|&row| wanted.is_none_or(|wanted| bin(row) == wanted) && people.labels[row] == label)
                .count() as f64
        };
        let bins = people.workspace.rows("out/features/bank/bins.csv");
        let bins = of(&bins, &people.workspace.alias("features", "shop.secret_name"));
        assert_eq!(bins.len(), 5);
        for (index, row) in bins.into_iter().enumerate() {
            let [negatives, positives] = [false, true].map(|label| count(Some(index), label));
            assert_eq!([number(row, "negatives"), number(row, "positives")], [negatives, positives]);
            assert!(
                (number(row, "woe") - (positives / count(None, true) * count(None, false) / negatives).ln())
                    .abs()
                    < 1e-12
            );
            assert_eq!(row["values"], "");
        }
        assert!(!people.workspace.read("out/features/bank/report.html").contains("secret_name"));
        let own = people.workspace.rows("out/features/shop/bins.csv");
        assert_eq!([&own[1]["values"], &own[1]["woe"], &own[1]["positives"]], ["[-0.5, 0.77)", "", ""]);
    }
}

#[test]
fn selection_works_across_parties_and_gives_each_reason() {
    let people = People::additive("select = { min_iv = 0.02, max_correlation = 0.9, max_vif = 5 }");
    people.write("lab", "x0,like_shop,flat,empty", |[_, shop, lab], _| {
        format!("{lab},{},7,", shop + 0.3 * lab)
    });
    people.write("shop", "x0,noise,forced,blend", |[bank, shop, lab], row| {
        format!("{shop},{},{},{}", row % 7, row % 11, bank + lab)
    });
    people.shop_sets("keep = ['forced']\nshare_names = true");
    let workspace = &people.workspace;
    workspace
        .succeed("features job.toml --simulate")
        .saying("`flat` is left out: constant")
        .saying("`empty` is left out: missing");

    let features = workspace.rows("out/features/bank/features.csv");
    let [lab_x0, like_shop] = ["lab.x0", "lab.like_shop"].map(|column| workspace.alias("features", column));
    let reason = |feature| of(&features, feature)[0]["reason"].as_str();
    assert_eq!(
        [reason("bank.x0"), reason("shop.x0"), reason("shop.forced"), reason("shop.noise")],
        ["", "", "", "IV below min_iv"]
    );
    assert!(
        reason(&like_shop).starts_with("correlation above max_correlation (0.9")
            && reason(&like_shop).ends_with("with shop.x0)")
    );
    assert!(reason("shop.blend").starts_with("IV below") || reason("shop.blend").starts_with("VIF above"));
    let own = workspace.rows("out/features/lab/features.csv");
    assert_eq!(
        ["reason", "iv"].map(|column| &of(&own, "lab.like_shop")[0][column][..]),
        ["correlation above max_correlation", ""]
    );

    let centred = |values: Vec<f64>| {
        values.iter().map(|value| value - values.iter().sum::<f64>() / ROWS as f64).collect::<Vec<_>>()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let [bank, shop, lab] = people.values.clone().map(centred);
    let correlations = workspace.rows("out/features/bank/correlations.csv");
    for (first, a, second, b) in [
        ("bank.x0", &bank, "shop.x0", &shop),
        (&lab_x0, &lab, "shop.x0", &shop),
        ("bank.x0", &bank, &lab_x0, &lab),
    ] {
        let found = of(&correlations, first).into_iter().find(|row| row["other"] == second).unwrap();
        assert!((number(found, "correlation") - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).abs() < 1e-5);
    }
}

#[test]
fn the_variance_inflation_of_a_sum_of_two_parties_columns_is_found() {
    let people = People::additive("select.max_vif = 50");
    people.write("lab", "x0", |[bank, shop, lab], _| (bank + shop + 0.5 * lab).to_string());
    people.workspace.succeed("features job.toml --simulate");
    // The other two columns explain 2 of its variance of 2.25.
    let features = people.workspace.rows("out/features/bank/features.csv");
    assert!(
        (number(of(&features, &people.workspace.alias("features", "lab.x0"))[0], "vif") - 9.0).abs() < 0.5
    );
    people.workspace.edit("job.toml", "max_vif = 50", "max_vif = 5");
    people.workspace.succeed("features job.toml --simulate").saying("2 kept of 3");
}

#[test]
fn training_goes_on_when_selection_leaves_parties_with_no_column() {
    let people = People::additive("select.top = 1");
    people
        .workspace
        .succeed("train job.toml --simulate")
        .saying("bank has no column in the model")
        .saying("lab has no column in the model");
}

#[test]
fn points_are_the_sum_of_the_printed_tables() {
    let people =
        People::additive("prepare.encode = 'woe'\nscorecard = { points = 650, odds = 10, double = 40 }");
    people
        .write("shop", "x0,town", |[_, shop, _], row| format!("{shop},{}", ["north", "south", ""][row % 3]));
    people.shop_sets("share_bins = true\nshare_names = true\nshare_reasons = false");
    let workspace = &people.workspace;
    workspace.succeed("train job.toml --simulate");
    workspace.succeed("predict job.toml --simulate --model out/train");
    let [bank, lab] =
        ["bank", "lab"].map(|party| workspace.rows(&format!("out/train/{party}/scorecard.csv")));
    assert!(!workspace.read("out/train/bank/scorecard.csv").contains("lab"));

    let in_range = |row: &&Row, value: f64| {
        let edges: Vec<f64> = row["values"]
            .trim_matches(['(', '[', ')'])
            .split(", ")
            .filter_map(|edge| edge.parse().ok())
            .collect();
        edges.len() == 2 && (edges[0]..edges[1]).contains(&value)
    };
    for (row, score) in workspace.rows("out/predict/bank/scores.csv").iter().enumerate() {
        let points = |table, feature, party: usize| {
            number(
                of(table, feature).into_iter().find(|bin| in_range(bin, people.values[party][row])).unwrap(),
                "points",
            )
        };
        let town = of(&bank, "shop.town")
            .into_iter()
            .find(|bin| bin["values"].contains(["north", "south", "(missing)"][row % 3]))
            .unwrap();
        let (own, partners) = (
            points(&bank, "bank.x0", 0),
            points(&bank, "shop.x0", 1) + number(town, "points") + points(&lab, "lab.x0", 2),
        );
        assert_eq!(number(score, "points"), number(of(&bank, "(base)")[0], "points") + own + partners);
        let odds = 1.0 / number(score, "probability") - 1.0;
        assert!((number(score, "points") - (650.0 + 40.0 * (odds / 10.0).log2())).abs() <= 1.0);
        let worst = if own.min(partners) >= 0.0 {
            ""
        } else if own <= partners {
            "bank.x0"
        } else {
            "lab + shop"
        };
        assert_eq!(score["reason_1"], worst);
    }
}

#[test]
fn a_leak_of_the_outcome_is_flagged_and_its_pure_bins_are_capped() {
    let people = People::additive("prepare.encode = 'woe'\nbins = { method = 'width', count = 4 }");
    people.write("shop", "leak", |_, row| {
        if row % 4 > 0 { row % 4 } else { 4 * usize::from(people.labels[row]) }.to_string()
    });
    people.write("lab", "collections", |_, row| {
        (usize::from(people.labels[row]) + usize::from(row % 5 == 0)).to_string()
    });
    let (trained, alias) = (people.workspace.succeed("train job.toml --simulate"), |column| {
        people.workspace.alias("train", column)
    });
    trained.saying(&format!("the IV of `{}`", alias("lab.collections")));
    let sent = number(&people.workspace.rows("out/train/shop/bins.csv")[0], "woe");
    let exact = number(of(&people.workspace.rows("out/train/bank/bins.csv"), &alias("shop.leak"))[0], "woe");
    assert!(exact < sent - 1.5 && sent < -4.0, "the first bin has only negatives");
}

#[test]
fn bad_settings_for_a_column_are_refused() {
    for (settings, cause) in [
        ("cuts = { x0 = [2, 1] }", "rising order"),
        ("cuts = { x9 = [1] }", "no column `x9`, which `cuts` names"),
        ("special = { x0 = ['low'] }", "must be numbers"),
        ("groups = { x0 = [[1.65], ['1.650', 1.62]] }", "listed twice"),
        ("token_file = 'token'", "belongs to the party with role = \"label\""),
        ("embeddings = { x0 = { clip = 1, epsilon = 1 } }", "both `epsilon`"),
    ] {
        let people = People::additive("");
        people.shop_sets(settings);
        people.workspace.refuse("check job.toml --simulate", cause);
    }
    People::additive("prepare.crosses = [['lab.x0', 'shop.x0']]")
        .workspace
        .refuse("check job.toml --simulate", "one column must be the label party's");
}

#[test]
fn a_crossed_feature_finds_what_neither_column_shows_in_training_and_in_prediction() {
    let crosses = "prepare.crosses = [['shop.x0', 'bank.x0'], ['bank.x0', 'lab.x0']]";
    let truth = |[bank, shop, lab]: [f64; 3]| 2.0 * bank * shop - bank * lab;
    let people = People::new(crosses, truth);
    let workspace = &people.workspace;
    let gap = |settings: &str| {
        workspace.write("this.toml", &workspace.read("job.toml").replace(crosses, settings));
        workspace.succeed("train this.toml --simulate --force");
        workspace.succeed("predict this.toml --simulate --model out/train");
        let scores = workspace.scores("out/predict/bank/scores.csv");
        let expected =
            |row: usize| 1.0 / (1.0 + (-truth([0, 1, 2].map(|party| people.values[party][row]))).exp());
        (0..ROWS).map(|row| (scores[&row.to_string()] - expected(row)).abs()).sum::<f64>() / ROWS as f64
    };
    assert!(
        gap("") > 0.2 && gap(&format!("{crosses}\nprivacy.label_epsilon = 3")) < 0.03 && gap(crosses) < 0.02
    );
    let first = workspace.read("out/predict/bank/scores.csv");
    workspace.succeed("predict job.toml --simulate --model out/train");
    assert!(first == workspace.read("out/predict/bank/scores.csv"), "fresh shares give the same scores");
}

#[test]
fn a_list_column_is_a_block_of_features_whose_noise_repeats() {
    let people = People::additive("model.cipher = 'plain'");
    let workspace = &people.workspace;
    let write = |vector: &dyn Fn(usize) -> Option<Vec<f64>>| {
        let ids: ArrayRef = Arc::new(StringArray::from_iter_values((0..ROWS).map(|row| row.to_string())));
        let lists =
            (0..ROWS).map(|row| vector(row).map(|vector| vector.into_iter().map(|value| Some(value as f32))));
        let batch = RecordBatch::try_from_iter([
            ("id", ids),
            ("taste", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists)) as _),
        ])
        .unwrap();
        let mut writer = parquet::arrow::ArrowWriter::try_new(
            std::fs::File::create(workspace.path("shop.csv")).unwrap(),
            batch.schema(),
            None,
        )
        .unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
    };
    let weight = || {
        workspace.succeed("train job.toml --simulate --force");
        number(of(&workspace.rows("out/train/shop/coefficients.csv"), "shop.taste[1]")[0], "coefficient")
    };
    write(&|row| (row > 0).then(|| vec![(row % 5) as f64 / 9.0, people.values[1][row]]));
    assert!((weight() - 0.7).abs() < 0.1);
    people.shop_sets("embeddings = { taste = { clip = 2, epsilon = 4, delta = 1e-5 } }");
    workspace.refuse("predict job.toml --simulate --model out/train", "other `embeddings` settings");
    let noisy = weight();
    // With three parties, fresh shares round a little differently in each run.
    assert!(noisy < 0.25 && (noisy - weight()).abs() < 1e-4, "{noisy}");
    assert!(workspace.read("out/train/shop/run.json").contains("ε = 4 and δ = 1e-5"));
    write(&|row| Some(vec![0.5; if row == 2500 { 3 } else { 2 }]));
    workspace.refuse("check job.toml --simulate", "row 2501, column `taste`: this list has 3 values");
}
